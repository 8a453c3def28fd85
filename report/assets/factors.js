// The cards of a factorisation.

function screeCard() {
  const { measure, explained } = page.factors;
  let sum = 0;
  const sums = page.shares.map((share) => (sum += share));
  return card("scree", "Scree plot", "",
    note(`Each ${page.noun}’s share of the ${explained ? `${measure}. Together they explain ${percent(sum)}` : `fitted ${measure}`}.`),
    chart(["selected"], () => ({
      kind: "area", xs: components, ys: page.shares, xTicks: numberTicks(String, 1), yTicks: percentTicks,
      label: `Each ${page.noun}’s share of the ${measure}`, current: state.selected, pick: select,
      tip: (k) => `${describe(k)}\nWith those before it, ${percent(sums[k])}`,
    })));
}

function scatterCard() {
  const { scores, ids, labels, rows } = page.scatter;
  const other = () => (state.selected + 1 < components.length ? state.selected + 1 : state.selected - 1);
  const names = [...new Set(labels)].filter(Boolean).sort(), colours = new Map(names.map((name, i) => [name, clusterColour(i)]));
  const coloured = names.length > 0 && names.length <= 24, about = note("");
  const shown = ids.length < rows ? `${ids.length.toLocaleString("en")} of ${count(rows, page.rowNoun)}` : count(rows, page.rowNoun);
  watch(["selected"], () => (about.textContent = `${shown}, by ${page.noun} ${state.selected} across and ${page.noun} ${other()} upwards.`));
  return card("scatter", "Scores", "map", about,
    chart(["selected"], () => ({
      kind: "dots", xs: scores[state.selected], ys: scores[other()], xTicks: plainTicks, yTicks: plainTicks,
      colours: coloured && labels.map((label) => colours.get(label) ?? "gray"),
      label: `Scores on ${page.noun}s ${state.selected} and ${other()}`, tip: (i) => [ids[i], labels?.[i]].filter(Boolean).join(" · "),
    })),
    coloured && el("p", { class: "note" }, names.map((name) => el("bdi", { style: { color: colours.get(name) } }, `●\u00a0${name} `))));
}
