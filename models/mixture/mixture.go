// Package mixture holds what mixtures of any family share: their common
// settings, the priors on their weights, a sampler's record, prediction and the
// scores that compare sizes.
package mixture

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Settings are those of every mixture. The defaults of the iterations, the
// tolerance and the restarts depend on the data, so ResolveFor fills them in.
type Settings struct {
	train.Options

	Restarts int `json:"restarts" flag:"restarts" help:"independent starts, of which the best is kept (default 4 up to 5000 rows, else 1; 1 for gibbs)"`
	Draws    int `json:"draws" flag:"draws" help:"gibbs: posterior draws saved for the pairs command (default 100, or as many as fit in 16 MB)"`
}

const (
	// Up to smallRows rows an iteration is so cheap that the defaults try harder.
	smallRows = 5000
	maxDraws  = 1 << 20
	// The most values in the saved draws, by default and on request.
	defaultDrawValues, maxDrawValues = 4 << 20, 1 << 29
)

// Validate checks the settings.
func (s *Settings) Validate() error {
	if s.Restarts < 0 {
		return fmt.Errorf("the number of restarts must be positive, not %d", s.Restarts)
	}
	if s.Draws < 0 || s.Draws > maxDraws {
		return fmt.Errorf("the number of draws must be from 1 to %d, not %d", maxDraws, s.Draws)
	}
	return s.Resolve(0, 0)
}

// ResolveFor checks that set can be split into that many clusters, and fills
// in the defaults. drawValues is the size of one posterior draw, or 0 for a
// method that does not sample.
func (s *Settings) ResolveFor(set *data.Set, clusters, drawValues int) error {
	if clusters > set.Rows() {
		return fmt.Errorf("there are more clusters (%d) than rows (%d)", clusters, set.Rows())
	}
	if drawValues == 0 {
		restarts, tolerance := 1, 5e-4
		if set.Rows() <= smallRows {
			restarts, tolerance = 4, 1e-5
		}
		s.Restarts = cmp.Or(s.Restarts, restarts)
		return s.Resolve(500, tolerance)
	}
	if set.Weights != nil {
		return errors.New("a Gibbs sampler does not take row weights: repeat the rows, or choose another method")
	}
	s.Restarts, s.Draws = cmp.Or(s.Restarts, 1), cmp.Or(s.Draws, min(max(defaultDrawValues/drawValues, 2), 100))
	if s.Draws*drawValues > maxDrawValues {
		return fmt.Errorf("%d draws of %d values each are too many to save; the limit is %d values", s.Draws, drawValues, maxDrawValues)
	}
	return s.Resolve(400, 0)
}

// Job describes a fit to the training loop. The objective is a mean logarithm,
// so the trainer itself compares its change with the tolerance. A sampler goes
// on for as long again once it has converged.
func (s *Settings) Job(model string, config any, set *data.Set, objective string, sampler bool) train.Job {
	job := train.Job{
		Model: model, Config: config, Options: &s.Options, Data: set, Restarts: s.Restarts,
		Objective: objective, Items: int64(set.Rows()), Unit: "rows", StepConverges: true,
	}
	if sampler {
		job.Tail = func(iteration int) int { return iteration }
	}
	return job
}

// Once makes one pass and closes the run.
func Once[P any](run kernels.MixtureRun[P], parameters P, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	stats, err := run.Pass(parameters, pass)
	return stats, errors.Join(err, run.Close())
}

// Predict gives the likeliest cluster, the responsibilities and the column
// "log_density" for each of a run's rows, and closes the run.
func Predict[P any](run kernels.MixtureRun[P], parameters P, rows, clusters int, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, errors.Join(models.ErrNoTokenTopics, run.Close())
	}
	p := &models.Prediction{
		Best: make([]int32, rows), Weights: data.NewDense(rows, clusters),
		Columns: []models.Column{{Name: "log_density", Values: make([]float64, rows)}},
	}
	pass := kernels.MixturePass{RowsOnly: true, Labels: p.Best, LogDensities: p.Columns[0].Values, Responsibilities: p.Weights.Values}
	if _, err := Once(run, parameters, pass); err != nil {
		return nil, err
	}
	return p, nil
}

