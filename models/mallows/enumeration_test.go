package mallows

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

var must = assert.NoError

func convert[T, F int | int32 | uint32](values []F) []T {
	out := make([]T, len(values))
	for i, v := range values {
		out[i] = T(v)
	}
	return out
}

// allOrders lists every way to fill some places with n items.
func allOrders(n, places int) (all [][]uint32) {
	for _, order := range combin.Permutations(n, places) {
		all = append(all, convert[uint32](order))
	}
	return all
}

// skipsOf is the definition: each item's place among those that the centre has left.
func skipsOf(ranking, centre []uint32) (skips []float64) {
	left := slices.Clone(centre)
	for _, item := range ranking {
		at := slices.Index(left, item)
		skips, left = append(skips, float64(at)), slices.Delete(left, at, at+1)
	}
	return skips
}

// distance is the weighted sum of the skips.
func distance(ranking, centre []uint32, theta []float64) float64 {
	n := min(len(ranking), len(theta))
	return floats.Dot(skipsOf(ranking, centre)[:n], theta[:n])
}

func centreOf(place []int32) []uint32 { return convert[uint32](inverse(place)) }

func fiveItems(rankings ...[]uint32) *data.Set {
	return data.NewRankings(strings.Split("abcde", ""), rankings...)
}

// few are too few rankings to settle a centre.
var few = [][]uint32{{0, 1, 2, 3, 4}, {1, 0, 2, 4, 3}, {0, 2, 1}, {2, 0}, {0, 1, 3, 2}, {1}, {3, 0, 1, 2, 4}}

func TestProbabilitiesAndTopMarginalsMatchEnumeration(t *testing.T) {
	m, err := Fit(t.Context(), cpu.New(1), fiveItems(few...), Config{Clusters: 2})
	must(t, err)
	marginals := map[string]float64{}
	for k, c := range m.clusters {
		normaliser := 0.0
		for _, order := range allOrders(5, 5) {
			normaliser += math.Exp(-distance(order, centreOf(c.place), c.theta))
		}
		for _, order := range allOrders(5, 5) {
			for places := 1; places <= 5; places++ {
				marginals[fmt.Sprint(order[:places])] += m.Weights[k] * math.Exp(-distance(order, centreOf(c.place), c.theta)) / normaliser
			}
		}
	}
	for places := 1; places <= 5; places++ {
		tops := allOrders(5, places)
		p, err := m.Predict(t.Context(), cpu.New(1), fiveItems(tops...), models.PredictOptions{})
		must(t, err)
		for r, top := range tops {
			if got, want := p.Columns[0].Values[r], math.Log(marginals[fmt.Sprint(top)]); !(math.Abs(got-want) < 1e-10) {
				t.Fatalf("%v has the log probability %v, and by enumeration %v", top, got, want)
			}
		}
	}
}

// exactPosterior sums over all centres, and over a grid of each dispersion.
type exactPosterior struct {
	// centres parallels allOrders(5, 5), and cumulative is by position and point of the grid.
	centres    []float64
	means      [4]float64
	cumulative [4][]float64
}

const gridStep, gridPoints = 0.01, 2000

