// Elements and number formats. The page's scripts are joined into one module.
// Text from the data only ever becomes text nodes and plain attribute values.

const byId = (id) => document.getElementById(id);

// fill sets attributes, listeners (functions), styles (an object) and children.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => el("p", { class: "note" }, text);
const card = (id, title, kind, ...children) =>
  el("section", { id, class: `card ${kind}` }, el("h3", {}, title), ...children);
const terms = (facts) =>
  (facts ?? []).map((fact) => el("div", {}, el("dt", {}, fact.name), el("dd", {}, el("bdi", {}, fact.text))));

// bars lists rows of {name, bars: [{from, to, kind}], value, title}; a bar's
// ends are fractions of the track.
function bars(rows, trackKind = "") {
  const bar = ({ from = 0, to, kind = "" }) =>
    el("i", { class: kind, style: { left: `${100 * from}%`, width: `${100 * (to - from)}%` } });
  return el("ol", { class: "bars" }, rows.map((row) =>
    el("li", { title: row.title },
      typeof row.name === "string" ? el("bdi", { class: "clip" }, row.name) : row.name,
      el("span", { class: `track ${trackKind}` }, row.bars.map(bar)),
      el("span", { class: "note" }, row.value))));
}

// tip shows text beside the pointer, or hides it where there is none.
function tip(event, text) {
  const box = byId("tip");
  box.hidden = !text;
  if (!text) return;
  box.textContent = text;
  box.style.left = "0";
  box.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 20))}px`;
  box.style.top = `${Math.min(event.clientY + 16, innerHeight - box.offsetHeight - 4)}px`;
}

const range = (n) => Array.from({ length: n }, (_, i) => i);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const clamp = (value, lo, hi) => Math.min(Math.max(value, lo), hi);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// least returns the item of lowest finite cost, or undefined.
function least(items, cost) {
  let best, lowest = Infinity;
  for (const item of items) {
    const c = cost(item);
    if (c < lowest) [best, lowest] = [item, c];
  }
  return best;
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

function figure(value, digits = 4) {
  const size = Math.abs(value);
  const text = size !== 0 && (size < 1e-4 || size >= 1e12)
    ? value.toExponential(2)
    : value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  return text.replace(/^-/, "−");
}

function percent(share) {
  if (share === 0) return "0%";
  return share < 0.00005 ? "<.01%" : `${(100 * share).toFixed(share < 0.00995 ? 2 : share < 0.9995 ? 1 : 0)}%`;
}
