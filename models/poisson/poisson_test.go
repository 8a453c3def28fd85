package poisson_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/poisson"
	"github.com/gpufit/gpufit/models/train"
)

var backend = cpu.New(2)

const rank, cols = 3, 60

// planted draws counts whose variance is dispersion(mean) times their mean.
func planted(rows int, dispersion func(mean float64) float64) *data.Set {
	r := rand.New(rand.NewPCG(1, 2))
	part := distuv.Gamma{Alpha: 0.5, Beta: 0.4, Src: r}
	var h [rank][cols]float64
	for i := range rank * cols {
		h[i/cols][i%cols] = part.Rand()
	}
	x := data.NewDense(rows, cols)
	for i := range rows {
		w := [rank]float64{part.Rand(), part.Rand(), part.Rand()}
		for c := range cols {
			mean := w[0]*h[0][c] + w[1]*h[1][c] + w[2]*h[2][c]
			if odds := dispersion(mean) - 1; odds > 0 {
				mean = distuv.Gamma{Alpha: mean / odds, Beta: 1 / odds, Src: r}.Rand()
			}
			x.Row(i)[c] = float32(distuv.Poisson{Lambda: mean, Src: r}.Rand())
		}
	}
	return &data.Set{Dense: x}
}

func constant(dispersion float64) func(float64) float64 {
	return func(float64) float64 { return dispersion }
}

// both returns the Poisson and the negative-binomial fit.
func both(t *testing.T, set *data.Set, components, iterations int) [2]*poisson.Model {
	t.Helper()
	cfg := poisson.Config{Options: train.Options{Iterations: iterations}, Components: components}
	plain, err := poisson.Fit(t.Context(), backend, set, cfg)
	if err != nil {
		t.Fatal(err)
	}
	dispersed, err := poisson.FitNB(t.Context(), backend, set, poisson.NBConfig{Config: cfg})
	if err != nil {
		t.Fatal(err)
	}
	return [2]*poisson.Model{plain, dispersed}
}

func logLikelihood(t *testing.T, m *poisson.Model, set *data.Set) float64 {
	t.Helper()
	scores, err := m.Score(t.Context(), backend, set)
	if err != nil {
		t.Fatal(err)
	}
	return models.ScoreOf(scores, "log_likelihood")
}

func TestNBMFBeatsPoissonOnOverdispersedCounts(t *testing.T) {
	// The second kind, whose variance grows as the mean's square, is not the model's own.
	for name, dispersion := range map[string]func(float64) float64{"linear": constant(4), "quadratic": func(mean float64) float64 { return 1 + mean/2 }} {
		set := planted(400, dispersion)
		fits, held := both(t, set.Slice(0, 300), rank, 0), set.Slice(300, 400)
		if plain, dispersed := logLikelihood(t, fits[0], held), logLikelihood(t, fits[1], held); !(dispersed > 0.9*plain) {
			t.Errorf("%s: nbmf scores %v, and poisson %v", name, dispersed, plain)
		}
	}
}

func TestTheDispersionIsLearned(t *testing.T) {
	for _, want := range []float64{1, 1.5, 4, 10} {
		if got := both(t, planted(300, constant(want)), rank, 0)[1].Dispersion(); !(math.Abs(got-want) < 0.05*want) {
			t.Errorf("the dispersion is %v, not %v", got, want)
		}
	}
}

func TestTheBoundNeverFallsAndPrefersThePlantedRank(t *testing.T) {
	set := planted(100, constant(1))
	before := [2]float64{math.Inf(-1), math.Inf(-1)}
	for _, iterations := range []int{1, 2, 3, 4, 5, 10, 11, 40, 41, 150} {
		for i, m := range both(t, set, rank, iterations) {
			now := m.Summary.Curve.Objective()
			if !(now >= before[i]+1e-6*now) {
				t.Errorf("%s: by iteration %d the bound fell from %v to %v", m.Model, iterations, before[i], now)
			}
			before[i] = now
		}
	}
	for _, wrong := range []int{2, 8} {
		for i, m := range both(t, set, wrong, 150) {
			if got := m.Summary.Curve.Objective(); got >= before[i] {
				t.Errorf("%s: the bound is %v at rank %d, and %v at the planted one", m.Model, got, wrong, before[i])
			}
		}
	}
}

// With one component, every fold's posterior has a closed form but for its rate,
// and long rows make the prior negligible: a hidden entry's mean is its column's
// share of the seen entries' total.
func TestTheScoreIsALogLikelihood(t *testing.T) {
	set := planted(40, constant(1))
	for i := range set.Dense.Values {
		set.Dense.Values[i] += 30
	}
	for _, m := range both(t, set, 1, 0) {
		want, shares := 0.0, m.Components.Values
		for r := range set.Rows() {
			for c, count := range set.Dense.Row(r) {
				var seen, share float64
				for other, v := range set.Dense.Row(r) {
					if other%5 != c%5 {
						seen, share = seen+float64(v), share+float64(shares[other])
					}
				}
				want += logProbability(float64(count), seen/share*float64(shares[c]), m.Dispersion()) / float64(set.Rows())
			}
		}
		if got := logLikelihood(t, m, set); !(math.Abs(got-want) < 2e-3*-want) {
			t.Errorf("%s scores %v, not %v", m.Model, got, want)
		}
	}
}

func logProbability(count, mean, dispersion float64) float64 {
	if dispersion == 1 {
		return distuv.Poisson{Lambda: mean}.LogProb(count)
	}
	shape, sum := mean/(dispersion-1), 0.0
	for i := range int(count) {
		sum += math.Log((shape + float64(i)) / float64(i+1) * (1 - 1/dispersion))
	}
	return sum - shape*math.Log(dispersion)
}

func TestWeightsAreExpectedCounts(t *testing.T) {
	set := planted(200, constant(3))
	want, _ := models.CountWords(set)
	for _, m := range both(t, set, rank, 0) {
		p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := models.CountWords(&data.Set{Dense: p.Weights}); !(math.Abs(got-want) < 0.01*want) {
			t.Errorf("%s: the weights sum to %v, and the counts to %v", m.Model, got, want)
		}
	}
}

func TestOnlyCountsAreTaken(t *testing.T) {
	for _, bad := range []float32{-1, 0.5, 1e9} {
		set := &data.Set{Dense: &data.Dense{Rows: 2, Cols: 2, Values: []float32{1, 0, 0, bad}}}
		if _, err := poisson.Fit(t.Context(), backend, set, poisson.Config{}); err == nil || !strings.Contains(err.Error(), "row 2, column 2 is") {
			t.Errorf("%v gives %v", bad, err)
		}
	}
}
