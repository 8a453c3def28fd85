// The cards about a consensus of rankings.

function orderCard() {
  const body = el("div");
  watch(["selected"], () => {
    const { items } = page.orders[state.selected], last = largest(items.map(({ high }) => high));
    body.replaceChildren(bars(items.map(({ item, low, high }, j) => ({
      name: `${j + 1}. ${item}`, title: item,
      bars: [{ from: (low - 1) / last, to: high / last }],
      value: low === high ? `${low}` : `${low} to ${high}`,
    }))));
  });
  return card("consensus", "Consensus order", "", body, note("Bars are the 90% posterior interval of each item’s position."));
}

function dispersionCard() {
  const body = el("div");
  watch(["selected"], () => {
    const { dispersions } = page.orders[state.selected], widest = largest(dispersions.map(({ high }) => high));
    body.replaceChildren(bars(dispersions.map(({ mean, low, high }, j) => ({
      name: `position ${j + 1}`, title: `position ${j + 1}`,
      bars: [{ from: Math.min(low / widest, high / widest - 0.01), to: high / widest }],
      value: `${figure(mean)} (${figure(low)} to ${figure(high)})`,
    }))));
  });
  return card("dispersions", "Dispersion by position", "", body,
    note("Posterior means and 90% intervals. At 0 a position is filled at random; the higher, the more often by the consensus’s best remaining item."));
}
