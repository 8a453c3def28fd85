// Line and dot charts in SVG.

// ticks returns about n round numbers between lo and hi, at least finest apart.
function ticks(lo, hi, n, finest = 0) {
  const rough = Math.max((hi - lo) / Math.max(n, 1), finest), unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((m) => m * unit >= rough * 0.8);
  const first = Math.ceil(lo / step);
  return range(Math.floor(hi / step) - first + 1).map((i) => Number(((first + i) * step).toPrecision(12)) + 0);
}

// extent returns the values' range with a margin, and never an empty one.
function extent(values, margin) {
  const lo = smallest(values), hi = largest(values);
  const pad = hi - lo > 1e-9 * Math.abs(hi) ? (hi - lo) * margin : Math.abs(hi) * 0.1 || 1;
  return [lo - pad, hi + pad];
}

const numberTicks = (format, finest) => (lo, hi, n) => ticks(lo, hi, n, finest).map((at) => ({ at, text: format(at) }));
const plainTicks = numberTicks((value) => figure(value, 9));
const percentTicks = numberTicks((value) => `${figure(100 * value)}%`);
const polyline = (xs, ys) => xs.map((x, i) => `${i ? "L" : "M"}${x.toFixed(1)} ${ys[i].toFixed(1)}`).join("");

// drawChart draws spec at a size, and returns the points' places in pixels.
function drawChart(root, spec, width, height) {
  const [x0, x1] = extent(spec.diagonal ?? spec.xs, spec.kind === "dots" ? 0.04 : 0.005), [lowest, y1] = extent(spec.diagonal ?? spec.ys, 0.06);
  const y0 = spec.kind === "area" ? 0 : lowest;
  const yTicks = spec.yTicks(y0, y1, height / 45);
  const left = 12 + 6.5 * largest([3, ...yTicks.map((tick) => tick.text.length)]), right = width - 16, bottom = height - 22;
  const toX = (x) => left + (x - x0) / (x1 - x0) * (right - left), toY = (y) => bottom - (y - y0) / (y1 - y0) * (bottom - 6);
  const xs = spec.xs.map(toX), ys = spec.ys.map(toY);
  const dots = (which = range(xs.length), style = {}) =>
    svg("path", { class: xs.length > 200 ? "dots many" : "dots", style, d: which.map((i) => `${polyline([xs[i]], [ys[i]])}h0`).join("") });
  const coloured = () => [...Map.groupBy(range(xs.length), (i) => spec.colours[i])].map(([stroke, which]) => dots(which, { stroke }));
  root.replaceChildren();
  fill(root, { "aria-label": spec.label }, [
    yTicks.map(({ at }) => svg("path", { class: "grid", d: `M${left} ${toY(at)}H${right}` })),
    yTicks.map(({ at, text }) => svg("text", { x: left - 6, y: toY(at) + 4, "text-anchor": "end" }, text)),
    spec.xTicks(x0, x1, width / 100).map(({ at, text }) => svg("text", { x: toX(at), y: height - 5, "text-anchor": "middle" }, text)),
    spec.diagonal && svg("path", { class: "diagonal", d: polyline(spec.diagonal.map(toX), spec.diagonal.map(toY)) }),
    spec.kind === "area" && svg("path", { class: "area", d: `${polyline(xs, ys)}V${bottom}H${xs[0]}z` }),
    spec.kind !== "dots" && svg("path", { class: "curve", d: polyline(xs, ys) }),
    spec.colours ? coloured() : (spec.kind === "dots" || xs.length <= 12) && dots(),
    spec.current >= 0 && svg("circle", { class: "current", cx: xs[spec.current], cy: ys[spec.current], r: 6 }),
  ]);
  return { xs, ys };
}

// chart returns an element that draws makeSpec() whenever it is resized or the
// named parts of the state change. A spec has xs, ys, a kind ("line", "area" or
// "dots"), xTicks, yTicks, a label, tip(i), and optionally colours, current, pick(i)
// and diagonal: the ends of the line y = x, which are then those of both axes.
function chart(names, makeSpec) {
  let spec, places;
  const nearest = (event) => {
    const box = root.getBoundingClientRect(), dots = spec.kind === "dots";
    return least(range(places.xs.length), (i) =>
      Math.hypot(places.xs[i] - event.clientX + box.left, dots ? places.ys[i] - event.clientY + box.top : 0));
  };
  const root = svg("svg", {
    role: "img", click: (event) => spec.pick?.(nearest(event)),
    pointermove: (event) => tip(event, spec.tip(nearest(event))), pointerleave: (event) => tip(event),
  });
  const frame = el("div", { class: "chart" }, root);
  const draw = () => {
    spec = makeSpec();
    places = drawChart(root, spec, frame.clientWidth || 400, frame.clientHeight || 230);
  };
  new ResizeObserver(draw).observe(frame);
  watch(names, draw);
  return frame;
}
