package hierarchical

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/terms"
)

var (
	backend  = cpu.New(2)
	linkages = []Method{Ward, Average, Complete, Single}
	all      = append(slices.Clone(linkages), Bisect)
)

var must = assert.NoError

func generate(rows, cols int, value func(r, c int) float64) *data.Set {
	x := data.NewDense(rows, cols)
	for i := range x.Values {
		x.Values[i] = float32(value(i/cols, i%cols))
	}
	return &data.Set{Dense: x}
}

func gaussian(rows, cols int, shift float64) *data.Set {
	random := rand.New(rand.NewPCG(1, uint64(cols)))
	return generate(rows, cols, func(int, int) float64 { return shift + random.NormFloat64() })
}

// chain has growing gaps, so that only its first two rows are each other's nearest.
func chain(rows int) *data.Set {
	return generate(rows, 1, func(r, _ int) float64 { return math.Pow(float64(r), 1.5) })
}

// star has a hub that is every other row's nearest, merge after merge.
func star(rows int) *data.Set {
	return generate(rows, rows, func(r, c int) float64 {
		if r != c || r == 0 {
			return 0
		}
		return 1 + float64(r)/float64(10*rows)
	})
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), backend, set, cfg)
	must(t, err)
	return m
}

func labels(t *testing.T, m *Model, set *data.Set) []int32 {
	t.Helper()
	best, err := models.Assign(t.Context(), backend, m, set)
	must(t, err)
	return best
}

// reference measures clusters from the definitions, in float64.
type reference struct {
	method Method
	cosine bool
	rows   [][]float64
	weight func(r int) float64
}

func newReference(set *data.Set, cfg Config) reference {
	ref := reference{method: cfg.Method, cosine: cfg.Distance == space.Cosine, weight: kernels.Points{Weights: set.Weights}.Weight}
	for r := range set.Rows() {
		row := make([]float64, set.Cols())
		for c, v := range set.Dense.Row(r) {
			row[c] = float64(v)
		}
		if ref.cosine {
			floats.Scale(1/floats.Norm(row, 2), row)
		}
		ref.rows = append(ref.rows, row)
	}
	return ref
}

func (ref reference) mean(rows []int) (mean []float64, weight float64) {
	mean = make([]float64, len(ref.rows[0]))
	for _, r := range rows {
		floats.AddScaled(mean, ref.weight(r), ref.rows[r])
		weight += ref.weight(r)
	}
	floats.Scale(1/weight, mean)
	return mean, weight
}

func (ref reference) between(a, b []int) float64 {
	meanA, weightA := ref.mean(a)
	meanB, weightB := ref.mean(b)
	least, most, sum := math.Inf(1), 0.0, 0.0
	for _, i := range a {
		for _, j := range b {
			d := floats.Distance(ref.rows[i], ref.rows[j], 2)
			if ref.cosine {
				d = 1 - floats.Dot(ref.rows[i], ref.rows[j])
			}
			least, most, sum = min(least, d), max(most, d), sum+ref.weight(i)*ref.weight(j)*d
		}
	}
	switch ref.method {
	case Single:
		return least
	case Complete:
		return most
	case Average:
		return sum / (weightA * weightB)
	}
	return math.Sqrt(2*weightA*weightB/(weightA+weightB)) * floats.Distance(meanA, meanB, 2)
}

// check holds each merge to be of a closest pair at its time, with that pair's
// distance as its height. That allows one tree only, unless distances tie.
func (ref reference) check(t rapid.TB, z []float64) {
	t.Helper()
	n := len(ref.rows)
	if len(z) != 4*(n-1) {
		t.Fatalf("there are %d merges of %d rows", len(z)/4, n)
	}
	members, distances := make([][]int, 0, 2*n), make([][]float64, 0, 2*n)
	add := func(rows []int) {
		to := make([]float64, len(members))
		for j, others := range members {
			if others != nil {
				to[j] = ref.between(rows, others)
			}
		}
		members, distances = append(members, rows), append(distances, to)
	}
	for r := range n {
		add([]int{r})
	}
	for merge := range slices.Chunk(z, 4) {
		least := math.Inf(1)
		for i, to := range distances {
			for j, d := range to {
				if d < least && members[i] != nil && members[j] != nil {
					least = d
				}
			}
		}
		a, b := int(merge[0]), int(merge[1])
		both, slack := slices.Concat(members[a], members[b]), 2e-6*least+2e-6
		if got := distances[b][a]; !(got <= least+slack && math.Abs(merge[2]-got) <= slack) || int(merge[3]) != len(both) {
			t.Fatalf("merge %v is of %d rows at %g, and the closest pair is at %g", merge, len(both), got, least)
		}
		members[a], members[b] = nil, nil
		add(both)
	}
}

