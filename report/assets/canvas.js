// A canvas that pans, zooms and selects components. The two maps draw on it.

// placeLabels writes each label, in order, unless it would cover an earlier one.
function placeLabels(pen, colours, labels) {
  const taken = [];
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3, strokeStyle: colours.card });
  for (const { text, x, y, colour = colours.ink, bold = false, halo = true, gap = 4 } of labels) {
    pen.font = `${bold ? 600 : 400} 12px ${colours.font}`;
    const half = pen.measureText(text).width / 2;
    const at = half * 2 < pen.canvas.clientWidth ? clamp(x, half, pen.canvas.clientWidth - half) : x;
    if (taken.some((t) => Math.abs(t.at - at) < t.half + half + gap && Math.abs(t.y - y) < 8 + gap)) continue;
    taken.push({ at, y, half });
    pen.fillStyle = colour;
    if (halo) pen.strokeText(text, at, y);
    pen.fillText(text, at, y);
  }
}

function themeColours() {
  const style = getComputedStyle(document.body);
  const names = ["card", "ink", "muted", "rule", "faint", "accent", "mark", "lightness"];
  return { font: style.fontFamily, ...Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()])) };
}

// Viewport maps the data's coordinates to pixels, with y upwards.
class Viewport {
  zoom = 1;

  // With square set, a unit is as long across as upwards.
  constructor([x0, x1], [y0, y1], square) {
    Object.assign(this, { spanX: x1 - x0, spanY: y1 - y0, home: [(x0 + x1) / 2, (y0 + y1) / 2], square });
    this.reset();
  }

  reset() { [this.zoom, this.centreX, this.centreY] = [1, ...this.home]; }

  resize(width, height) {
    const [across, up] = [width / this.spanX, height / this.spanY], both = Math.min(across, up);
    Object.assign(this, { width, height, scaleX: this.zoom * (this.square ? both : across), scaleY: this.zoom * (this.square ? both : up) });
  }

  x(value) { return this.width / 2 + (value - this.centreX) * this.scaleX; }
  y(value) { return this.height / 2 - (value - this.centreY) * this.scaleY; }
  holds(x, y, margin = 0) { return x > -margin && x < this.width + margin && y > -margin && y < this.height + margin; }

  pan(dx, dy) {
    this.centreX -= dx / this.scaleX;
    this.centreY += dy / this.scaleY;
  }

  // magnify keeps the pixel (x, y) where it is.
  magnify(factor, x, y) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.zoom = clamp(this.zoom * factor, 0.5, 200);
    this.resize(this.width, this.height);
    this.pan(x - this.width / 2, y - this.height / 2);
  }
}

// neighbourTowards returns the nearest component in an arrow key's direction.
function neighbourTowards(key, view, { xs, ys, drawn }) {
  const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[key] ?? [0, 0];
  return least(drawn, (k) => {
    const x = (xs[k] - xs[state.selected]) * view.scaleX, y = (ys[k] - ys[state.selected]) * view.scaleY;
    const along = x * dx + y * dy;
    return along > 0 ? along + 2 * Math.abs(x * dy - y * dx) : Infinity;
  });
}

function pointerControls(view, scene, redraw) {
  let dragged = 0;
  return {
    pointerdown: (event) => {
      dragged = 0;
      event.target.setPointerCapture(event.pointerId);
    },
    pointermove: (event) => {
      const hit = event.buttons ? undefined : scene.hit(event.offsetX, event.offsetY);
      tip(event, hit?.text);
      event.target.style.cursor = hit ? "pointer" : "grab";
      if (!event.buttons || (dragged += Math.hypot(event.movementX, event.movementY)) < 4) return;
      view.pan(event.movementX, event.movementY);
      redraw();
    },
    pointerleave: (event) => tip(event),
    click: (event) => {
      const hit = scene.hit(event.offsetX, event.offsetY);
      if (hit && dragged < 4) select(hit.component);
    },
    wheel: (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
      event.preventDefault();
      view.magnify(Math.exp(-clamp(event.deltaY, -40, 40) / 100), event.offsetX, event.offsetY);
      redraw();
    },
  };
}

// mapCanvas shows a scene: the components' xs and ys, which of them are drawn,
// draw(pen, colours), and hit(x, y), which returns {component, text} or nothing.
function mapCanvas(view, scene) {
  const redraw = () => {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width) return;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    view.resize(width, height);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    scene.draw(pen, themeColours());
  };
  const chosen = () => [view.x(scene.xs[state.selected]), view.y(scene.ys[state.selected])];
  const zoom = (factor) => {
    if (factor) view.magnify(factor, ...(view.holds(...chosen()) ? chosen() : [view.width / 2, view.height / 2]));
    else view.reset();
    redraw();
  };
  const keydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const factor = { "+": 1.6, "=": 1.6, "-": 1 / 1.6, 0: 0 }[event.key], next = neighbourTowards(event.key, view, scene);
    if (factor !== undefined) zoom(factor);
    if (next !== undefined) select(next);
    if (event.key.startsWith("Arrow")) event.preventDefault();
  };
  const canvas = el("canvas", {
    tabindex: 0, role: "application", "aria-label": `Map of the ${page.noun}s. Arrow keys move; plus and minus zoom.`,
    keydown, ...pointerControls(view, scene, redraw),
  });
  new ResizeObserver(redraw).observe(canvas);
  watch(["selected"], () => {
    const [x, y] = chosen();
    if (view.width && view.zoom > 1 && !view.holds(x, y)) view.pan(view.width / 2 - x, view.height / 2 - y);
  });
  watch(["selected", "found", "theme"], redraw);
  const button = (text, label, factor) => el("button", { type: "button", "aria-label": label, title: label, click: () => zoom(factor) }, text);
  return el("div", { class: "frame" }, canvas,
    el("div", { class: "zoom" }, button("+", "Zoom in", 1.6), button("−", "Zoom out", 1 / 1.6), button("Fit", "Fit the whole map", 0)));
}

const dimmed = (k) => state.found && !state.found.scores.has(k);
