package supervised

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// A trial takes one labelled row in trialShare, up to mostTried. Fewer than
// leastTried say too little to be worth the accuracy that withholding them costs.
const (
	trialShare = 8
	leastTried = 120
	mostTried  = 1000
)

// trial withholds some labels until the last quarter of a fit, and predicts them
// first. A label that has been used cannot be taken out again: it has drawn its
// document's rare words to a topic in other documents too.
type trial struct {
	rows []int
	// scores is rows × outputs, before calibration. held[0] becomes 1 once they are set.
	scores, held []float64
}

// shuffled returns the labelled rows in an order of the seed's.
func (p *problem) shuffled() []int {
	rows := slices.Clone(p.labelled)
	random.New(p.Seed, "calibration rows").Rand().Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	return rows
}

// newTrial picks the rows, and takes them out of those that are taught. Each
// distinct label keeps a row there, so that no class starts out with none.
func (p *problem) newTrial() trial {
	t, size := trial{held: []float64{0}}, min(len(p.labelled)/trialShare, mostTried)
	seen, tried := map[string]bool{}, make([]bool, len(p.truth))
	for _, r := range p.shuffled() {
		if label := p.set.Labels[r]; !seen[label] && p.Response == models.ClassResponse {
			seen[label] = true
		} else if size >= leastTried && len(t.rows) < size {
			t.rows, tried[r] = append(t.rows, r), true
		}
	}
	p.taught = slices.DeleteFunc(slices.Clone(p.labelled), func(r int) bool { return tried[r] })
	t.scores = make([]float64, len(t.rows)*p.Outputs())
	return t
}

// due reports whether the trial is to be held before a sweep.
func (t *trial) due(at train.Position) bool {
	return t.rows != nil && t.held[0] == 0 && 4*(at.Last-at.Iteration) <= at.Last
}

// hold predicts the rows from a chain's state and its weights.
func (t *trial) hold(backend kernels.Backend, p *problem, chain *topic.Chain, weights linear.Weights, sweeps int) error {
	mixtures, err := p.inferAnew(context.Background(), backend, chain, t.rows, sweeps) // A step is not interrupted.
	if err != nil {
		return err
	}
	copy(t.scores, slices.Concat(scoresOf(p.byOutput(weights, 1), mixtures)...))
	t.held[0] = 1
	return nil
}

// temperVariance is that of the normal prior on the logarithm of temper's factor.
const temperVariance = 0.25

// temper multiplies the weights, and some rows' scores, by the most probable
// factor given those rows. No row's predicted classes change.
func (m *Model) temper(scores, truth [][]float64) {
	best, least, row := 1.0, math.Inf(1), make([]float64, m.Outputs())
	for step := -60; step <= 10; step++ {
		log := float64(step) / 20
		loss := log * log / temperVariance / 2
		for r, y := range truth {
			loss -= floats.Dot(floats.ScaleTo(row, math.Exp(log), scores[r]), y)
			if m.Response == models.ClassResponse {
				loss += softmax(row)
				continue
			}
			for _, s := range row {
				loss += max(s, 0) + math.Log1p(math.Exp(-math.Abs(s)))
			}
		}
		if loss < least {
			best, least = math.Exp(log), loss
		}
	}
	floats.Scale(best, m.Weights.Values)
	for _, row := range scores {
		floats.Scale(best, row)
	}
}
