package device

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// Work is the rough size of a job, of which one core does about 3·10⁹ in a
// second. It follows from the input and the settings alone, so that a resumed
// run and every rank choose the same device. The work of several jobs adds up.
type Work float64

// SmallJob is the work below which Auto keeps to the CPU. A few cores finish it in
// the second or so that the driver is expected to take to start and to compile the kernels.
const SmallJob Work = 1e10

// ErrSmallJob is the reason that Auto gives then.
var ErrSmallJob = errors.New("the job is too small to repay starting a GPU")

// Laborious is a Config or a Model whose passes over the data cost far more, or
// less, than LDA's for the same number of values and components.
type Laborious interface {
	// Effort returns about how many times as much, given the rows of the training
	// set, and the columns and stored values of the input. A Config has been resolved.
	Effort(rows, cols, values int) float64
}

const (
	// usualSize stands for a size that the fit chooses.
	usualSize = 20
	// usualPasses stands for the iterations of a run that stops by itself, and of inference on counts.
	usualPasses = 100
	// densePasses stands for a prediction on numbers, which most models make in one pass.
	densePasses = 4
)

// Fitting returns the work of fitting config to set.
func Fitting(config models.Config, set *data.Set) Work {
	config = models.Clone(config)
	if config.Resolve() != nil {
		return 1 // The fit will refuse it.
	}
	opts := config.Training()
	passes := cmp.Or(opts.Iterations, usualPasses)
	if opts.Tolerance > 0 {
		passes = min(passes, usualPasses)
	}
	size, restarts := cmp.Or(setting(config, models.SizeSetting), usualSize), max(setting(config, "restarts"), 1)
	return pass(config, set, set.Rows(), size) * Work(passes) * Work(restarts)
}

// Applying returns the work of predicting or scoring set with a model.
func Applying(model models.Model, set *data.Set, opts models.PredictOptions) Work {
	m, passes := model.Common(), usualPasses
	if set.Dense != nil {
		passes = densePasses
	}
	return pass(model, set, m.Summary.Rows, m.Size()) * Work(cmp.Or(max(opts.Iterations, 0), passes))
}

// pass returns the work of meeting every value with every component. It is never 0.
func pass(of any, set *data.Set, trainingRows, size int) Work {
	const overhead = 32 // of a value, in components
	values := 0
	switch {
	case set.Corpus != nil:
		values = len(set.Corpus.Words)
	case set.Sparse != nil:
		values = len(set.Sparse.Values)
	case set.Dense != nil:
		values = len(set.Dense.Values)
	}
	values = max(values, set.Rows(), 1)
	work := Work(values) * (Work(size) + overhead)
	if l, ok := of.(Laborious); ok {
		work *= Work(l.Effort(trainingRows, set.Cols(), values))
	}
	return work
}

// setting returns a whole-number setting, or 0 where config has none.
func setting(config models.Config, name string) int {
	for _, s := range models.Settings(config) {
		if n, err := strconv.Atoi(s.String()); s.Name == name && err == nil {
			return n
		}
	}
	return 0
}
