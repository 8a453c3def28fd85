package mixture_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/dpmm"
	"github.com/gpufit/gpufit/models/gaussian"
	"github.com/gpufit/gpufit/models/gmm"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/multinomial"
	"github.com/gpufit/gpufit/models/train"
)

// These tests hold the models against the posterior over every assignment of five rows.
const rows, clusters = 5, 3

var (
	backend = cpu.New(1)
	shapes  = []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical}
	points  = &data.Set{Dense: &data.Dense{Rows: rows, Cols: 2, Values: []float32{0, 10, 0.6, 12, 1.5, 11, 3, 16, 3.4, 13}}}
	docs    = &data.Set{Corpus: data.NewCorpus(4, []uint32{0, 0, 1}, []uint32{0, 1, 1, 2}, []uint32{2, 3, 3}, []uint32{3}, nil)}
	long    = mixture.Settings{Options: train.Options{Iterations: 30000}, Draws: 5000}
)

var must = assert.NoError

// exact is an enumerated posterior.
type exact struct {
	logEvidence      float64
	together, counts []float64
}

func enumerate(k int, prior mixture.WeightPrior, logLikelihood func(z []int) float64) exact {
	e, total := exact{together: make([]float64, rows*rows), counts: make([]float64, k+1)}, 0.0
	for code := range int(math.Pow(float64(k), rows)) {
		z := make([]int, rows)
		for i := range z {
			z[i], code = code%k, code/k
		}
		p := urn(k, prior, z) * math.Exp(logLikelihood(z))
		total += p
		e.counts[len(slices.Compact(slices.Sorted(slices.Values(z))))] += p
		for pair := range e.together {
			if z[pair/rows] == z[pair%rows] {
				e.together[pair] += p
			}
		}
	}
	floats.Scale(1/total, e.together)
	floats.Scale(1/total, e.counts)
	e.logEvidence = math.Log(total)
	return e
}

// urn returns the prior probability of z, one row at a time.
func urn(k int, prior mixture.WeightPrior, z []int) float64 {
	p, sizes := 1.0, make([]float64, k)
	for i, cluster := range z {
		if !prior.Process {
			p *= (sizes[cluster] + prior.Alpha) / (float64(i) + float64(k)*prior.Alpha)
		}
		for c := 0; prior.Process && c <= min(cluster, k-2); c++ {
			stop, pass := 1-prior.Discount+sizes[c], prior.Alpha+float64(c+1)*prior.Discount+floats.Sum(sizes[c+1:])
			p *= map[bool]float64{true: stop, false: pass}[c == cluster] / (stop + pass)
		}
		sizes[cluster]++
	}
	return p
}

// matrixT is the log density of rows x, less the prior's mean, that share one
// covariance, where those of one group share a mean too.
func matrixT(x [][]float64, groups []int, variances []float64, prior gaussian.Prior) float64 {
	n, p := len(x), len(variances)
	if n == 0 {
		return 0
	}
	freedom, among := float64(p+2)+prior.ExtraFreedom, mat.NewDense(n, n, nil)
	for i := range n * n {
		if groups[i/n] == groups[i%n] {
			among.Set(i/n, i%n, 1/prior.Strength+map[bool]float64{true: 1}[i/n == i%n])
		}
	}
	values, scale := mat.NewDense(n, p, slices.Concat(x...)), mat.NewDiagDense(p, floats.ScaleTo(make([]float64, p), freedom/2, variances))
	var solved, updated mat.Dense
	if err := solved.Solve(among, values); err != nil {
		panic(err)
	}
	updated.Mul(values.T(), &solved)
	updated.Add(&updated, scale)
	after := freedom + float64(n)
	return mathext.MvLgamma(after/2, p) - mathext.MvLgamma(freedom/2, p) - float64(n*p)/2*math.Log(math.Pi) -
		float64(p)/2*math.Log(mat.Det(among)) + freedom/2*math.Log(mat.Det(scale)) - after/2*math.Log(mat.Det(&updated))
}

func gaussianLikelihood(set *data.Set, m *gaussian.Model) func(z []int) float64 {
	v := m.Prior.Variances
	return func(z []int) (sum float64) {
		// Rows, or single values, are gathered by the covariance that they share.
		x, groups := map[[2]int][][]float64{}, map[[2]int][]int{}
		add := func(key [2]int, group int, values ...float64) {
			x[key], groups[key] = append(x[key], values), append(groups[key], group)
		}
		for i, k := range z {
			a, b := float64(set.Dense.Row(i)[0])-m.Prior.Mean[0], float64(set.Dense.Row(i)[1])-m.Prior.Mean[1]
			switch m.Shape() {
			case gaussian.Full:
				add([2]int{k}, k, a, b)
			case gaussian.Tied:
				add([2]int{}, k, a, b)
			case gaussian.Diagonal:
				add([2]int{k, 0}, 0, a)
				add([2]int{k, 1}, 0, b)
			case gaussian.Spherical:
				add([2]int{k}, 0, a)
				add([2]int{k}, 1, b)
			}
		}
		for key := range x {
			variances := map[gaussian.Shape][]float64{gaussian.Full: v, gaussian.Tied: v, gaussian.Diagonal: {v[key[1]]}, gaussian.Spherical: {(v[0] + v[1]) / 2}}
			sum += matrixT(x[key], groups[key], variances[m.Shape()], m.Prior)
		}
		return sum
	}
}

