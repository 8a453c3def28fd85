// The graph of a model whose components are linked, laid out by graph.go.

function graphCard() {
  const { x: xs, y: ys, similar, weights, title, measure } = page.graph;
  const view = circleViewport(page.graph), circles = topicScene(view, page.graph);
  const strongest = largest(weights.flat());

  const draw = (pen, colours) => {
    pen.strokeStyle = colours.muted;
    similar.forEach((others, k) => others.forEach((j, i) => {
      if (j < k) return;
      const strength = weights[k][i] / strongest;
      pen.lineWidth = 0.5 + 2.5 * strength ** 2;
      pen.globalAlpha = dimmed(k) && dimmed(j) ? 0.08 : 0.15 + 0.4 * strength;
      pen.beginPath();
      pen.moveTo(view.x(xs[k]), view.y(ys[k]));
      pen.lineTo(view.x(xs[j]), view.y(ys[j]));
      pen.stroke();
    }));
    pen.lineWidth = 1.5;
    circles.draw(pen, colours);
  };

  const list = el("div");
  watch(["selected"], () => {
    const focused = list.contains(document.activeElement), k = state.selected;
    const rows = similar[k].slice(0, 8).map((j, i) =>
      ({ name: link(j, 3, select, "plain"), bars: [{ to: weights[k][i] / strongest }], value: figure(weights[k][i], 2), title: describe(j) }));
    list.replaceChildren(note(rows.length ? `${capital(measure)} with ${page.noun} ${k}` : `${Noun} ${k} has no links.`), bars(rows));
    if (focused) list.querySelector("button")?.focus();
  });
  return card("graph", title, "map wide", note(page.graph.note), mapCanvas(view, { ...circles, draw }), list);
}
