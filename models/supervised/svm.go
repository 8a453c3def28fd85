package supervised

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/train"
)

const (
	svmRound   = 4   // sweeps whose mean shares one SVM is fitted to
	svmPasses  = 4   // over the documents, for each SVM
	svmDamping = 0.2 // the newest SVM's part in the tilt
)

// svm is the learner that minimises ½‖η‖² + bound·Σ loss over the documents.
// For three or more classes the loss is Crammer and Singer's,
// max_j(margin·[j ≠ y] + s_j) − s_y, and otherwise each target's hinge. With its
// dual variables μ, η_j = Σ μ_dj·z̄_d, and a sweep is tilted by a = μ and b = 0.
type svm struct {
	*problem
	bound, margin float64
	weights       linear.Weights
	// duals and their running mean, tilt, are documents × targets.
	duals, tilt []float64
	// summed is documents × topics: the shares since the last SVM.
	summed []float64
}

func newSVM(p *problem, cost, margin float64) *svm {
	docs := p.corpus.Docs()
	return &svm{
		problem: p, bound: 2 * cost, margin: margin, weights: linear.NewWeights(p.Topics, p.targets),
		duals: make([]float64, docs*p.targets), tilt: make([]float64, docs*p.targets), summed: make([]float64, docs*p.Topics),
	}
}

func (s *svm) state() map[string][]float64 {
	return map[string][]float64{"weights": s.weights.Values, "duals": s.duals, "tilt": s.tilt, "summed_shares": s.summed}
}

func (s *svm) update(at train.Position, shares *linear.Shares, terms *kernels.Responses) (linear.Weights, error) {
	for _, d := range s.taught {
		topics, values := shares.Row(d)
		for i, k := range topics {
			s.summed[d*s.Topics+int(k)] += float64(values[i])
		}
	}
	if at.Iteration%svmRound == 0 || at.Iteration == at.Last {
		mean := data.NewDense(shares.Rows(), s.Topics)
		narrow(mean.Values, s.summed)
		clear(s.summed)
		shares.Set(mean)
		s.solve(shares, svmPasses, random.New(s.Seed, "svm order").At(int64(at.Iteration)))
		floats.Scale(1-svmDamping, s.tilt)
		floats.AddScaled(s.tilt, svmDamping, s.duals)
	}
	narrow(terms.Linear, s.tilt)
	terms.Weights = s.weights.ByTarget()
	return s.weights, nil
}

func narrow(to []float32, from []float64) {
	for i, v := range from {
		to[i] = float32(v)
	}
}

// solve improves the duals one document at a time, in shuffled passes (Hsieh
// and others 2008; Keerthi and others 2008).
func (s *svm) solve(x linear.Features, passes int, key random.Key) {
	clear(s.weights.Values)
	for _, d := range s.taught {
		topics, values := x.Row(d)
		s.weights.Add(s.dualsOf(d), 1, topics, values)
	}
	improve := s.improveEach
	if s.Response == models.ClassResponse && s.targets > 1 {
		improve = s.improveJointly
	}
	order, r, next := slices.Clone(s.taught), key.Rand(), make([]float64, s.targets)
	for range passes {
		r.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
		for _, d := range order {
			topics, values := x.Row(d)
			square := 0.0
			for _, v := range values {
				square += float64(v) * float64(v)
			}
			s.weights.Apply(next, topics, values)
			improve(d, next, square)
			if duals := s.dualsOf(d); !slices.Equal(duals, next) {
				floats.Sub(duals, next)
				s.weights.Add(duals, -1, topics, values)
				copy(duals, next)
			}
		}
	}
}

func (s *svm) dualsOf(d int) []float64 { return s.duals[d*s.targets:][:s.targets] }

// improveEach replaces a document's scores by its best duals under hinge
// losses. square is ‖z̄‖².
func (s *svm) improveEach(d int, scores []float64, square float64) {
	for j, dual := range s.dualsOf(d) {
		y := s.target(d, j)
		scores[j] = y * min(max(y*dual+(s.margin-y*scores[j])/square, 0), s.bound)
	}
}

// improveJointly is improveEach under Crammer and Singer's loss. The duals sum
// to 0, and their gaps below bound·[j = y] lie on a simplex.
func (s *svm) improveJointly(d int, scores []float64, square float64) {
	for j, dual := range s.dualsOf(d) {
		own := s.truth[d][j]
		scores[j] = s.bound*own - dual + (scores[j]+s.margin*(1-own))/square
	}
	project(scores, s.bound)
	for j, gap := range scores {
		scores[j] = s.bound*s.truth[d][j] - gap
	}
}

// project moves v to the nearest point with no negative value and the given sum (Michelot 1986).
func project(v []float64, total float64) {
	floats.AddConst(-floats.Max(v), v)
	cut := math.Inf(-1)
	for {
		sum, kept := 0.0, 0.0
		for _, x := range v {
			if x > cut {
				sum, kept = sum+x, kept+1
			}
		}
		next := (sum - total) / kept
		if !(next > cut) {
			break
		}
		cut = next
	}
	for j, x := range v {
		v[j] = max(x-cut, 0)
	}
}