func TestMergesAreOfTheClosestPairs(t *testing.T) {
	weighted := gaussian(60, 3, 0)
	for r := range 60 {
		weighted.Weights = append(weighted.Weights, 0.25+float32(r%7))
	}
	outlier := gaussian(60, 2, 0)
	outlier.Dense.Values[0] = 1e9
	for name, set := range map[string]*data.Set{
		"plane": gaussian(300, 2, 0), "wide": gaussian(90, 40, 0), "far from the origin": gaussian(80, 3, 1e4),
		"grid":       generate(100, 2, func(r, c int) float64 { return float64([]int{r / 10, r % 10}[c]) }),
		"duplicates": generate(90, 2, func(r, c int) float64 { return float64(r * r % (5 + 2*c)) }),
		"simplex":    generate(40, 40, func(r, c int) float64 { return float64(min(r^c, 1)) }),
		"chain":      chain(120), "star": star(60), "weighted": weighted, "outlier": outlier,
	} {
		for _, method := range linkages {
			t.Run(fmt.Sprint(name, "/", method), func(t *testing.T) {
				cfg := Config{Method: method, Distance: space.Euclidean}
				m := fit(t, set, cfg)
				newReference(set, cfg).check(t, m.Linkage().Matrix)
				if !slices.Equal(labels(t, m, set), m.Linkage().Components) {
					t.Error("the training rows are not predicted in their own clusters")
				}
			})
		}
	}
}

func TestCosineAndSparseRows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	dense := generate(70, 30, func(r, c int) float64 {
		if c != r%30 && random.IntN(5) > 0 {
			return 0
		}
		return 0.5 + random.Float64()
	})
	for _, set := range []*data.Set{dense, {Sparse: dense.Counts()}} {
		for _, distance := range []space.Distance{space.Euclidean, space.Cosine} {
			for _, method := range linkages {
				cfg := Config{Method: method, Distance: distance, Weighting: terms.Unweighted}
				newReference(dense, cfg).check(t, fit(t, set, cfg).Linkage().Matrix)
			}
		}
	}
}

func TestSmallWholeNumbers(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		set := generate(rapid.IntRange(1, 20).Draw(t, "rows"), rapid.IntRange(1, 3).Draw(t, "columns"), func(int, int) float64 {
			return float64(rapid.IntRange(-2, 2).Draw(t, "value"))
		})
		cfg := Config{Method: rapid.SampledFrom(linkages).Draw(t, "method")}
		m, err := Fit(ctx, backend, set, cfg)
		must(t, err)
		newReference(set, cfg).check(t, m.Linkage().Matrix)
	})
}

// counting counts the queries of every search.
type counting struct {
	kernels.Backend
	queries int
	opened  bool
}

func (c *counting) OpenNeighbours(points kernels.Points) (kernels.NeighbourRun, error) {
	run, err := c.Backend.OpenNeighbours(points)
	c.opened = true
	return countingRun{run, c}, err
}

type countingRun struct {
	kernels.NeighbourRun
	owner *counting
}

func (r countingRun) Search(s kernels.NeighbourSearch) (*kernels.Neighbours, error) {
	r.owner.queries += s.Count()
	return r.NeighbourRun.Search(s)
}

func TestSearchesGrowWithTheRowsAndNotTheirSquare(t *testing.T) {
	const rows = 400
	for name, set := range map[string]*data.Set{"chain": chain(rows), "star": {Sparse: star(rows).Counts()}} {
		for _, method := range []Method{Ward, Single} {
			c := &counting{Backend: backend}
			_, err := Fit(t.Context(), c, set, Config{Method: method})
			if must(t, err); c.queries < rows-1 || c.queries > 30*rows {
				t.Errorf("%s on a %s made %d searches for %d rows", method, name, c.queries, rows)
			}
		}
	}
}

