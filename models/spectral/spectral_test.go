package spectral

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
)

var backend = cpu.New(2)

func fit(t testing.TB, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), backend, set, cfg)
	must(t, err)
	return m
}

func labelsOf(t *testing.T, m *Model, set *data.Set) []int32 {
	t.Helper()
	best, err := models.Assign(t.Context(), backend, m, set)
	must(t, err)
	return best
}

func scoreOf(t *testing.T, m *Model, set *data.Set, name string) float64 {
	t.Helper()
	scores, err := models.Evaluate(t.Context(), backend, m, set)
	must(t, err)
	return models.ScoreOf(scores, name)
}

// graphOf reads links such as "a-b" and, with a weight, "a-b-2".
func graphOf(links string) *data.Set {
	var from, to []string
	var weights []float32
	for link := range strings.FieldsSeq(links) {
		ends := strings.Split(link+"-1", "-")
		weight, _ := strconv.ParseFloat(ends[2], 32)
		from, to, weights = append(from, ends[0]), append(to, ends[1]), append(weights, float32(weight))
	}
	return data.NewGraph(data.NewLinks(from, to, weights))
}

func moons(n int, noise float64, seed uint64) *data.Set {
	set, r := &data.Set{Dense: data.NewDense(n, 2)}, random.New(seed, "moons").Rand()
	for i := range n {
		y, x := math.Sincos(math.Pi * (float64(i) + r.Float64()) / float64(n))
		if i%2 == 1 {
			x, y = 1-x, 0.5-y
		}
		copy(set.Dense.Row(i), []float32{float32(x + noise*r.NormFloat64()), float32(y + noise*r.NormFloat64())})
		set.Labels = append(set.Labels, strconv.Itoa(i%2))
	}
	return set
}

const triangles = "a-b a-c b-c-2 c-d-0.5 d-e d-f e-f"

func TestLinksBetweenClusters(t *testing.T) {
	m := fit(t, graphOf(triangles+" f-g-0.25 e-g-0.125 g-h g-i h-i"), Config{Clusters: 3})
	if edges := m.Graph().Edges; len(edges) != 2 || edges[0].Weight != 0.5 || edges[1].Weight != 0.375 {
		t.Errorf("three triangles in a row are joined by %v", edges)
	}
}

func TestTheCutOfTwoTriangles(t *testing.T) {
	set := graphOf(triangles)
	m := fit(t, set, Config{Clusters: 2})
	if got := labelsOf(t, m, set); !slices.Equal(got, []int32{0, 0, 0, 1, 1, 1}) {
		t.Fatalf("the labels are %v", got)
	}
	modularity := 14.0/15 - (8.5*8.5+6.5*6.5)/15/15
	got := append(m.Cut.Conductances(), m.Cut.Weight(), m.Cut.Normalized(), m.Cut.Modularity(), m.Summary.Curve.Objective(), scoreOf(t, m, set, "modularity"))
	if want := []float64{0.5 / 6.5, 0.5 / 6.5, 0.5, 0.5/8.5 + 0.5/6.5, modularity, modularity, modularity}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, not %v", got, want)
	}
}

func TestTooFewNodes(t *testing.T) {
	if _, err := Fit(t.Context(), backend, graphOf(triangles), Config{}); err == nil || !strings.Contains(err.Error(), "the graph has 6") {
		t.Errorf("8 clusters of 6 nodes give %v", err)
	}
}

func TestWeightsDecideTheCut(t *testing.T) {
	for links, want := range map[string][]int32{"a-b-9 b-c c-d-9 d-a": {0, 0, 1, 1}, "a-b b-c-9 c-d d-a-9": {0, 1, 1, 0}} {
		if got := labelsOf(t, fit(t, graphOf(links), Config{Clusters: 2}), graphOf(links)); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, not %v", links, got, want)
		}
	}
}

func TestNewNodes(t *testing.T) {
	m := fit(t, graphOf(triangles), Config{Clusters: 2})
	// a keeps its label against its new links; p goes by weight; q by way of p; r and s have no path.
	set := graphOf("a-d-9 p-a p-b p-e-3 q-p r-s")
	want := []int32{0, 0, 1, 1, 1, 1, -1, -1}
	if got := labelsOf(t, m, set); !slices.Equal(got, want) {
		t.Errorf("%v have the labels %v, not %v", set.IDs, got, want)
	}
	if _, err := m.Score(t.Context(), backend, graphOf("r-s")); err == nil {
		t.Error("a graph with no fitted node was scored")
	}
}

func TestPlantedPartsAmongManyFragments(t *testing.T) {
	for _, parts := range []int{2, 4, 20} {
		planted, err := synth.Graph(synth.Network{Nodes: 60 * parts, Parts: parts})
		must(t, err)
		var links strings.Builder
		for _, edge := range planted.Links.Edges {
			a, b := edge.Ends()
			fmt.Fprintf(&links, "%s-%s ", planted.Links.IDs[a], planted.Links.IDs[b])
		}
		for i := range 50 {
			fmt.Fprintf(&links, "p%d-q%d lone%d-lone%d ", i, i, i, i)
		}
		set := graphOf(links.String())
		set.Labels = slices.Concat(planted.Labels, make([]string, 150))
		m := fit(t, set, Config{Clusters: parts})
		if nmi := scoreOf(t, m, set, "nmi"); !(nmi > 0.98) || slices.Min(labelsOf(t, m, set)) < 0 {
			t.Errorf("with %d parts the NMI is %.3f, or a node has no label", parts, nmi)
		}
	}
}

