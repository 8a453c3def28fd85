// The cards about words that drift over time.

const driftCut = () => (page.drift.periods.length < page.drift.total ? ` Shown are ${page.drift.periods.length} of ${page.drift.total} periods; export writes them all.` : "");

// traces draws a course's leading words, the one that peaks first on top.
function traces({ words, weights }) {
  const { periods } = page.drift, peak = (i) => weights[i].indexOf(largest(weights[i]));
  const cell = (i, t) => el("td", {
    title: `${words[i]} from ${periods[t].name}: ${percent(weights[i][t])} of this ${page.noun}`,
    style: { background: `color-mix(in srgb, var(--accent) ${Math.round(100 * weights[i][t] / largest(weights[i]))}%, var(--page))` },
  });
  return el("table", { class: "heat" },
    el("thead", {}, el("tr", {}, el("th"), periods.map(({ name }) => el("th", { scope: "col" }, el("span", { class: "upright" }, name))))),
    el("tbody", {}, range(weights.length).sort((a, b) => peak(a) - peak(b)).map((i) =>
      el("tr", {}, el("th", { scope: "row", class: "clip", title: words[i] }, el("bdi", {}, words[i])), periods.map((_, t) => cell(i, t))))));
}

function driftCard() {
  const body = el("div", { class: "scroll", tabindex: 0 });
  watch(["selected"], () => body.replaceChildren(traces(page.drift.courses[state.selected])));
  return card("drift", "Words over time", "wide", note(`Each word’s part of this ${page.noun}, scaled to its own peak.${driftCut()}`), body);
}

function periodsCard() {
  const body = el("tbody");
  watch(["selected"], () => {
    const k = state.selected, { words, top } = page.drift.courses[k];
    const word = (i, t) => [el(t > 0 && !top[t - 1].includes(i) ? "b" : "span", {}, el("bdi", {}, words[i])), " "];
    body.replaceChildren(...page.drift.periods.map((period, t) => el("tr", { title: groupTip(period, k) },
      el("th", { scope: "row" }, period.name), el("td", { class: "note" }, percent(period.shares[k])),
      el("td", {}, top[t].flatMap((i) => word(i, t)), !period.rows && el("span", { class: "note" }, `(no ${page.rowNoun}s)`)))));
  });
  return card("periods", "Period by period", "wide", note(`This ${page.noun}’s share and top words. Newcomers are bold.${driftCut()}`),
    el("div", { class: "scroll", tabindex: 0 }, el("table", {}, body)));
}
