// The list of components. Only the rows in view exist, so its length costs nothing.

const rowHeight = 36;

function listRow(k, place, length, widest) {
  const score = state.found?.scores.get(k);
  let value = percent(page.shares[k]);
  if (Number.isFinite(score)) value = page.words ? percent(score) : signed(score);
  else if (byId("order").value === "coherence") value = page.coherence[k].toFixed(2);
  return el("div", {
    id: `option-${k}`, class: "row", role: "option", title: describe(k), "data-component": k,
    "aria-selected": k === state.selected, "aria-posinset": place + 1, "aria-setsize": length,
    style: { top: `${place * rowHeight}px`, height: `${rowHeight}px` }, click: () => select(k),
  },
  el("b", { style: page.plane ? { color: clusterColour(k) } : {} }, `${k}`),
  el("bdi", { class: "clip" }, caption(k, 8)),
  el("span", { class: "note" }, value),
  !state.found && el("i", { class: "size", style: { width: `${40 * page.shares[k] / widest}px` } }));
}

function foundText(length) {
  if (!state.found) return count(length, page.noun);
  if (!length) return "Nothing matches";
  if (!state.found.ids.size) return count(length, page.noun);
  return `${count(length, page.noun)}, ${page.words ? "by part of the word’s uses" : "from high to low"}`;
}

function setUpList() {
  const list = byId("list"), rows = byId("rows"), order = byId("order"), input = byId("search");
  const orders = { number: null, share: page.shares, ...(page.coherence && { coherence: page.coherence }) };
  const widest = largest(page.shares);
  let shown = components;

  const draw = () => {
    const first = Math.max(Math.floor(list.scrollTop / rowHeight) - 4, 0);
    const inView = shown.slice(first, first + Math.ceil(innerHeight / rowHeight) + 8);
    rows.replaceChildren(...inView.map((k, i) => listRow(k, first + i, shown.length, widest)));
    if (inView.includes(state.selected)) list.setAttribute("aria-activedescendant", `option-${state.selected}`);
    else list.removeAttribute("aria-activedescendant");
  };
  const reveal = () => {
    const top = shown.indexOf(state.selected) * rowHeight;
    const nearest = clamp(list.scrollTop, top + rowHeight - list.clientHeight, top);
    // A step scrolls just enough, and a jump puts the row in the middle.
    if (top >= 0) list.scrollTop = Math.abs(nearest - list.scrollTop) > 2 * rowHeight ? top - list.clientHeight / 2 : nearest;
    draw();
  };
  const arrange = () => {
    const scores = state.found?.scores, values = orders[order.value];
    if (scores) shown = [...scores.keys()].sort((a, b) => scores.get(b) - scores.get(a));
    else shown = values ? [...components].sort((a, b) => values[b] - values[a]) : components;
    rows.style.height = `${shown.length * rowHeight}px`;
    byId("found").textContent = foundText(shown.length);
    order.parentElement.hidden = Boolean(scores);
    list.scrollTop = 0;
    draw();
  };
  const move = (event) => {
    const at = shown.indexOf(state.selected);
    const moves = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 10, PageUp: at - 10 };
    const to = { ...moves, ...(event.target === list ? { Home: 0, End: Infinity } : { Enter: 0 }) }[event.key];
    if (to === undefined || !shown.length || event.isComposing) return;
    event.preventDefault();
    select(shown[clamp(to, 0, shown.length - 1)]);
  };

  const prompt = `Search by ${page.words ? "word" : "column"} or ${page.noun} number`;
  list.style.setProperty("--digits", `${String(components.length - 1).length + 0.3}ch`);
  fill(order, { change: arrange }, Object.keys(orders).map((name) => el("option", {}, name)));
  fill(list, { "aria-label": `${Noun}s`, scroll: draw, keydown: move }, []);
  fill(input, { placeholder: prompt, "aria-label": prompt, keydown: move, input: () => update({ found: search(input.value) }) }, []);
  addEventListener("resize", draw);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") searchFor("");
    if (event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
    }
  });
  watch(["found"], arrange);
  watch(["selected"], reveal);
}
