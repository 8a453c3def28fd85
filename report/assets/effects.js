// The cards about covariates' effects on the shares.

const points = (change) => signed(100 * change);
const effectNote = `Change in a ${page.rowNoun}’s expected share, in percentage points, with its 95% interval. Grey intervals include 0.`;

// intervals draws rows of {name, effect, k} around a line at zero.
function intervals(rows) {
  const widest = 2 * (largest(rows.map(({ effect, k }) => Math.max(-effect.low[k], effect.high[k]))) || 1);
  return el("div", { class: "scroll", tabindex: 0 }, bars(rows.map(({ name, effect, k }) => {
    const [low, change, high] = [effect.low[k], effect.change[k], effect.high[k]];
    const side = low > 0 ? "" : high < 0 ? "below" : "unsure", at = 0.5 + change / widest;
    return {
      name,
      bars: [{ from: 0.5 + low / widest, to: 0.5 + high / widest, kind: `span ${side}` }, { from: at, to: at, kind: `point ${side}` }],
      value: `${points(change)} (${points(low)} to ${points(high)})`,
      title: `${effect.name}: from ${percent(effect.base[k])} to ${percent(Math.max(effect.base[k] + change, 0))}, on ${count(effect.rows, page.rowNoun)}`,
    };
  }), "signed"));
}

function effectsCard() {
  const body = el("div"), { list, total } = page.effects;
  watch(["selected"], () => body.replaceChildren(intervals(list.map((effect) => ({ name: effect.name, effect, k: state.selected })))));
  return card("effects", "Effects of covariates", "wide", note(effectNote),
    list.length < total && note(`The first ${list.length} of ${total}; export writes them all.`), body);
}

function contrastCard() {
  const body = el("div"), { list } = page.effects, most = 100;
  const show = () => {
    const effect = list[menu.selectedIndex], order = range(page.shares.length).sort((a, b) => effect.change[b] - effect.change[a]);
    order.splice(most / 2, Math.max(order.length - most, 0));
    body.replaceChildren(intervals(order.map((k) => ({
      name: el("button", { type: "button", class: "plain clip", click: () => select(k) }, el("bdi", {}, `${k} ${caption(k, 4)}`)), effect, k,
    }))));
  };
  const menu = el("select", { "aria-label": "Effect to show", change: show }, list.map((effect) => el("option", {}, effect.name)));
  show();
  return card("contrast", `One effect on every ${page.noun}`, "wide", el("div", { class: "line" }, menu), note(effectNote),
    page.shares.length > most && note(`The ${most / 2} at each end.`), body);
}
