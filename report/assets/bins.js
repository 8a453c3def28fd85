// The card that draws a cluster's centre as a histogram or a picture.

function binPicture() {
  const { width, masses } = page.histograms;
  const root = svg("svg", { role: "img", "aria-label": "The centre as a picture", viewBox: `0 0 ${width} ${masses[0].length / width}`, "shape-rendering": "crispEdges" });
  watch(["selected"], () => {
    const centre = masses[state.selected], most = largest(centre);
    root.replaceChildren(...centre.map((mass, i) => svg("rect", {
      x: i % width, y: Math.floor(i / width), width: 1, height: 1, style: { fill: "var(--accent)", opacity: 0.04 + 0.96 * mass / most },
    })));
  });
  return el("div", { class: "chart" }, root);
}

function binChart() {
  const { positions, names, masses } = page.histograms;
  const namedTicks = (lo, hi, n) => positions.map((at, i) => ({ at, text: names[i].slice(0, 14) })).filter((_, i) => i % Math.ceil(positions.length / Math.max(n, 1)) === 0);
  return chart(["selected"], () => ({
    kind: "area", xs: positions, ys: masses[state.selected], xTicks: namedTicks, yTicks: percentTicks, label: "The centre’s share in each bin",
    tip: (i) => `${names[i]}: ${percent(masses[state.selected][i])}`,
  }));
}

const binsCard = () => card("bins", "Its centre", "",
  note(page.histograms.width ? "The stronger the colour, the more of the mass is in that cell." : "The share of the mass in each bin."),
  page.histograms.width ? binPicture() : binChart());
