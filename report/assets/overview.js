// The cards about the whole model.

function coherenceCard() {
  return card("coherence", "Coherence against share", "",
    note(`NPMI of each ${page.noun}’s top ten words: 1 if they always occur together, 0 if by chance.`),
    chart(["selected"], () => ({
      kind: "dots", xs: page.shares, ys: page.coherence, xTicks: percentTicks, yTicks: plainTicks,
      label: `Each ${page.noun}’s coherence against its share`, current: state.selected, pick: select,
      tip: (k) => `${describe(k)}\nCoherence ${figure(page.coherence[k], 2)}`,
    })));
}

function curveCard() {
  const { name, points } = page.curve;
  return card("curve", "Training", "", note(`${capital(name)}, by iteration.`),
    chart([], () => ({
      kind: "line", xs: points.map((p) => p.iteration), ys: points.map((p) => p.objective),
      xTicks: numberTicks(figure, 1), yTicks: plainTicks, label: `The ${name} during training`,
      tip: (i) => `Iteration ${points[i].iteration}: ${figure(points[i].objective, 7)}`,
    })));
}

function tableCard({ title, header, names, values, rows }, i) {
  return card(`table-${i}`, title, header.length > 3 ? "wide" : "", names.length < rows && note(`The first ${names.length} of ${count(rows, "row")}.`),
    el("div", { class: "scroll", tabindex: 0 }, el("table", { class: "figures" },
      el("thead", {}, el("tr", {}, header.map((name) => el("th", { scope: "col" }, el("b", {}, name))))),
      el("tbody", {}, names.map((name, r) => el("tr", {}, el("th", { scope: "row" }, name), values[r].map((v) => el("td", {}, figure(v)))))))));
}

const factsCard = (id, title, facts) => card(id, title, "", el("dl", { class: "facts" }, terms(facts)));
