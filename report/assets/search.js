// Finding components by word, by column or by number.

const fold = (text) => text.normalize("NFKC").toLowerCase();
let foldedNames;

// matches returns the ids of the names equal to the query or, failing that, of
// those that start with it or, failing that, of those that hold it.
function matches(query) {
  foldedNames ??= (page.words?.terms ?? page.traits.columns).map(fold);
  for (const test of [(name) => name === query, (name) => name.startsWith(query), (name) => name.includes(query)]) {
    const ids = range(foldedNames.length).filter((id) => test(foldedNames[id]));
    if (ids.length) return new Set(ids);
  }
  return new Set();
}

// wordScores gives each component's part of the words' uses.
function wordScores(ids) {
  const { lists, overall, homes } = page.words;
  const scores = new Map(), seen = new Set();
  const total = [...ids].reduce((sum, id) => sum + overall[id], 0);
  const add = (k, id, part) => {
    if (!seen.has(id * lists.length + k)) scores.set(k, (scores.get(k) ?? 0) + part * overall[id] / total);
    seen.add(id * lists.length + k);
  };
  lists.forEach((list, k) => list.ids.forEach((id, i) => {
    if (ids.has(id)) add(k, id, page.shares[k] * list.values[i] / overall[id]);
  }));
  for (const id of ids) {
    for (let i = 0; i < homes[id].length; i += 2) add(homes[id][i], id, homes[id][i + 1] / 100);
  }
  return scores;
}

// columnScores gives each component's score in the first of the columns that it lists.
function columnScores(ids) {
  const scores = new Map();
  page.traits.lists.forEach((list, k) => {
    const at = list.ids.findIndex((id) => ids.has(id));
    if (at >= 0) scores.set(k, list.scores[at]);
  });
  return scores;
}

// search returns null for an empty query. Otherwise ids are the matching words
// or columns, and scores has an entry for each matching component.
function search(text) {
  const query = fold(text.trim());
  if (!query) return null;
  let ids = matches(query);
  if (page.words && !ids.size) ids = matches(query.replace(/\s+/g, "_"));
  const scores = page.words ? wordScores(ids) : columnScores(ids);
  const number = /^\d+$/.test(query) && Number(query) < components.length ? Number(query) : -1;
  if (number >= 0) scores.set(number, Infinity);
  return { ids, scores };
}

function searchFor(text) {
  byId("search").value = text;
  update({ found: search(text) });
}
