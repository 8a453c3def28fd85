// A model's tree: a dendrogram where its nodes have heights, and otherwise an outline.

function treeCard() {
  const { nodes, title, measure } = page.tree;
  const children = nodes.map(() => []);
  nodes.forEach((node, i) => children[node.parent]?.push(i));
  const body = el("div", { class: "scroll", tabindex: 0 }), marked = () => body.querySelectorAll("[data-component]");
  const mark = () => marked().forEach((item) => item.setAttribute("aria-current", Number(item.dataset.component) === state.selected));
  if (measure) {
    const root = svg("svg", { class: "dendrogram", role: "img", "aria-label": title, pointerleave: (event) => tip(event) });
    const draw = () => {
      drawDendrogram(root, children, body.clientWidth || 800);
      mark();
    };
    body.append(root);
    new ResizeObserver(draw).observe(body);
    draw();
  } else {
    body.append(outline(nodes[0].label || nodes[0].component >= 0 ? [0] : children[0], children, nodes.length <= 150));
  }
  watch(["selected"], mark);
  return card("tree", title, "wide", note(page.tree.note), body);
}

// startsComponent reports whether a node is the top of a component.
function startsComponent(i) {
  const { nodes } = page.tree, { component, parent } = nodes[i];
  return component >= 0 && nodes[parent]?.component !== component;
}

// outline lists some siblings. The first level is open, and all are in a small tree.
function outline(siblings, children, small, open = true) {
  return el("ul", { class: "outline" }, siblings.map((i) => {
    const { component, label, share } = page.tree.nodes[i];
    const name = startsComponent(i) ? link(component, 8, select, "plain") : el("bdi", {}, label);
    if (startsComponent(i) && label) name.lastChild.textContent = label;
    const line = [name, el("span", { class: "note" }, ` ${percent(share)}`)];
    if (!children[i].length) return el("li", {}, line);
    return el("li", {}, el("details", open ? { open: "" } : {}, el("summary", {}, line), outline(children[i], children, small, small)));
  }));
}

// leafPlaces gives each leaf its rank from the left, and each fork the middle of its children.
function leafPlaces(children) {
  const places = [];
  let leaves = 0;
  const place = (i) => {
    const below = children[i].map(place);
    return (places[i] = below.length ? (below[0] + below.at(-1)) / 2 : leaves++);
  };
  place(0);
  return { places, leaves };
}

function drawDendrogram(root, children, room) {
  const { nodes, measure, cut } = page.tree, { places, leaves } = leafPlaces(children);
  const leafName = ({ label, rows }) => (label ? [...label].slice(0, 15).join("") + ([...label].length > 15 ? "…" : "") : `(${figure(rows)})`);
  const longest = largest(nodes.map((node, i) => (children[i].length ? 0 : leafName(node).length)));
  const highest = Math.max(nodes[0].height, cut) || 1, marks = plainTicks(0, highest, 6), top = 24, bottom = 320;
  const left = 16 + 6.5 * largest(marks.map(({ text }) => text.length));
  const step = Math.max((room - left - 4) / leaves, 6.5 * `${components.length - 1}`.length + 2, 13), width = left + step * leaves;
  const x = (i) => left + (places[i] + 0.5) * step, y = (height) => bottom - height / highest * (bottom - top);

  const branch = (node, i) => {
    const { component, height, parent, rows, share, label } = node, fork = children[i].length > 0;
    const about = [
      component >= 0 && describe(component), label,
      `${rows ? `${count(rows, page.rowNoun)} · ` : ""}${percent(share)}${height ? ` · ${measure} ${figure(height)}` : ""}`,
    ].filter((line) => line).join("\n");
    const across = fork ? `M${x(children[i][0])} ${y(height)}H${x(children[i].at(-1))}` : "";
    const d = `${across}M${x(i)} ${y(nodes[parent]?.height ?? height)}V${fork ? y(height) : bottom}`;
    const chosen = component < 0 ? {} : { "data-component": component, click: () => select(component), style: { color: clusterColour(component) } };
    return svg("g", { ...chosen, pointermove: (event) => tip(event, about) },
      svg("path", { class: "reach", d }), svg("path", { d }),
      !fork && svg("text", { class: "leaf", transform: `translate(${x(i) + 4} ${bottom + 28}) rotate(-90)`, "text-anchor": "end" }, leafName(node)),
      startsComponent(i) && band(i));
  };
  // band underlines a component's leaves, and numbers it.
  const band = (i) => {
    const end = (j, side) => (children[j].length ? end(children[j].at(side), side) : j);
    const from = x(end(i, 0)) - step / 2 + 1, to = x(end(i, -1)) + step / 2 - 1;
    return [
      svg("rect", { x: from, y: bottom + 3, width: to - from, height: 19, rx: 3 }),
      svg("text", { class: "number", x: (from + to) / 2, y: bottom + 17, "text-anchor": "middle" }, `${nodes[i].component}`),
    ];
  };

  root.replaceChildren();
  fill(root, { width, height: bottom + 36 + 6.8 * longest }, [
    marks.map(({ at }) => svg("path", { class: "grid", d: `M${left} ${y(at)}H${width}` })),
    marks.map(({ at, text }) => svg("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text)),
    svg("text", { x: 0, y: 11 }, capital(measure)),
    cut > 0 && svg("path", { class: "diagonal", d: `M${left} ${y(cut)}H${width}` }),
    nodes.map(branch),
  ]);
}
