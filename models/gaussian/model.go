package gaussian

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
)

// Parameters are a mixture of Gaussians, in the input's own units.
type Parameters struct {
	// Weights sum to 1.
	Weights []float64
	// Means is clusters × columns.
	Means []float64
	// Covariances has the dimensions of its Shape. A spherical variance of
	// standardised columns is a multiple of each column's variance.
	Covariances []float64
}

// gaussians checks the parameters and returns them as the kernel takes them.
// mend is as for roots.
func (p *Parameters) gaussians(l layout, mend bool) (*kernels.Gaussians, error) {
	if len(p.Weights) != l.k || len(p.Means) != l.k*l.d || len(p.Covariances) != l.size() {
		return nil, fmt.Errorf("%d weights, %d means and %d covariances are not %d %s clusters of %d columns",
			len(p.Weights), len(p.Means), len(p.Covariances), l.k, l.shape, l.d)
	}
	factors, err := l.factors(p.Covariances, mend)
	if err := errors.Join(err, mixture.ValidateWeights(p.Weights)); err != nil {
		return nil, err
	}
	return l.gaussians(mixture.Logs(p.Weights), p.Means, factors), nil
}

// Model is a fitted mixture of Gaussians. Components holds the means too. Its
// fields are for reading.
type Model struct {
	*models.Fitted
	Parameters
	// Chain is empty unless the method was Gibbs.
	mixture.Chain
	Prior       Prior
	WeightPrior mixture.WeightPrior
	// ClusterCounts[n] is the posterior probability that n clusters hold rows.
	// Only a process has it.
	ClusterCounts []float64

	layout layout
	kernel *kernels.Gaussians
}

// Shape returns the form of the covariances.
func (m *Model) Shape() Shape { return m.layout.shape }

// open uploads set for a mixture of k clusters.
func (m *Model) open(ctx context.Context, backend kernels.Backend, set *data.Set, k int) (kernels.MixtureRun[*kernels.Gaussians], error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, err
	}
	points, err := denseRows(set)
	if err != nil {
		return nil, err
	}
	return m.layout.resized(k).open(backend, points, set.Weights)
}

// Predict gives each row's likeliest cluster, its responsibilities and, in the
// column "log_density", a score that is low for anomalies.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	run, err := m.open(ctx, backend, set, m.Size())
	if err != nil {
		return nil, err
	}
	return mixture.Predict(run, m.kernel, set.Rows(), m.Size(), opts)
}

// Score returns the mean log-likelihood of a row.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	run, err := m.open(ctx, backend, set, m.Size())
	if err != nil {
		return nil, err
	}
	return mixture.LogLikelihood(run, m.kernel, set)
}

// TrainingScores returns AIC, BIC and an estimate of the log evidence.
func (m *Model) TrainingScores(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	run, err := m.open(ctx, backend, set, m.Size())
	if err != nil {
		return nil, err
	}
	stats, err := mixture.Once(run, m.kernel, kernels.MixturePass{})
	if err != nil {
		return nil, err
	}
	q, err := m.Prior.update(m.layout.statistics(stats, m.kernel.Means))
	if err != nil {
		return nil, err
	}
	return mixture.Criteria(stats, m.layout.freeParameters(), m.WeightPrior, q.logMarginal()), nil
}

// SameCluster implements mixture.Pairer.
func (m *Model) SameCluster(ctx context.Context, backend kernels.Backend, set *data.Set) (*data.Dense, error) {
	if err := m.CheckPairs(set.Rows()); err != nil {
		return nil, err
	}
	run, err := m.open(ctx, backend, set, m.Clusters())
	if err != nil {
		return nil, err
	}
	means := m.Clusters() * m.layout.d
	return mixture.SameCluster(ctx, &m.Chain, run, set.Rows(), func(bias []float64, values []float32) *kernels.Gaussians {
		return &kernels.Gaussians{Bias: bias, Means: values[:means], Factors: values[means:]}
	})
}

