package gmm

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
)

// reference is one of scikit-learn's fits. testdata/reference.py writes them.
type reference struct {
	Data                              string
	Shape                             gaussian.Shape
	Iterations                        int
	Variance, Floor, AIC, BIC, Median float64
	LogLikelihood                     float64 `json:"log_likelihood"`
	Weights                           []float64
	MeanNorms                         []float64 `json:"mean_norms"`
	CovarianceNorms                   []float64 `json:"covariance_norms"`
}

// sklearnFloor is its default reg_covar. On digits, whose clusters have constant
// columns, the floor decides much of the likelihood.
const sklearnFloor = 1e-6

func eachReference(t *testing.T, check func(t *testing.T, set *data.Set, want reference)) {
	text, err := os.ReadFile("testdata/sklearn.json")
	must(t, err)
	var references []reference
	must(t, json.Unmarshal(text, &references))
	for _, want := range references {
		t.Run(want.Data+"/"+string(want.Shape), func(t *testing.T) {
			opts := read.Options{Want: read.WantNumbers, Label: "label"}
			if want.Data == "faithful" {
				opts.Label = ""
			}
			set, err := read.Load(t.Context(), []string{realdata.Path(t, "numeric/"+want.Data+".csv.gz")}, opts)
			must(t, err)
			check(t, set, want)
		})
	}
}

func TestEMMatchesScikitLearnFromTheSameStart(t *testing.T) {
	eachReference(t, func(t *testing.T, set *data.Set, want reference) {
		k, d := len(want.Weights), set.Cols()
		start := &gaussian.Parameters{Weights: slices.Repeat([]float64{1 / float64(k)}, k), Covariances: round(want.Shape, k, d, want.Variance)}
		for c := range k {
			for _, v := range set.Dense.Row(c * set.Rows() / k) {
				start.Means = append(start.Means, float64(v))
			}
		}
		cfg := config(k, gaussian.EM, want.Shape)
		cfg.Initial, cfg.Floor, cfg.Iterations = start, want.Floor, want.Iterations
		m := fit(t, set, cfg)
		scores, err := m.TrainingScores(t.Context(), backend, set)
		must(t, err)
		for name, pair := range map[string][2][]float64{
			"scores": {
				{m.Summary.Curve.Objective(), logLikelihood(t, m, set), models.ScoreOf(scores, "aic"), models.ScoreOf(scores, "bic")},
				{want.LogLikelihood, want.LogLikelihood, want.AIC, want.BIC},
			},
			"weights": {m.Weights, want.Weights}, "means": {norms(m.Means, k), want.MeanNorms},
			"covariances": {norms(m.Covariances, len(want.CovarianceNorms)), want.CovarianceNorms},
		} {
			if !slices.EqualFunc(pair[0], pair[1], func(a, b float64) bool { return math.Abs(a-b) <= 2e-5*math.Abs(b)+5e-6 }) {
				t.Errorf("the %s are %v, and scikit-learn's %v", name, pair[0], pair[1])
			}
		}
	})
}

// round returns covariances with the same variance in every direction.
func round(shape gaussian.Shape, k, d int, variance float64) []float64 {
	matrix := make([]float64, d*d)
	for j := range d {
		matrix[j*d+j] = variance
	}
	return map[gaussian.Shape][]float64{
		gaussian.Full: slices.Repeat(matrix, k), gaussian.Tied: matrix,
		gaussian.Diagonal: slices.Repeat(matrix[:1], k*d), gaussian.Spherical: slices.Repeat(matrix[:1], k),
	}[shape]
}

func norms(values []float64, parts int) (out []float64) {
	for part := range slices.Chunk(values, len(values)/parts) {
		out = append(out, floats.Norm(part, 2))
	}
	return out
}

func TestTheDefaultStartIsAsGoodAsScikitLearnsMedian(t *testing.T) {
	eachReference(t, func(t *testing.T, set *data.Set, want reference) {
		var got []float64
		for seed := range uint64(3) {
			cfg := config(len(want.Weights), gaussian.EM, want.Shape)
			cfg.Seed, cfg.Floor = seed, sklearnFloor
			got = append(got, logLikelihood(t, fit(t, set, cfg), set))
		}
		if slices.Sort(got); got[1] < want.Median-1e-4 {
			t.Errorf("the log-likelihoods are %v, and scikit-learn's median is %v", got, want.Median)
		}
	})
}
