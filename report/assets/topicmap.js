// The topic map: one circle for each component, laid out by layout.go.

function topicScene(view, { x: xs, y: ys, radius, similar }) {
  const bySize = [...components].sort((a, b) => page.shares[b] - page.shares[a]);
  const circle = (k) => ({ k, x: view.x(xs[k]), y: view.y(ys[k]), r: Math.max(radius[k] * view.scaleX, 1.2) });

  // A circle with room holds its number and words; a small one gets a word on top.
  const labels = ({ k, x, y, r }, colours) => {
    const chosen = k === state.selected, short = (word) => (word.length > 18 ? `${word.slice(0, 17)}…` : word);
    if (r < 15) {
      const text = `${k} ${keywords(k, 1).map(short)}`;
      return [{ text, x, y: chosen ? y - r - 9 : y, bold: chosen, colour: chosen ? colours.mark : colours.ink, gap: components.length > 60 ? 16 : 4 }];
    }
    const lines = [`${k}`, ...keywords(k, clamp(Math.floor(r / 14), 1, 3)).map(short)];
    return lines.map((text, i) => ({ text, x, y: y + 13 * (i - (lines.length - 1) / 2), bold: i === 0, halo: false }));
  };

  const draw = (pen, colours) => {
    const circles = bySize.map(circle).filter(({ x, y, r }) => view.holds(x, y, r)), chosen = circle(state.selected);
    pen.strokeStyle = colours.mark;
    for (const other of similar[chosen.k].map(circle)) {
      const length = Math.hypot(other.x - chosen.x, other.y - chosen.y);
      const along = (d) => [chosen.x + (other.x - chosen.x) * d / length, chosen.y + (other.y - chosen.y) * d / length];
      pen.beginPath();
      pen.moveTo(...along(chosen.r));
      pen.lineTo(...along(length - other.r));
      pen.globalAlpha = 0.55;
      pen.stroke();
    }
    for (const { k, x, y, r } of circles) {
      pen.fillStyle = pen.strokeStyle = k === chosen.k ? colours.mark : dimmed(k) ? colours.faint : colours.accent;
      pen.beginPath();
      pen.arc(x, y, r, 0, 2 * Math.PI);
      const plain = k !== chosen.k && (dimmed(k) || !state.found);
      pen.globalAlpha = plain ? (r < 4 ? 0.35 : 0.16) : (r < 15 ? 0.9 : 0.35);
      pen.fill();
      pen.globalAlpha = plain ? 0.5 : 1;
      if (r >= 4) pen.stroke();
    }
    pen.globalAlpha = 1;
    const named = [chosen, ...circles.filter(({ k }) => k !== chosen.k && !dimmed(k)).slice(0, 300)];
    placeLabels(pen, colours, named.filter(({ x, y }) => view.holds(x, y)).flatMap((c) => labels(c, colours)));
  };

  const hit = (x, y) => {
    const k = least(components, (j) => {
      const gap = Math.hypot(view.x(xs[j]) - x, view.y(ys[j]) - y) - radius[j] * view.scaleX;
      return gap < 6 ? gap : Infinity;
    });
    return k === undefined ? k : { component: k, text: describe(k) };
  };
  return { xs, ys, drawn: components, draw, hit };
}

function circleViewport({ x, y, radius }) {
  const edges = (values) => extent(values.flatMap((v, k) => [v - radius[k], v + radius[k]]), 0.06);
  return new Viewport(edges(x), edges(y), true);
}

function topicMapCard() {
  const { similar } = page.map, view = circleViewport(page.map), links = el("div", { class: "links" });
  watch(["selected"], () => {
    const focused = links.contains(document.activeElement), others = similar[state.selected];
    links.replaceChildren(...(others.length ? [note("Most alike"), ...others.map((k) => link(k, 1, select))] : []));
    if (focused) links.querySelector("button")?.focus();
  });
  return card("map", `${Noun} map`, "map",
    note("Area is share. Neighbours use like words; long distances mean little."),
    mapCanvas(view, topicScene(view, page.map)), links);
}