func TestCuts(t *testing.T) {
	set := generate(7, 1, func(r, _ int) float64 { return []float64{10, 0, 1, 13, 30, 0, 10.5}[r] })
	for _, c := range []struct {
		cfg  Config
		want []int32
	}{
		{Config{Clusters: 3}, []int32{2, 1, 1, 2, 0, 1, 2}},
		{Config{Height: 2.5}, []int32{2, 1, 1, 2, 0, 1, 2}}, // which takes in a merge at that height
		{Config{Height: 2.4}, []int32{3, 1, 1, 2, 0, 1, 3}},
		{Config{Height: 17}, make([]int32, 7)},
		{Config{Clusters: 7}, []int32{4, 2, 1, 3, 0, 2, 5}}, // Equal rows stay together.
	} {
		c.cfg.Method = Single
		if got := labels(t, fit(t, set, c.cfg), set); !slices.Equal(got, c.want) {
			t.Errorf("a cut into %d or at %g gives %v, not %v", c.cfg.Clusters, c.cfg.Height, got, c.want)
		}
	}
	fresh := generate(3, 1, func(r, _ int) float64 { return []float64{5.4, 5.6, 21.6}[r] })
	if got := labels(t, fit(t, set, Config{Method: Single, Clusters: 3}), fresh); !slices.Equal(got, []int32{1, 2, 0}) {
		t.Errorf("new rows are in %v, and not with their nearest training rows", got)
	}
	if _, err := Fit(t.Context(), backend, set, Config{Clusters: 2, Height: 1}); err == nil {
		t.Error("a tree was cut in two ways at once")
	}
}

func saved(t *testing.T, m *Model) (path string, contents []byte) {
	path = filepath.Join(t.TempDir(), "model")
	must(t, models.Save(path, m))
	contents, err := os.ReadFile(path)
	must(t, err)
	return path, contents
}

func TestANewCutEqualsAFreshFit(t *testing.T) {
	set := gaussian(200, 3, 0)
	for _, method := range all {
		path, _ := saved(t, fit(t, set, Config{Method: method, Clusters: 5, Standardize: true}))
		for _, cut := range []Config{{Clusters: 2}, {Clusters: 9}, {Height: 4}} {
			again, c := cut, &counting{Backend: backend}
			again.From, cut.Method, cut.Standardize = path, method, true
			m, err := Fit(t.Context(), c, set, again)
			must(t, err)
			_, got := saved(t, m)
			if _, want := saved(t, fit(t, set, cut)); !bytes.Equal(got, want) || c.opened {
				t.Errorf("%s: a new cut into %d or at %g differs from a fresh fit, or searched again", method, cut.Clusters, cut.Height)
			}
		}
		_, otherRows := Fit(t.Context(), backend, set.Slice(1, 200), Config{From: path})
		if _, otherDistance := Fit(t.Context(), backend, set, Config{From: path, Distance: space.Cosine}); otherRows == nil || otherDistance == nil {
			t.Errorf("%s: other rows give %v, and another distance %v", method, otherRows, otherDistance)
		}
	}
}

func TestBisecting(t *testing.T) {
	set, err := synth.Blobs(synth.Points{Rows: 3000, Cols: 8, Clusters: 6, Spread: 10})
	must(t, err)
	m := fit(t, set, Config{Method: Bisect, Clusters: 6})
	best := labels(t, m, set)
	agreement, err := eval.Labels(best, set.Labels)
	if must(t, err); agreement.NMI < 0.99 {
		t.Errorf("the NMI with the planted clusters is %g", agreement.NMI)
	}
	members, ref := make([][]int, 6), newReference(set, Config{})
	for r, k := range best {
		members[k] = append(members[k], r)
	}
	for k, rows := range members {
		if len(rows) != m.Summary.Clusters.Sizes[k] {
			t.Errorf("cluster %d was fitted with %d rows and is predicted for %d", k, m.Summary.Clusters.Sizes[k], len(rows))
		}
	}
	for merge := range slices.Chunk(m.Linkage().Matrix, 4) {
		rows := slices.Concat(members[int(merge[0])], members[int(merge[1])])
		members = append(members, rows)
		mean, _ := ref.mean(rows)
		inertia := 0.0
		for _, r := range rows {
			inertia += math.Pow(floats.Distance(ref.rows[r], mean, 2), 2)
		}
		if want := math.Sqrt(2 * inertia); !(math.Abs(merge[2]/want-1) < 1e-3) {
			t.Errorf("a split of %d rows has the height %g, not %g", len(rows), merge[2], want)
		}
	}
	if height := m.Linkage().Matrix[4+2]; fit(t, set, Config{Method: Bisect, Height: height}).Size() != 4 {
		t.Errorf("a cut at the second lowest split, %g, does not leave 4 clusters", height)
	}
}