// wordLikelihood draws the words one at a time from each cluster's urn.
func wordLikelihood(set *data.Set, beta float64) func(z []int) float64 {
	return func(z []int) (sum float64) {
		counts := data.NewDense(clusters, set.Cols())
		var totals [clusters]float64
		for d, k := range z {
			for _, w := range set.Corpus.Doc(d) {
				sum += math.Log((float64(counts.Row(k)[w]) + beta) / (totals[k] + beta*float64(set.Cols())))
				counts.Row(k)[w]++
				totals[k]++
			}
		}
		return sum
	}
}

func checkChain(t *testing.T, m mixture.Pairer, chain mixture.Chain, set *data.Set, want exact) {
	t.Helper()
	const tolerance = 0.025
	together, err := m.SameCluster(t.Context(), backend, set)
	must(t, err)
	for pair, p := range want.together {
		if got := float64(together.Values[pair]); !(math.Abs(got-p) < tolerance) {
			t.Errorf("rows %d and %d share a cluster with probability %.3f, not %.3f", pair/rows, pair%rows, got, p)
		}
	}
	if got := floats.ScaleTo(make([]float64, len(chain.Counts)), 1/floats.Sum(chain.Counts), chain.Counts); !floats.EqualApprox(got, want.counts, tolerance) {
		t.Errorf("the number of clusters has the posterior %.3f, not %.3f", got, want.counts)
	}
}

func TestGaussianSamplerMatchesTheEnumeratedPosterior(t *testing.T) {
	for _, shape := range shapes {
		t.Run(string(shape), func(t *testing.T) {
			m, err := gmm.Fit(t.Context(), backend, points, gmm.Config{
				Clusters: clusters, Method: gaussian.Gibbs, Alpha: 0.7, Settings: gaussian.Settings{Covariance: shape, Settings: long},
			})
			must(t, err)
			checkChain(t, m, m.Chain, points, enumerate(clusters, m.WeightPrior, gaussianLikelihood(points, m)))
		})
	}
}

func TestProcessSamplerMatchesTheEnumeratedPosterior(t *testing.T) {
	for _, discount := range []float64{0, 0.4} {
		t.Run(fmt.Sprint("discount ", discount), func(t *testing.T) {
			m, err := dpmm.Fit(t.Context(), backend, points, dpmm.Config{Cap: 4, Alpha: 0.8, Discount: discount, Settings: gaussian.Settings{Settings: long}})
			must(t, err)
			want := enumerate(4, m.WeightPrior, gaussianLikelihood(points, m))
			checkChain(t, m, m.Chain, points, want)
			if !floats.EqualApprox(m.ClusterCounts, want.counts, 0.025) {
				t.Errorf("the model reports the posterior %.3f, not %.3f", m.ClusterCounts, want.counts)
			}
		})
	}
}

func TestMultinomialSamplerMatchesTheEnumeratedPosterior(t *testing.T) {
	m, err := multinomial.Fit(t.Context(), backend, docs, multinomial.Config{Clusters: clusters, Method: multinomial.Gibbs, Alpha: 0.7, Beta: 0.4, Settings: long})
	must(t, err)
	checkChain(t, m, m.Chain, docs, enumerate(clusters, m.WeightPrior, wordLikelihood(docs, m.Beta)))
}

// Where one partition has nearly all the posterior, the estimate is nearly exact.
func TestEvidenceMatchesTheEnumeratedOneForClearClusters(t *testing.T) {
	check := func(name string, m models.TrainingScorer, set *data.Set, want exact) {
		scores, err := m.TrainingScores(t.Context(), backend, set)
		must(t, err)
		if got := models.ScoreOf(scores, "log_evidence"); !(got <= want.logEvidence+1e-4 && got > want.logEvidence-0.02) {
			t.Errorf("%s: the log evidence is %.4f, not %.4f", name, got, want.logEvidence)
		}
	}
	apart := &data.Set{Dense: &data.Dense{Rows: rows, Cols: 2, Values: []float32{0, 0, 0.5, 1, 1, 0.3, 100, 50, 101, 50.6}}}
	for _, shape := range shapes {
		m, err := gmm.Fit(t.Context(), backend, apart, gmm.Config{Clusters: 2, Settings: gaussian.Settings{Covariance: shape, PriorScale: 1e-4}})
		must(t, err)
		check(string(shape), m, apart, enumerate(2, m.WeightPrior, gaussianLikelihood(apart, m)))
	}
	a, b := slices.Repeat([]uint32{0, 1}, 9), slices.Repeat([]uint32{2, 3, 3}, 7)
	texts := &data.Set{Corpus: data.NewCorpus(4, a, b, a, b, a)}
	m, err := multinomial.Fit(t.Context(), backend, texts, multinomial.Config{Clusters: 2})
	must(t, err)
	check("multinomial", m, texts, enumerate(2, m.WeightPrior, wordLikelihood(texts, m.Beta)))
}

func TestTheVariationalBoundIsBelowTheEvidenceAndExactForOneCluster(t *testing.T) {
	for _, shape := range shapes {
		for k, slack := range map[int]float64{1: 1e-4, clusters: 3} {
			m, err := dpmm.Fit(t.Context(), backend, points, dpmm.Config{Cap: k, Method: gaussian.Variational, Settings: gaussian.Settings{Covariance: shape}})
			must(t, err)
			want := enumerate(k, m.WeightPrior, gaussianLikelihood(points, m)).logEvidence
			if got := rows * m.Summary.Curve.Objective(); !(got <= want+1e-4 && got > want-slack) {
				t.Errorf("%s, %d clusters: the bound is %.4f, and the log evidence %.4f", shape, k, got, want)
			}
		}
	}
}