// Sample draws rows first to first+n−1 of the endless sample that seed names,
// and returns them with the clusters that they came from.
func (m *Model) Sample(seed uint64, first int64, n int) (*data.Dense, []int32) {
	l, key := m.layout, random.New(seed, "mixture sample")
	roots, _ := l.roots(m.Covariances, false) // they were checked when the model was made
	factors, running := l.inverses(roots), floats.CumSum(make([]float64, l.k), m.Weights)
	rows, clusters := data.NewDense(n, l.d), make([]int32, n)
	parallel.Ranges(0, n, 1024, func(_, lo, hi int) {
		x := make([]float64, l.d)
		for i := lo; i < hi; i++ {
			r := key.At(first + int64(i)).Rand()
			k := sort.SearchFloat64s(running, r.Float64()*running[l.k-1])
			l.deviate(x, r, factors, k)
			for j, mean := range m.Means[k*l.d:][:l.d] {
				rows.Row(i)[j] = float32(mean + x[j])
			}
			clusters[i] = int32(k)
		}
	})
	return rows, clusters
}

// Tables implements models.Tabulator.
func (m *Model) Tables() []models.Table {
	l := m.layout
	spreads := models.Table{Name: "standard_deviations", Title: "Standard deviation within each cluster", Header: []string{"cluster"}, Values: data.NewDense(l.k, l.d)}
	for j := range l.d {
		spreads.Header = append(spreads.Header, m.Schema.Column(j))
	}
	for k := range l.k {
		spreads.Names = append(spreads.Names, strconv.Itoa(k))
		for j, unit := range l.units {
			spreads.Values.Row(k)[j] = float32(math.Sqrt(unit * m.Covariances[l.at(k, j)]))
		}
	}
	if m.ClusterCounts == nil {
		return []models.Table{spreads}
	}
	counts := models.Table{Name: "cluster_counts", Title: "Posterior over the number of clusters", Header: []string{"clusters", "probability"}, Values: &data.Dense{Cols: 1}}
	for n, p := range m.ClusterCounts {
		if p >= 1e-6 {
			counts.Names, counts.Values.Values = append(counts.Names, strconv.Itoa(n)), append(counts.Values.Values, float32(p))
			counts.Values.Rows++
		}
	}
	return []models.Table{counts, spreads}
}

const (
	covariancesMember = "covariances"
	detailsMember     = "gaussians"
)

// details are a model's small parts.
type details struct {
	Shape         Shape     `json:"covariance"`
	Units         []float64 `json:"variance_units"`
	Prior         Prior     `json:"prior"`
	ClusterCounts []float64 `json:"cluster_counts,omitempty"`
}

// Encode stores the weights, the covariances, the priors and a sampler's draws.
func (m *Model) Encode(f *modelfile.File) {
	mixture.EncodeWeights(f, m.Weights, m.WeightPrior)
	modelfile.Put(f, covariancesMember, m.Covariances, m.layout.dims()...)
	f.PutJSON(detailsMember, details{m.layout.shape, m.layout.units, m.Prior, m.ClusterCounts})
	m.EncodeChain(f, "")
}

// Decode is the Decode of a models.Spec.
func Decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	var d details
	if err := f.GetJSON(detailsMember, &d); err != nil {
		return nil, err
	}
	l := layout{shape: d.Shape, k: fitted.Size(), d: fitted.Schema.Width, units: d.Units}
	if err := l.shape.validate(); err != nil {
		return nil, err
	}
	if len(d.Units) != l.d || slices.Min(d.Units) <= 0 || !d.Prior.suits(l.d) {
		return nil, errors.New("its prior does not match its columns")
	}
	m := &Model{Fitted: fitted, Prior: d.Prior, ClusterCounts: d.ClusterCounts, layout: l}
	m.Means = num.Convert[float64](fitted.Components.Values)
	if m.Weights, m.WeightPrior, err = mixture.DecodeWeights(f, l.k); err != nil {
		return nil, err
	}
	if m.Covariances, err = modelfile.Get[float64](f, covariancesMember, l.dims()...); err != nil {
		return nil, err
	}
	m.kernel, err = m.gaussians(l, false)
	if err := errors.Join(err, m.DecodeChain(f, "", l.drawSize)); err != nil {
		return nil, err
	}
	return m, nil
}