func enumeratePosterior(rankings [][]uint32) (e exactPosterior) {
	// moments gives ψ and the mean of the skips, term by term.
	moments := func(theta float64, j int) (psi, mean float64) {
		for s := range 5 - j {
			psi, mean = psi+math.Exp(-theta*float64(s)), mean+float64(s)*math.Exp(-theta*float64(s))
		}
		return psi, mean / psi
	}
	var logPsi, marginal [4][gridPoints]float64
	for j := range 4 {
		for g := range gridPoints {
			psi, _ := moments((float64(g)+0.5)*gridStep, j)
			logPsi[j][g] = math.Log(psi)
		}
	}
	for _, centre := range allOrders(5, 5) {
		var density [4][gridPoints]float64
		weight := 1.0
		for j := range 4 {
			_, skips := moments(1, j)
			reached := 1.0
			for _, ranking := range rankings {
				if j < len(ranking) {
					skips, reached = skips+skipsOf(ranking, centre)[j], reached+1
				}
			}
			for g := range gridPoints {
				density[j][g] = math.Exp(-(float64(g)+0.5)*gridStep*skips - reached*logPsi[j][g])
			}
			weight *= floats.Sum(density[j][:])
		}
		for j := range 4 {
			floats.AddScaled(marginal[j][:], weight/floats.Sum(density[j][:]), density[j][:])
		}
		e.centres = append(e.centres, weight)
	}
	total := floats.Sum(e.centres)
	floats.Scale(1/total, e.centres)
	for j := range 4 {
		floats.Scale(1/total, marginal[j][:])
		for g, p := range marginal[j] {
			e.means[j] += p * (float64(g) + 0.5) * gridStep
		}
		e.cumulative[j] = floats.CumSum(make([]float64, gridPoints), marginal[j][:])
	}
	return e
}

func openTrainer(t rapid.TB, tr *trainer) *trainer {
	tr.backend, tr.threads = cpu.New(1), 1
	must(t, tr.Resolve())
	must(t, tr.open())
	must(t, tr.Start(0))
	return tr
}

func TestThePosteriorMatchesEnumeration(t *testing.T) {
	want := enumeratePosterior(few)
	tr := openTrainer(t, &trainer{ctx: t.Context(), set: fiveItems(few...), Config: Config{Draws: 32000}})
	d := tr.sample(rand.New(rand.NewPCG(1, 2)), tr.clusters[0], tr.all.Sums)
	drawn, apart := map[string]float64{}, 0.0
	for place := range slices.Chunk(d.places, 5) {
		drawn[fmt.Sprint(centreOf(place))] += 5 / float64(len(d.places))
	}
	for i, centre := range allOrders(5, 5) {
		apart += math.Abs(drawn[fmt.Sprint(centre)]-want.centres[i]) / 2
	}
	if t.Logf("the centres are %.3f apart in total variation, and the likeliest has %.2f", apart, floats.Max(want.centres)); !(apart < 0.025) {
		t.Fail()
	}
	for method, cfg := range map[Method]Config{EM: {Draws: 12000}, Gibbs: {Draws: 6000}} {
		if cfg.Method = method; method == Gibbs {
			cfg.Iterations = 12000
		}
		m, err := Fit(t.Context(), cpu.New(1), fiveItems(few...), cfg)
		must(t, err)
		for j, got := range m.Order(0).Dispersions {
			low, high := want.cumulative[j][int(got.Low/gridStep)], want.cumulative[j][int(got.High/gridStep)]
			if !(math.Abs(float64(got.Mean)/want.means[j]-1) < 0.06 && math.Abs(low-0.05) < 0.02 && math.Abs(high-0.95) < 0.02) {
				t.Errorf("%s: position %d has %v, from quantile %.3f to %.3f, and the exact mean is %.3f", method, j+1, got, low, high, want.means[j])
			}
		}
	}
}

func drawRankings(t *rapid.T, items, rows, longest int) (*data.Set, *rand.Rand) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	set := data.NewRankings(make([]string, items))
	for range rows {
		set.Corpus.Append(convert[uint32](r.Perm(items)[:1+r.IntN(longest)]))
	}
	return set, r
}

