package supervised

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

const (
	calibrationRows = 4000 // the most that are inferred anew
	maxFolds        = 10   // so that a fold is at most a tenth of the documents
)

// inferAnew returns some rows' mixtures, inferred as those of new documents are:
// each fold under the last sweep's counts less its own. The fit has run so many sweeps.
func (p *problem) inferAnew(ctx context.Context, backend kernels.Backend, chain *topic.Chain, rows []int, sweeps int) (*data.Dense, error) {
	all, countsErr := chain.Run.Counts()
	defer all.Release()
	z, err := chain.Run.Assignments()
	if err := errors.Join(countsErr, err); err != nil {
		return nil, err
	}
	folds, mixtures := (maxFolds*len(rows)-1)/p.corpus.Docs()+1, &data.Dense{Rows: len(rows), Cols: p.Topics}
	for fold := range slices.Chunk(rows, (len(rows)-1)/folds+1) {
		others := &topic.Topics{InferenceSpec: kernels.InferenceSpec{Counts: without(all, p.corpus, z, fold), Samples: 1, Priors: chain.Fitted.Priors}}
		inferred, err := others.Infer(ctx, backend, (&data.Set{Corpus: p.corpus}).Pick(fold).Corpus, min(sweeps/2+1, topic.DefaultSweeps), nil)
		if err := errors.Join(err, others.Release()); err != nil {
			return nil, err
		}
		mixtures.Values = append(mixtures.Values, inferred.Values...)
	}
	return mixtures, nil
}

// without returns the counts of the assignments z, less those of some documents.
func without(all *kernels.TopicCounts, corpus *data.Corpus, z []uint16, docs []int) *kernels.TopicCounts {
	left := slices.Clone(all.Count)
	for _, d := range docs {
		for i, w := range corpus.Doc(d) {
			topics, _ := all.Row(int(w))
			at, _ := slices.BinarySearch(topics, z[corpus.Offsets[d]+int64(i)])
			left[all.Offsets[w]+int64(at)]--
		}
	}
	out := &kernels.TopicCounts{Topics: all.Topics, Offsets: make([]int64, len(all.Offsets)), Count: left[:0]}
	for w := range all.Words() {
		for i := all.Offsets[w]; i < all.Offsets[w+1]; i++ {
			if left[i] > 0 {
				out.Topic, out.Count = append(out.Topic, all.Topic[i]), append(out.Count, left[i])
			}
		}
		out.Offsets[w+1] = int64(len(out.Topic))
	}
	return out
}

// calibrate stretches and shifts each output's weights, so that they best
// predict some rows. A mixture sums to 1, so a shift is a part of every weight.
// The rows of scores and of others change with the weights.
func (m *Model) calibrate(scores, truth, others [][]float64) {
	scales, shifts := make([]float64, m.Outputs()), make([]float64, m.Outputs())
	switch m.Response {
	case models.RealResponse:
		scales[0], shifts[0] = fitLine(column(scores, 0), column(truth, 0))
	case models.ClassResponse:
		var scale float64
		scale, shifts = fitSoftmax(scores, truth)
		floats.AddConst(scale, scales)
	default:
		pairs, outcomes := make([][]float64, len(truth)), make([][]float64, len(truth))
		for j := range scales {
			for r, row := range truth {
				pairs[r], outcomes[r] = append(pairs[r][:0], 0, scores[r][j]), append(outcomes[r][:0], 1-row[j], row[j])
			}
			scale, pair := fitSoftmax(pairs, outcomes)
			scales[j], shifts[j] = scale, pair[1]-pair[0]
		}
	}
	for _, row := range slices.Concat(slices.Collect(slices.Chunk(m.Weights.Values, m.Outputs())), scores, others) {
		floats.Mul(row, scales)
		floats.Add(row, shifts)
	}
}

func column(rows [][]float64, j int) []float64 {
	values := make([]float64, len(rows))
	for r, row := range rows {
		values[r] = row[j]
	}
	return values
}

// fitLine regresses y on x. A slope of 1 counts as one more row, and no slope is negative.
func fitLine(x, y []float64) (slope, shift float64) {
	xMean, xVariance := stat.PopMeanVariance(x, nil)
	yMean, yVariance := stat.PopMeanVariance(y, nil)
	if n := float64(len(x)); yVariance > 0 {
		slope = max(((n-1)*stat.Covariance(x, y, nil)+yVariance)/(n*xVariance+yVariance), 0)
	}
	return slope, yMean - slope*xMean
}

// calibrationVariance is that of the normal priors on the shifts and on the
// scale's logarithm, for standardised scores. They keep both finite on rows
// that are all classified rightly.
const calibrationVariance = 4

// fitSoftmax returns the most probable scale and shifts under which the
// classes have the probabilities softmax(scale·scores + shifts).
func fitSoftmax(scores, truth [][]float64) (scale float64, shifts []float64) {
	classes, rows := len(truth[0]), float64(len(truth))
	means, variance := make([]float64, classes), 0.0
	for j := range means {
		mean, v := stat.PopMeanVariance(column(scores, j), nil)
		means[j], variance = mean, variance+v/float64(classes)
	}
	// Scores that differ only by rounding are not stretched into evidence.
	spread := max(math.Sqrt(variance), 1e-4*floats.Norm(means, math.Inf(1)), 1e-12)
	centred, p := make([]float64, classes), make([]float64, classes)
	// x holds the shifts, and then the logarithm of the scale.
	at, gradient, loss := make([]float64, classes+1), make([]float64, classes+1), math.NaN()
	evaluate := func(x []float64) float64 {
		if slices.Equal(x, at) && !math.IsNaN(loss) {
			return loss
		}
		copy(at, x)
		floats.ScaleTo(gradient, 1.0/calibrationVariance, x)
		loss = floats.Dot(x, gradient) / 2
		for r, y := range truth {
			floats.Scale(math.Exp(min(x[classes], 30))/spread, floats.SubTo(centred, scores[r], means))
			loss -= floats.Dot(floats.AddTo(p, centred, x[:classes]), y)
			loss += softmax(p)
			floats.Sub(p, y)
			floats.Add(gradient[:classes], p)
			gradient[classes] += floats.Dot(p, centred)
		}
		floats.Scale(1/rows, gradient)
		loss /= rows
		return loss
	}
	problem := optimize.Problem{Func: evaluate, Grad: func(out, x []float64) { evaluate(x); copy(out, gradient) }}
	// An error says that rounding ended the search, whose best point still stands.
	result, _ := optimize.Minimize(problem, make([]float64, classes+1), &optimize.Settings{GradientThreshold: 1e-5, MajorIterations: 100}, &optimize.LBFGS{})
	scale, shifts = math.Exp(result.X[classes])/spread, result.X[:classes]
	floats.AddScaled(shifts, -scale, means)
	return scale, shifts
}

// softmax turns scores into probabilities, and returns the logarithm of their exponentials' sum.
func softmax(scores []float64) float64 {
	top := floats.Max(scores)
	for j, s := range scores {
		scores[j] = math.Exp(s - top)
	}
	sum := floats.Sum(scores)
	floats.Scale(1/sum, scores)
	return top + math.Log(sum)
}
