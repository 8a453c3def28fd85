// Clusters on a plane: each one's centre and spread, and the input's rows.

// spreads is the ellipses' size in standard deviations.
const spreads = 2;

function drawAxes(pen, colours, view) {
  const { width, height } = view, halfX = width / 2 / view.scaleX, halfY = height / 2 / view.scaleY;
  Object.assign(pen, { font: `11px ${colours.font}`, textBaseline: "bottom", textAlign: "left" });
  const rule = (box, text, x, y) => {
    pen.fillStyle = colours.rule;
    pen.fillRect(...box);
    pen.fillStyle = colours.muted;
    if (y > 12 && x < width - 30) pen.fillText(text, x, y);
  };
  for (const { at, text } of plainTicks(view.centreX - halfX, view.centreX + halfX, width / 100)) {
    rule([Math.round(view.x(at)), 0, 1, height], text, view.x(at) + 4, height);
  }
  if (!page.plane.axes[1]) return;
  for (const { at, text } of plainTicks(view.centreY - halfY, view.centreY + halfY, height / 80)) {
    if (view.y(at) < height - 16) rule([0, Math.round(view.y(at)), width, 1], text, 0, view.y(at) - 1);
  }
}

// traceEllipse outlines a covariance, which it first takes to pixels.
function traceEllipse(pen, view, place) {
  const xx = place.var_x * view.scaleX ** 2, yy = place.var_y * view.scaleY ** 2, xy = -place.cov_xy * view.scaleX * view.scaleY;
  const middle = (xx + yy) / 2, gap = Math.hypot((xx - yy) / 2, xy);
  const radius = (variance) => Math.max(spreads * Math.sqrt(Math.max(variance, 0)), 3);
  pen.beginPath();
  pen.ellipse(view.x(place.x), view.y(place.y), radius(middle + gap), radius(middle - gap), Math.atan2(2 * xy, xx - yy) / 2, 0, 2 * Math.PI);
}

function planeScene(view, drawn) {
  const { places, points } = page.plane;
  const xs = places.map((p) => p.x), ys = places.map((p) => p.y), widest = largest(page.shares);
  const crowded = drawn.length > 30, rows = range(points.x.length);
  const radius = (k) => (crowded ? 1.5 + 5.5 * Math.sqrt(page.shares[k] / widest) : 9 + 6 * Math.sqrt(page.shares[k] / widest));

  const draw = (pen, colours) => {
    const paint = (k, alpha) => {
      pen.fillStyle = pen.strokeStyle = dimmed(k) ? colours.faint : clusterColour(k, colours.lightness);
      pen.globalAlpha = alpha;
    };
    const dot = (x, y, r) => {
      pen.beginPath();
      pen.arc(view.x(x), view.y(y), r, 0, 2 * Math.PI);
      pen.fill();
    };
    drawAxes(pen, colours, view);
    for (const chosen of [false, true]) {
      for (const i of rows.filter((j) => (points.cluster[j] === state.selected) === chosen)) {
        paint(points.cluster[i], chosen ? 0.9 : 0.5);
        if (crowded && !chosen) pen.fillStyle = colours.faint; // too many colours to tell apart
        dot(points.x[i], points.y[i], rows.length > 600 ? 2 : 3);
      }
    }
    for (const k of drawn.filter((j) => !crowded || j === state.selected)) {
      const chosen = k === state.selected;
      traceEllipse(pen, view, places[k]);
      paint(k, chosen ? 0.14 : rows.length ? 0 : 0.06);
      pen.fill();
      paint(k, chosen ? 1 : 0.5);
      pen.lineWidth = chosen ? 2 : 1;
      pen.stroke();
    }
    const chosenFirst = drawn.toSorted((a, b) => (b === state.selected) - (a === state.selected) || page.shares[b] - page.shares[a]);
    for (const k of chosenFirst.toReversed()) {
      paint(k, 1);
      dot(xs[k], ys[k], radius(k));
      Object.assign(pen, { strokeStyle: k === state.selected ? colours.ink : colours.card, lineWidth: crowded ? 1 : 1.5 }).stroke();
    }
    const labels = chosenFirst.map((k) => ({ k, text: crowded && page.words ? `${k} ${keywords(k, 1)}` : `${k}`, x: view.x(xs[k]), y: view.y(ys[k]), bold: true }))
      .filter(({ k, x, y }) => view.holds(x, y) && !dimmed(k)).slice(0, 300);
    placeLabels(pen, colours, labels.map((l) => (crowded ? { ...l, y: l.y - radius(l.k) - 7, gap: 8 } : { ...l, colour: colours.card, halo: false })));
  };

  const hit = (x, y) => {
    const within = (reach, px, py) => {
      const distance = Math.hypot(view.x(px) - x, view.y(py) - y);
      return distance < reach ? distance : Infinity;
    };
    const k = least(drawn, (j) => within(radius(j) + 3, xs[j], ys[j]));
    if (k !== undefined) return { component: k, text: describe(k) };
    const i = least(rows, (j) => within(8, points.x[j], points.y[j]));
    if (i === undefined) return i;
    const label = points.labels?.[i] ? ` · ${points.labels[i]}` : "";
    return { component: points.cluster[i], text: `${capital(page.rowNoun)} ${points.ids[i]}${label}\n${Noun} ${points.cluster[i]}` };
  };
  return { xs, ys, drawn, draw, hit };
}

function planeCard() {
  const { places, points, axes, sizes, rows } = page.plane;
  const drawn = components.filter((k) => sizes[k] > 0);
  // The view holds every ellipse and all but the farthest rows.
  const edges = (axis, variance) => {
    const sorted = points[axis].toSorted((a, b) => a - b), cut = Math.floor(sorted.length / 400);
    const reach = (p) => (drawn.length > 30 ? 0 : spreads * Math.sqrt(p[variance]));
    const ends = drawn.map((k) => places[k]).flatMap((p) => [p[axis] - reach(p), p[axis] + reach(p)]);
    return extent([...ends, ...sorted.slice(cut, sorted.length - cut), ...(ends.length ? [] : [0])], 0.08);
  };
  const view = new Viewport(edges("x", "var_x"), edges("y", "var_y"), false), shown = points.x.length;
  const dots = shown ? ` Dots are ${shown < rows ? `${shown.toLocaleString("en")} of ` : ""}the input’s ${count(rows, page.rowNoun)}.` : "";
  return card("map", `${Noun} map`, "map",
    note(`An ellipse reaches two standard deviations from a ${page.noun}’s centre.${dots}`),
    mapCanvas(view, planeScene(view, drawn)),
    el("div", { class: "note" }, ["Across", "Up"].map((name, j) => axes[j] && el("p", { class: "clip", title: axes[j] }, `${name}: `, el("bdi", {}, axes[j])))));
}