func TestTheTopOfTheTreeHasTheClustersInOrder(t *testing.T) {
	set := gaussian(150, 2, 0)
	for _, method := range all {
		m := fit(t, set, Config{Method: method, Clusters: 7})
		tree, rows, leaves := m.Tree(20), []int{}, 0
		for i, n := range tree.Nodes {
			if i > 0 && (n.Parent >= i || n.Height > tree.Nodes[n.Parent].Height) {
				t.Fatalf("%s: node %d is before or above its parent", method, i)
			}
			if i+1 < len(tree.Nodes) && tree.Nodes[i+1].Parent == i {
				continue
			}
			if leaves++; n.Component == len(rows) {
				rows = append(rows, 0)
			}
			rows[len(rows)-1] += n.Rows
		}
		if !slices.Equal(rows, m.Summary.Clusters.Sizes) || leaves != min(20, len(m.Linkage().Names)) {
			t.Errorf("%s: %d leaves hold %v rows, where the clusters have %v", method, leaves, rows, m.Summary.Clusters.Sizes)
		}
	}
}

func TestEmptyDocumentsAreLeftOut(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(4, []uint32{0, 1}, nil, []uint32{2, 3}, []uint32{0, 1, 1}), IDs: []string{"a", "b", "c", "d"}}
	m := fit(t, set, Config{Clusters: 2})
	if best := labels(t, m, set); !slices.Equal(best, []int32{1, -1, 0, 1}) || !slices.Equal(m.Linkage().Names, []string{"a", "c", "d"}) {
		t.Errorf("the clusters are %v, and the leaves %v", best, m.Linkage().Names)
	}
}

func TestOnlyAMatrixThatCannotFitIsRefused(t *testing.T) {
	set := gaussian(20_000, 1, 0)
	defer func(limit func() int64) { memory.Limit = limit }(memory.Limit)
	memory.Limit = func() int64 { return 300 << 20 }
	for _, method := range all {
		_, err := Fit(t.Context(), backend, set, Config{Method: method})
		refused := err != nil && strings.Contains(err.Error(), "MiB") && strings.Contains(err.Error(), "--method ward")
		if matrix := method == Average || method == Complete; matrix != refused || !matrix && err != nil {
			t.Errorf("%s gives %v", method, err)
		}
	}
}

func TestAMatrixOfDistancesIsNotTakenForPoints(t *testing.T) {
	set := generate(9, 9, func(r, c int) float64 { return math.Abs(float64(r - c)) })
	if _, err := Fit(t.Context(), backend, set, Config{}); err == nil || !strings.Contains(err.Error(), "matrix of distances") {
		t.Errorf("got %v", err)
	}
	_, err := Fit(t.Context(), backend, set, Config{Distance: space.Euclidean})
	must(t, err)
}

func TestVersion1Files(t *testing.T) {
	set := generate(3, 2, func(r, c int) float64 { return []float64{0, 20, 40}[r] + float64(c) })
	for _, name := range []string{"v1", "v1-bisect"} {
		m, err := Load("testdata/" + name + ".gpufit")
		must(t, err)
		for r, k := range labels(t, m, set) {
			if centre := m.Components.Row(int(k)); math.Abs(float64(centre[0]-set.Dense.Row(r)[0])) > 3 {
				t.Errorf("%s: row %d is in the cluster at %v", name, r, centre)
			}
		}
	}
}