func TestMoreComponentsThanParts(t *testing.T) {
	set := graphOf("a-b b-c c-d e-f f-g h-i j-j")
	if m := fit(t, set, Config{Clusters: 2}); m.Cut.Weight() != 0 || !slices.Equal(m.Summary.Clusters.Sizes, []int{5, 5}) {
		t.Errorf("the cut is %v, between %v nodes", m.Cut.Weight(), m.Summary.Clusters.Sizes)
	}
	// Four groups of rows in two pairs, and three rows far out beyond the second pair.
	rows := &data.Set{Dense: data.NewDense(403, 1)}
	for r := range rows.Dense.Values {
		rows.Dense.Values[r] = []float32{0, 9000, 300, 9300, 20000}[r/100] + float32(r%100)
		rows.Labels = append(rows.Labels, []string{"a", "b", "a", "b", "b"}[r/100])
	}
	if nmi := scoreOf(t, fit(t, rows, Config{Clusters: 2, Neighbours: 2}), rows, "nmi"); nmi < 1-1e-9 {
		t.Errorf("the NMI is %v", nmi)
	}
}

func TestARingIsCutIntoArcs(t *testing.T) {
	var links strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&links, "%d-%d ", i, (i+1)%1200)
	}
	m := fit(t, graphOf(links.String()), Config{Clusters: 3})
	if sizes := m.Summary.Clusters.Sizes; m.Cut.Weight() != 3 || sizes[2] < 380 || !m.Summary.Curve.Converged {
		t.Errorf("%v links are cut, between %v nodes", m.Cut.Weight(), sizes)
	}
}

func TestMoons(t *testing.T) {
	for noise, least := range map[float64]float64{0.04: 1, 0.085: 0.96} {
		set := moons(2000, noise, 0)
		m := fit(t, set, Config{Clusters: 2})
		if separate := m.Eigenvalues == nil; separate != (least == 1) {
			t.Errorf("at a noise of %v the eigenvalues are %v", noise, m.Eigenvalues)
		}
		for _, rows := range []*data.Set{set, moons(500, noise, 1)} {
			if purity := scoreOf(t, m, rows, "matched_purity"); !(purity >= least) {
				t.Errorf("at a noise of %v, %.4f of %d rows are right", noise, purity, rows.Rows())
			}
		}
		if got := scoreOf(t, m, set, "normalized_cut"); math.Abs(got-m.Cut.Normalized()) > 1e-12 {
			t.Errorf("the training rows score the cut %v, not %v", got, m.Cut.Normalized())
		}
	}
}

func TestRepeatedAndWeightlessRowsChangeNoCut(t *testing.T) {
	set := moons(400, 0.1, 0)
	want := fit(t, set, Config{Clusters: 4}).Cut.Weight()
	var rows []int
	for r := range 400 * 12 {
		rows = append(rows, r%400)
	}
	repeated := set.Pick(append(rows, 0))
	repeated.Weights = append(slices.Repeat([]float32{1}, len(rows)), 0)
	repeated.Dense.Row(len(rows))[0] = 50
	m := fit(t, repeated, Config{Clusters: 4})
	sizes := make([]int, 4)
	for _, k := range labelsOf(t, m, repeated) {
		sizes[k]++
	}
	if m.Cut.Weight() != want || !slices.Equal(sizes, m.Summary.Clusters.Sizes) {
		t.Errorf("the cut is %v, not %v; predict gives the sizes %v, and fit %v", m.Cut.Weight(), want, sizes, m.Summary.Clusters.Sizes)
	}
}

// scikit-learn reaches 0.854 on the digits, and under 0.1 on Cora's citations.
func TestRealData(t *testing.T) {
	for _, c := range []struct {
		input, labels string
		k             int
		least         float64
	}{{"numeric/digits.csv.gz", "", 10, 0.854}, {"cora/edges.tsv.gz", "cora/docs.jsonl.gz", 7, 0.35}} {
		opts := read.Options{AllowGraph: true}
		if c.labels != "" {
			opts.Label = realdata.Path(t, c.labels)
		}
		set, err := read.Load(t.Context(), []string{realdata.Path(t, c.input)}, opts)
		must(t, err)
		if nmi := scoreOf(t, fit(t, set, Config{Clusters: c.k}), set, "nmi"); !(nmi >= c.least) {
			t.Errorf("%s: the NMI is %.3f", c.input, nmi)
		}
	}
}

func TestVersion1Files(t *testing.T) {
	m, err := Load("testdata/v1-graph.gpufit")
	must(t, err)
	if got := labelsOf(t, m, graphOf("a-x f-y")); m.Cut.Weight() != 0.5 || !slices.Equal(got, []int32{0, 1, 0, 1}) {
		t.Errorf("the cut is %v, and the labels %v", m.Cut.Weight(), got)
	}
	m, err = Load("testdata/v1.gpufit")
	must(t, err)
	if purity := scoreOf(t, m, moons(100, 0.04, 1), "matched_purity"); purity != 1 {
		t.Errorf("%v of new rows are right", purity)
	}
}

func BenchmarkFit(b *testing.B) {
	planted, err := synth.Graph(synth.Network{Nodes: 50_000, Parts: 10, Mixing: 0.4})
	must(b, err)
	blobs, err := synth.Blobs(synth.Points{Rows: 2000, Cols: 64, Clusters: 10, Spread: 0.5})
	must(b, err)
	for _, c := range []struct {
		name string
		set  *data.Set
		k    int
	}{{"planted", planted, 10}, {"moons", moons(50_000, 0.09, 0), 2}, {"blobs", blobs, 10}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				fit(b, c.set, Config{Clusters: c.k})
			}
		})
	}
}
