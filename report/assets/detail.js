// The cards about the selected component.

function showHeading() {
  const k = state.selected;
  byId("heading").replaceChildren(`${Noun} ${k}`, el("span", {}, el("bdi", {}, caption(k, page.words ? 6 : 3))));
  byId("about").textContent = [
    page.factors?.explained ? `Explains ${percent(page.shares[k])} of the ${page.factors.measure}` : `Share ${percent(page.shares[k])}`,
    page.plane && count(page.plane.sizes[k], page.rowNoun),
    page.coherence && `coherence ${figure(page.coherence[k], 2)}`,
  ].filter(Boolean).join(" · ");
}

function wordBars(view) {
  const share = page.shares[state.selected], words = rankedWords(state.selected, state.relevance, view);
  if (!words.length) return note(`No word stands out in this ${page.noun}.`);
  const widest = largest(words.map((w) => w.weight));
  return bars(words.map((w) => ({
    name: el("button", { type: "button", class: `plain clip ${state.found?.ids.has(w.id) ? "found" : ""}`, click: () => searchFor(w.word) }, el("bdi", {}, w.word)),
    bars: [{ to: w.weight / widest }],
    value: percent(w.weight),
    title: `${w.word}: ${percent(w.weight)} of this ${page.noun}, which holds ${percent(Math.min(share * w.weight / w.overall, 1))} of its uses`,
  })));
}

// viewBars lists each view's words under its name.
const viewBars = () => el("div", { class: "views" }, page.words.views.map((name, view) =>
  el("div", {}, el("b", { class: "clip" }, el("bdi", {}, name)), wordBars(view))));

function wordsCard() {
  // The height is that of the longest list, so that the map beside it keeps still.
  const longest = Math.min(page.words.shown, largest(page.words.lists.map((list) => list.ids.length)));
  const body = el("div", { style: { minHeight: `${longest * 23}px` } }), value = el("output");
  const slider = el("input", {
    id: "relevance", type: "range", min: 0, max: 1, step: 1 / page.words.steps, value: state.relevance,
    "aria-label": "Relevance: 0 ranks words by how distinctive they are, 1 by how frequent",
    input: () => update({ relevance: slider.valueAsNumber }),
  });
  watch(["selected", "relevance", "found"], () => {
    const focused = [...body.querySelectorAll("button")].indexOf(document.activeElement);
    value.textContent = `λ = ${state.relevance.toFixed(2)}`;
    body.replaceChildren(page.words.views ? viewBars() : wordBars());
    body.querySelectorAll("button")[focused]?.focus();
  });
  return card("words", "Words", "",
    el("div", { class: "line" }, "Distinctive", slider, "Frequent", value), body,
    note(`Bars are each word’s part of the ${page.noun}${page.words.views ? " in its view" : ""}. Choose a word to find it in the others.`));
}

function traitBars() {
  const { columns, mean, lists } = page.traits, { ids, values, scores } = lists[state.selected];
  if (!ids.length) return note(`No column stands out in this ${page.noun}.`);
  if (page.factors && !page.factors.signed) {
    return bars(ids.map((id, i) => ({ name: columns[id], bars: [{ to: values[i] / values[0] }], value: figure(values[i]), title: columns[id] })));
  }
  const widest = 2 * Math.max(largest(scores.map(Math.abs)), mean ? 1 : 0);
  // Enough digits to tell a value from the overall mean.
  const digits = (value, overall) => clamp(Math.ceil(Math.log10(Math.abs(overall / (value - overall))) || 0) + 2, 3, 7);
  const against = (value, overall) => `${figure(value, digits(value, overall))} vs ${figure(overall, digits(value, overall))}`;
  return bars(ids.map((id, i) => ({
    name: columns[id],
    bars: [scores[i] < 0 ? { from: 0.5 + scores[i] / widest, to: 0.5, kind: "below" } : { from: 0.5, to: 0.5 + scores[i] / widest }],
    value: mean ? `${against(values[i], mean[id])} (${signed(scores[i])})` : figure(values[i]),
    title: columns[id],
  })), "signed");
}

function traitsCard() {
  const body = el("div");
  watch(["selected"], () => body.replaceChildren(traitBars()));
  if (!page.plane) return card("traits", page.factors ? "Largest loadings" : "Largest values", "", body);
  return card("traits", "What sets it apart", "",
    note(`Its centre against the overall mean, and their difference in standard deviations.${page.traits.unit ? " Rows are scaled to length 1." : page.traits.shares ? " Rows are scaled to a total of 1." : ""}`), body);
}

// highlight marks the given words in text.
function highlight(text, words) {
  return text.split(/([\p{L}\p{M}\p{N}]+)/u).map((part) => (words.has(fold(part)) ? el("mark", {}, part) : part));
}

function exampleList() {
  const examples = page.typical[state.selected];
  if (!examples.length) return note(`No ${page.rowNoun} is typical of this ${page.noun}.`);
  const words = new Set(page.words ? rankedWords(state.selected, state.relevance).map((w) => fold(w.word)) : []);
  return el("ol", { class: examples.some((e) => e.text) ? "examples texts" : "examples" }, examples.map((e) =>
    el("li", {},
      el("div", { class: "line" },
        el("span", { class: "clip", title: e.id }, el("b", {}, el("bdi", {}, e.id)), [/^\d+$/.test(e.label) ? `label ${e.label}` : e.label, e.time].map((tag) => tag && el("bdi", {}, ` · ${tag}`))),
        !page.plane && el("span", { title: `This ${page.noun}’s part of the ${page.rowNoun}` }, percent(e.weight))),
      e.text && el("p", { dir: "auto" }, highlight(e.text, words)))));
}

function typicalCard() {
  const body = el("div");
  watch(["selected", "relevance"], () => body.replaceChildren(exampleList()));
  return card("typical", `Typical ${page.rowNoun}s`, "wide", page.typicalNote && note(page.typicalNote), body);
}
