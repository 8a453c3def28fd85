// Shares by label and over time.

const sharesOf = (groups, k) => groups.map((group) => group.shares[k]);
const groupTip = (group, k) => `${group.name} (${count(group.rows, page.rowNoun)})\n${Noun} ${k}: ${percent(group.shares[k])}`;
const source = (grouping) => (grouping.fromInput ? "in the input" : "in the training data");

function labelCard() {
  const shown = 10, { groups } = page.byLabel, body = el("div");
  watch(["selected"], () => {
    const k = state.selected, top = groups.filter((g) => g.shares[k] > 0).sort((a, b) => b.shares[k] - a.shares[k]).slice(0, shown);
    body.replaceChildren(top.length
      ? bars(top.map((g) => ({ name: g.name, bars: [{ to: g.shares[k] / top[0].shares[k] }], value: percent(g.shares[k]), title: groupTip(g, k) })))
      : note("It has no share of any label."));
  });
  const cut = groups.length > shown ? `: the highest of ${groups.length}` : "";
  return card("by-label", "By label", "", note(`This ${page.noun}’s share of each label ${source(page.byLabel)}${cut}.`), body);
}

// timeline places the periods, which are ISO years, months or days, in years.
function timeline(groups) {
  const xs = groups.map(({ name }) => {
    const [year, month = 1, day = 1] = name.split("-").map(Number);
    return year + (month - 1 + (day - 1) / 31) / 12;
  });
  return xs.every((x, i) => Number.isFinite(x) && !(x <= xs[i - 1])) ? xs : range(groups.length);
}

function timeCard() {
  const { groups } = page.byTime, xs = timeline(groups);
  // Round years where there are many, and otherwise some periods' own names.
  const xTicks = (lo, hi, n) => {
    if (xs.at(-1) - xs[0] > 4 && xs[0] > 0) return numberTicks(String, 1)(lo, hi, n);
    let last = -Infinity;
    return groups.map(({ name }, i) => ({ at: xs[i], text: name })).filter(({ at }) => at - last >= (hi - lo) / n && (last = at, true));
  };
  return card("by-time", "Over time", "map", note(`This ${page.noun}’s share of each period ${source(page.byTime)}.`),
    chart(["selected"], () => ({
      kind: "area", xs, ys: sharesOf(groups, state.selected), xTicks, yTicks: percentTicks,
      label: `The share of ${page.noun} ${state.selected} from ${groups[0].name} to ${groups.at(-1).name}`,
      tip: (i) => groupTip(groups[i], state.selected),
    })));
}

// leaders returns the n components of highest score, and words that say so.
function leaders(n, score, which) {
  const scores = components.map(score), top = components.toSorted((a, b) => scores[b] - scores[a]).slice(0, n);
  return [top, top.length < components.length ? ` Shown are the ${n} ${page.noun}s ${which}.` : ""];
}

function markCurrent(root) {
  watch(["selected"], () => {
    for (const button of root.querySelectorAll("[data-component]")) button.setAttribute("aria-current", Number(button.dataset.component) === state.selected);
  });
  return root;
}

function heatCard() {
  const { groups } = page.byLabel;
  const peak = (k) => least(range(groups.length), (g) => -groups[g].shares[k]);
  const [top, cut] = leaders(36, (k) => groups[peak(k)].shares[k], "with the highest share of any label");
  top.sort((a, b) => peak(a) - peak(b));
  const highest = largest(top.map((k) => groups[peak(k)].shares[k])) || 1;
  const cell = (group, k) => {
    const strength = (group.shares[k] / highest) ** 0.7;
    return el("td", {
      title: groupTip(group, k), class: strength > 0.7 ? "strong" : "", click: () => visit(k),
      style: { background: `color-mix(in srgb, var(--accent) ${Math.round(100 * strength)}%, var(--page))` },
    }, (strength > 0.2 || top.length <= 8) && group.shares[k] >= 0.005 && `${Math.round(100 * group.shares[k])}`);
  };
  return card("labels", `Labels and ${page.noun}s`, top.length > 8 ? "wide" : "",
    note(`Each ${page.noun}’s share of each label, in per cent.${cut}`),
    el("div", { class: "scroll" }, markCurrent(el("table", { class: "heat" },
      el("thead", {}, el("tr", {}, el("th"), top.map((k) => el("th", { scope: "col" }, link(k, page.words ? 2 : 1, visit, "plain"))))),
      el("tbody", {}, groups.map((group) =>
        el("tr", {}, el("th", { scope: "row", class: "clip", title: group.name }, el("bdi", {}, group.name)), top.map((k) => cell(group, k)))))))));
}

function trendsCard() {
  const { groups } = page.byTime, years = timeline(groups);
  const xs = years.map((x) => 200 * (x - years[0]) / (years.at(-1) - years[0]));
  const total = (k) => sharesOf(groups, k).reduce((a, b) => a + b, 0);
  const middle = (k) => groups.reduce((sum, g, i) => sum + g.shares[k] * xs[i], 0) / (total(k) || 1);
  const [top, cut] = leaders(32, total, "of highest mean share");
  const spark = (k) => {
    const shares = sharesOf(groups, k), peak = largest(shares), line = polyline(xs, shares.map((s) => 44 - 42 * s / (peak || 1)));
    return el("button", { type: "button", class: "plain", "data-component": k, title: `${describe(k)}\nPeak ${percent(peak)}`, click: () => visit(k) },
      el("span", { class: "clip" }, el("b", {}, `${k} `), el("bdi", {}, caption(k, 3))),
      svg("svg", { viewBox: "0 0 200 44", preserveAspectRatio: "none", "aria-hidden": true },
        svg("path", { class: "area", d: `${line}V44H0z` }), svg("path", { class: "curve", d: line })));
  };
  return card("trends", `${Noun}s over time`, "wide",
    note(`From ${groups[0].name} to ${groups.at(-1).name}, the earliest first, each scaled to its own peak.${cut}`),
    markCurrent(el("div", { class: "sparks" }, top.sort((a, b) => middle(a) - middle(b)).map(spark))));
}
