// Builds the page from whichever parts the data has.

function setUpTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => update({ theme: dark.matches ? "dark" : "light" });
  const other = () => (state.theme === "dark" ? "light" : "dark");
  follow();
  dark.addEventListener("change", follow);
  byId("theme").addEventListener("click", () => update({ theme: other() }));
  watch(["theme"], () => {
    document.documentElement.dataset.theme = state.theme;
    byId("theme").textContent = `${capital(other())} theme`;
  });
}

// The address ends in the selected component's number, so that it can be shared.
function setUpAddress() {
  const follow = (address) => {
    const k = Number(address.match(/#(\d+)$/)?.[1]);
    if (k < components.length) select(k);
  };
  let timer;
  follow(location.href);
  addEventListener("hashchange", (event) => follow(event.newURL));
  watch(["selected"], () => {
    clearTimeout(timer); // browsers limit how often the address may change
    if (state.selected || location.hash) timer = setTimeout(() => history.replaceState(null, "", `#${state.selected}`), 200);
  });
}

const timed = page.byTime?.groups.length > 1;
// A few columns leave room beside the map for the labels.
const stacked = page.byLabel && !page.orders && !ofNodes && page.traits?.columns.length <= 8;

setUpTheme();
setUpAddress();
fill(byId("headline"), {}, terms(page.headline));
watch(["selected"], showHeading);
fill(byId("selected"), {}, [
  page.histograms && binsCard(),
  ofNodes ? graphCard() : page.plane ? planeCard() : page.scatter ? scatterCard() : page.map && topicMapCard(),
  !ofNodes && (stacked ? el("div", { class: "stack" }, traitsCard(), labelCard()) : page.words ? wordsCard() : page.orders ? orderCard() : traitsCard()),
  page.orders && dispersionCard(),
  page.graph && !ofNodes && graphCard(),
  page.tree && treeCard(),
  page.factors && screeCard(),
  page.effects && effectsCard(),
  timed && timeCard(),
  page.drift && driftCard(),
  page.drift && periodsCard(),
  page.byLabel && !stacked && labelCard(),
  page.typical.some((examples) => examples.length) && typicalCard(),
]);
fill(byId("overview"), {}, [
  page.effects && contrastCard(),
  page.supervision && supervisionCards(),
  timed && trendsCard(),
  page.byLabel && heatCard(),
  page.coherence && coherenceCard(),
  page.curve.points?.length > 1 && curveCard(),
  page.tables.map(tableCard),
  factsCard("facts", "Model", page.facts),
  factsCard("settings", "Settings", page.settings),
]);
setUpList();