// Assign labels the training rows under the fitted parameters. A row's
// distance is minus its log density. The caller releases the assignment.
func Assign[P any](run kernels.MixtureRun[P], parameters P, rows, clusters int) (a models.Assignment, err error) {
	densities, err := memory.Bulk[float64](int64(rows))
	if err != nil {
		return a, err
	}
	defer memory.Release(densities)
	a.Clusters = clusters
	if a.Labels, a.Distances, err = models.NewLabels(rows); err != nil {
		return a, err
	}
	_, err = run.Pass(parameters, kernels.MixturePass{RowsOnly: true, Labels: a.Labels, LogDensities: densities})
	for r, d := range densities {
		a.Distances[r] = float32(-d)
	}
	return a, err
}

// TotalWeight returns the number of rows, each counted by its weight.
func TotalWeight(set *data.Set) float64 {
	if set.Weights == nil {
		return float64(set.Rows())
	}
	total := 0.0
	for _, w := range set.Weights {
		total += float64(w)
	}
	return total
}

// ErrNoRows is the error for an input with nothing to fit or to score.
var ErrNoRows = errors.New("the input has no rows, or every row has a weight of 0")

// LogLikelihood returns the score "log_likelihood", the mean over the rows of
// set, and closes their run.
func LogLikelihood[P any](run kernels.MixtureRun[P], parameters P, set *data.Set) ([]models.Score, error) {
	stats, err := Once(run, parameters, kernels.MixturePass{RowsOnly: true})
	if err != nil {
		return nil, err
	}
	total := TotalWeight(set)
	if total == 0 {
		return nil, ErrNoRows
	}
	return []models.Score{{Name: "log_likelihood", Value: stats.LogLikelihood / total}}, nil
}

// Criteria returns AIC, BIC and an estimate of the log evidence, from a soft
// pass over the training rows under a model with the given number of free
// parameters. logMarginal is the log probability of the rows given that pass's
// assignments, with the clusters' parameters integrated out.
//
// The estimate is Cheeseman and Stutz's (1996). It is a lower bound on the
// evidence of one numbering of the clusters, to which the other numberings are added.
func Criteria(stats *kernels.MixtureStats, parameters int, prior WeightPrior, logMarginal float64) []models.Score {
	deviance, evidence := -2*stats.LogLikelihood, logMarginal+stats.Entropy
	if prior.Process {
		evidence += prior.LogMarginal(append(stats.Sizes[:len(stats.Sizes):len(stats.Sizes)], 0))
	} else {
		k := len(stats.Sizes)
		evidence += prior.LogMarginal(stats.Sizes) + num.Lgamma(float64(k+1)) - num.Lgamma(float64(k-Used(stats.Sizes)+1))
	}
	return []models.Score{
		{Name: "aic", Value: deviance + 2*float64(parameters), Minimize: true},
		{Name: "bic", Value: deviance + float64(parameters)*math.Log(floats.Sum(stats.Sizes)), Minimize: true},
		{Name: "log_evidence", Value: evidence},
	}
}

// Used counts the clusters that hold half a row or more.
func Used(sizes []float64) int { return floats.Count(func(n float64) bool { return n >= 0.5 }, sizes) }

// CheckRoom returns an error if a fit of clusters with so many parameters each would not fit in memory.
func CheckRoom(clusters, cols int, parameters int64) error {
	const bytesEach = 24 // in the statistics of two passes, the parameters and a backend's copy of those
	bytes := min(bytesEach*float64(clusters)*float64(parameters), 1<<62)
	if err := memory.Check(fmt.Sprintf("%d clusters of %d columns", clusters, cols), int64(bytes)); err != nil {
		return fmt.Errorf("%w; use fewer clusters, fewer columns or a simpler model", err)
	}
	return nil
}