func TestTheSearchFindsTheBestCentre(outer *testing.T) {
	centres := map[int][][]uint32{5: allOrders(5, 5), 6: allOrders(6, 6)}
	rapid.Check(outer, func(t *rapid.T) {
		n := rapid.IntRange(5, 6).Draw(t, "items")
		set, r := drawRankings(t, n, 6, n)
		tr := openTrainer(t, &trainer{ctx: outer.Context(), set: set})
		theta := make([]float64, tr.positions)
		for j := range theta {
			theta[j] = 0.5 + r.Float64()
		}
		cost := func(centre []uint32) (sum float64) {
			for row := range set.Rows() {
				sum += distance(set.Corpus.Doc(row), centre, theta)
			}
			return sum
		}
		place, exact := tr.contest(tr.all.Sums, theta).search(convert[int32](r.Perm(n)), quickWork)
		found := cost(centreOf(place))
		if i := slices.IndexFunc(centres[n], func(centre []uint32) bool { return cost(centre) < found-1e-9 }); i >= 0 || !exact {
			t.Fatalf("centre %d is better than %v, which is exact: %t", i, centreOf(place), exact)
		}
	})
}

// Random rankings are the hardest case for a local search, which must end close to the exact one.
func TestLocalSearchAgainstTheExactOne(t *testing.T) {
	r, n := rand.New(rand.NewPCG(3, 4)), exactItems+1
	set := data.NewRankings(make([]string, n))
	for range 25 {
		set.Corpus.Append(convert[uint32](r.Perm(n)))
	}
	tr := openTrainer(t, &trainer{ctx: t.Context(), set: set})
	theta := slices.Repeat([]float64{1}, n-1)
	c := tr.contest(tr.all.Sums, theta)
	cost := func(place []int32) (sum float64) {
		for row := range set.Rows() {
			sum += distance(set.Corpus.Doc(row), centreOf(place), theta)
		}
		return sum
	}
	start := convert[int32](r.Perm(n))
	found, _ := c.search(start, fullWork)
	best := inverse(start)
	c.solve(best)
	if got, want := cost(found), cost(inverse(best)); got < want || got > 1.01*want || cost(start) < 1.05*want {
		t.Errorf("the search went from %v to %v, and the least is %v", cost(start), got, want)
	}
	if gain := c.worth(best) - c.worth(inverse(start)); math.Abs(gain-cost(start)+cost(inverse(best))) > 1e-9 {
		t.Errorf("the worth rose by %v, which is not the fall in the distance", gain)
	}
}

// The features, dense or compacted, and the kernel must give what prediction and the definition do.
func TestTheKernelAgreesWithTheDefinition(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		n := rapid.SampledFrom([]int{2, 3, 8, 21, 150}).Draw(t, "items")
		set, _ := drawRankings(t, n, 8, min(n, 21))
		tr := openTrainer(t, &trainer{ctx: outer.Context(), set: set, Config: Config{Clusters: 2}})
		got := make([]float64, set.Rows())
		must(t, tr.pass([]float64{math.Log(0.3), math.Log(0.7)}, kernels.MixturePass{LogDensities: got}))
		m := &Model{Fitted: &models.Fitted{Components: data.NewDense(2, n)}, Weights: []float64{0.3, 0.7}, clusters: tr.clusters}
		m.Schema = set.Schema
		p, err := m.Predict(outer.Context(), tr.backend, set, models.PredictOptions{})
		must(t, err)
		if !floats.EqualApprox(got, p.Columns[0].Values, 1e-4) {
			t.Fatalf("the kernel gives %v, and prediction %v", got, p.Columns[0].Values)
		}
		for k, c := range tr.clusters {
			want := evidence{make([]float64, n), make([]float64, n)}
			for r := range set.Rows() {
				for j, skips := range skipsOf(set.Corpus.Doc(r), centreOf(c.place)) {
					want.reached[j] += float64(p.Weights.Row(r)[k])
					want.skips[j] += float64(p.Weights.Row(r)[k]) * skips
				}
			}
			e := tr.evidence(tr.countsOf(tr.stats, k), c.place)
			if !floats.EqualApprox(e.reached, want.reached[:tr.positions], 1e-3) || !floats.EqualApprox(e.skips, want.skips[:tr.positions], 1e-3) {
				t.Fatalf("cluster %d has %v, not %v", k, e, want)
			}
		}
	})
}
