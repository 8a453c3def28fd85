// The cards of a model that predicts labels.

const isReal = page.supervision?.response === "real";

// validated says which rows the predictions were checked on.
function validated() {
  const { fromInput, validation } = page.supervision;
  return fromInput ? `${count(validation.rows, `labelled ${page.rowNoun}`)} of the input`
    : `${count(validation.rows, `training ${page.rowNoun}`)}, inferred without their labels`;
}

function classTopicsCard() {
  const { classes } = page.supervision;
  const item = (k, effect) => el("li", {}, link(k, 3, visit, "plain"), el("span", { class: "note" }, `${effect > 0 ? "+" : ""}${figure(effect, 3)}`));
  return card("class-topics", isReal ? `${Noun}s and the value` : `Each class’s ${page.noun}s`, classes.length > 2 ? "wide" : "",
    note(`How much a ${page.rowNoun} wholly of one ${page.noun} differs from the average one, in ${isReal ? "its predicted value" : "log odds"}.`),
    el("div", { class: "scroll" }, markCurrent(el("div", { class: "classes" }, classes.map(({ name, components: ks, effects }) =>
      el("div", {}, el("b", { class: "clip", title: name }, el("bdi", {}, name)), el("ol", {}, (ks ?? []).map((k, i) => item(k, effects[i])))))))));
}

function confusionCard() {
  const { classes, columns, counts } = page.supervision.validation.confusion, most = 60;
  const square = page.supervision.response === "class", totals = counts.map((row) => row.reduce((a, b) => a + b, 0));
  const rows = range(classes.length).sort((a, b) => totals[b] - totals[a]).slice(0, most).sort((a, b) => a - b);
  const shown = square ? rows.filter((r) => r < columns.length) : range(columns.length);
  const cell = (r, c) => {
    const n = counts[r][c], share = n / (totals[r] || 1), strength = share ** 0.7;
    return el("td", {
      title: `${classes[r]}: ${n.toLocaleString("en")} (${percent(share)}) ${square ? "predicted as " : ""}${columns[c]}`, class: strength > 0.7 ? "strong" : "",
      style: { background: `color-mix(in srgb, var(--accent) ${Math.round(100 * strength)}%, var(--page))` },
    }, n > 0 && `${n}`);
  };
  const cut = rows.length < classes.length ? ` Shown are the ${most} largest classes.` : "";
  return card("confusion", "Confusion matrix", shown.length > 8 ? "wide" : "",
    note(`${square ? "True classes down and predicted ones across" : "How each class was predicted"}, on ${validated()}.${cut}`),
    el("div", { class: "scroll" }, el("table", { class: "heat" },
      el("thead", {}, el("tr", {}, el("th"), shown.map((c) => el("th", { scope: "col", title: columns[c] }, el("bdi", { class: "upright clip" }, columns[c]))))),
      el("tbody", {}, rows.map((r) =>
        el("tr", {}, el("th", { scope: "row", class: "clip", title: classes[r] }, el("bdi", {}, classes[r])), shown.map((c) => cell(r, c))))))));
}

function calibrationCard() {
  const { response, validation: { calibration: bins, scores } } = page.supervision;
  const xs = bins.map((bin) => bin.predicted), ys = bins.map((bin) => bin.observed);
  const [format, axis] = isReal ? [figure, plainTicks] : [percent, percentTicks];
  const what = isReal ? "The predicted value across and the true one upwards, in equal groups"
    : `The probability of ${response === "class" ? "the predicted" : "a"} class across, and how often it was right upwards`;
  return card("calibration", "Calibration", "", note(`${what}, on ${validated()}. The dashed line is perfect.`),
    chart([], () => ({
      kind: "line", xs, ys, diagonal: isReal ? [smallest([...xs, ...ys]), largest([...xs, ...ys])] : [0, 1], xTicks: axis, yTicks: axis, label: what,
      tip: (i) => `Predicted ${format(xs[i])}, observed ${format(ys[i])}\n${count(bins[i].rows, "prediction")}`,
    })),
    el("dl", { class: "facts" }, terms(scores.map((score) => ({ name: score.name.replace("_", " "), text: figure(score.value) })))));
}

function supervisionCards() {
  const { confusion, calibration, scores } = page.supervision.validation;
  return [classTopicsCard(), confusion && confusionCard(), calibration?.length && scores && calibrationCard()];
}
