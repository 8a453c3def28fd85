// The data (type page in page.go), and what the reader has chosen.

const page = JSON.parse(byId("data").textContent);
const components = range(page.shares.length);
const Noun = capital(page.noun);

const state = {
  selected: 0,
  // relevance is λ of Sievert and Shirley (2014).
  relevance: 0.6,
  // found is the search's result (see search.js), or null.
  found: null,
  theme: "light",
};

const watchers = [];

// watch calls draw now, and whenever one of the named parts of the state changes.
function watch(names, draw) {
  watchers.push({ names, draw });
  draw();
}

function update(change) {
  Object.assign(state, change);
  for (const { names, draw } of watchers) if (names.some((name) => name in change)) draw();
}

const select = (k) => update({ selected: k });

// rankedWords returns a component's most relevant words, in one view if that is given.
function rankedWords(k, relevance, view) {
  const { ids, values } = page.words.lists[k];
  return ids
    .map((id, i) => ({ id, word: page.words.terms[id], weight: values[i], overall: page.words.overall[id] }))
    .filter((w) => view === undefined || page.words.viewOf[w.id] === view)
    .map((w) => ({ ...w, score: Math.log(w.weight) - (1 - relevance) * Math.log(w.overall) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, view === undefined ? page.words.shown : Math.max(Math.floor(page.words.shown / page.words.views.length) - 1, 5));
}

// viewKeywords takes the views' likeliest words in turn, and one that they share once.
function viewKeywords(k, n) {
  const { lists, terms, views, viewOf } = page.words;
  const ids = views.map((_, view) => lists[k].ids.filter((id) => viewOf[id] === view));
  const inTurn = range(n).flatMap((rank) => ids.flatMap((own) => own.slice(rank, rank + 1)));
  return [...new Set(inTurn.map((id) => terms[id]))].slice(0, n);
}

// A graph's nodes have no columns but their degree, so their clusters are shown by their links.
const ofNodes = page.rowNoun === "node" && Boolean(page.graph);

// keywords name a component: its likeliest words, its typical nodes, or its most unusual columns.
function keywords(k, n) {
  if (ofNodes) return (page.typical[k] ?? []).slice(0, n).map((e) => e.id);
  if (page.words?.views) return viewKeywords(k, n);
  if (page.words) return page.words.lists[k].ids.slice(0, n).map((id) => page.words.terms[id]);
  const { ids, scores } = page.traits.lists[k];
  if (page.orders || page.factors && !page.factors.signed) return ids.slice(0, n).map((id) => page.traits.columns[id]);
  const notable = ids.filter((_, i) => !page.traits.mean || Math.abs(scores[i]) >= 0.1); // a prefix, since scores shrink
  return notable.slice(0, n).map((id, i) => `${page.traits.columns[id]}\u00a0${scores[i] < 0 ? "↓" : "↑"}`);
}

const caption = (k, n) => keywords(k, n).join(", ") || "(nothing stands out)";
const describe = (k) => `${Noun} ${k} · ${percent(page.shares[k])}\n${caption(k, 8)}`;
const clusterColour = (k, lightness = "var(--lightness)") => `oklch(${lightness} 0.16 ${(260 + 137.508 * k) % 360})`;

// visit selects a component from far down the page, and goes to its cards.
function visit(k) {
  select(k);
  byId("chosen").scrollIntoView();
}

// link is a button that names component k, and calls choose with it.
const link = (k, words, choose, kind = "") =>
  el("button", { type: "button", class: `clip ${kind}`, "data-component": k, title: describe(k), click: () => choose(k) },
    el("b", {}, `${k} `), el("bdi", {}, caption(k, words)));
