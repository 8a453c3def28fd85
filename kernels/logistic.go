package kernels

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/random"
)

// MaxLogit bounds each drawn η on both sides, which keeps every share inside float32's range.
const MaxLogit = 30

// LogisticBackend draws the logits of documents under a logistic-normal prior.
type LogisticBackend interface {
	// DrawLogits makes one step. Backends agree in distribution, and each gives
	// a document the same draws however the documents are divided.
	DrawLogits(s LogitStep) error
}

// LogitStep is one scan, for each document of N tokens and topic counts n, of
//
//	p(η | n) ∝ Normal(η; μ, Λ⁻¹) · Π softmax(η)[k]^n[k]
//
// It takes the topics in order. Given the rest of η, ρ = η[k] − log Σ_{j≠k} exp η[j]
// has the prior Normal(m, 1/λ), with λ = Λ[k,k], and the likelihood of n[k]
// successes in N trials at log-odds ρ. A round makes two moves that both keep
// that distribution:
//
//	ω ~ PG(N, ρ);  ρ ~ Normal((λ·m + n[k] − N/2) / (λ+ω), 1/(λ+ω))
//	ρ′ ~ Normal(m + (ρ−m)·√(h/(λ+h)), 1/(λ+h)), h = n[k]/4, accepted by the likelihood's ratio
//
// The first is the Gibbs step of Chen, Zhu, Wang, Zheng and Zhang (2013). It
// moves a rare topic by about √(2|ρ|/N), so alone it needs hundreds of rounds to
// cross the posterior; the second, a Metropolis step, needs two or three.
type LogitStep struct {
	// The factors are documents × topics, and all differ. Logits holds η, within
	// ±2·MaxLogit, and is redrawn. Mixtures receives softmax(η), which is also added
	// to Total unless that is nil.
	Counts, Logits, Mixtures, Total Factor
	Prior                           *NormalPrior
	Rounds                          int
	// Exact draws ω exactly, in a time that grows with N. Otherwise ω is the inverse
	// Gaussian that has PG's mean and variance, and tends to PG as |ρ| or N grows.
	Exact bool
	// Document d draws from Keys[d] or, where Keys is nil, from Key.At(FirstDoc + d).
	Key      random.Key
	FirstDoc int64
	Keys     []random.Key
}

// KeyOf returns the key of document d's draws.
func (s LogitStep) KeyOf(d int) random.Key {
	if s.Keys != nil {
		return s.Keys[d]
	}
	return s.Key.At(s.FirstDoc + int64(d))
}

// NormalPrior is a normal distribution as its full conditionals: given the rest,
// η[k] has the mean Intercepts[k] + Σ_j Weights[k,j]·η[j] and the precision Precisions[k].
type NormalPrior struct {
	Intercepts, Precisions []float32
	// Weights is row-major, with zeros on its diagonal.
	Weights []float32
}

// NewNormalPrior returns the conditionals of a mean and a row-major precision matrix.
func NewNormalPrior(mean, precision []float64) *NormalPrior {
	n := len(mean)
	p := &NormalPrior{Intercepts: make([]float32, n), Precisions: make([]float32, n), Weights: make([]float32, n*n)}
	for k, intercept := range mean {
		row := precision[k*n:][:n]
		for j, v := range row {
			if j != k {
				p.Weights[k*n+j] = float32(-v / row[k])
				intercept += v / row[k] * mean[j]
			}
		}
		p.Intercepts[k], p.Precisions[k] = float32(intercept), float32(row[k])
	}
	return p
}

// Validate checks a prior over that many topics.
func (p *NormalPrior) Validate(topics int) error {
	const most = 1e12
	switch {
	case p == nil || len(p.Intercepts) != topics || len(p.Precisions) != topics || len(p.Weights) != topics*topics:
		return fmt.Errorf("the normal prior is not one over %d topics", topics)
	case !within(p.Intercepts, -most, most) || !within(p.Weights, -most, most) || !within(p.Precisions, 1/most, most):
		return errors.New("the normal prior has a value that is not a number in range")
	}
	return nil
}

// LogitFactors are a step's factors as a backend's own type. Total may be the zero F.
type LogitFactors[F Factor] struct{ Counts, Logits, Mixtures, Total F }

// Factors lists Counts, Logits, Mixtures and any Total.
func (s LogitStep) Factors() []Factor {
	if s.Total == nil {
		return []Factor{s.Counts, s.Logits, s.Mixtures}
	}
	return []Factor{s.Counts, s.Logits, s.Mixtures, s.Total}
}

// Validate checks the step.
func (s LogitStep) Validate() error {
	factors := s.Factors()
	if slices.Contains(factors, nil) {
		return errors.New("a logit step lacks a factor")
	}
	docs, topics := s.Logits.Shape()
	for i, f := range factors {
		if rows, cols := f.Shape(); rows != docs || cols != topics || slices.Contains(factors[:i], f) {
			return errors.New("a logit step needs separate factors of one shape")
		}
	}
	if s.Rounds < 1 || s.Rounds > math.MaxInt32 {
		return fmt.Errorf("a logit step cannot make %d rounds", s.Rounds)
	}
	if s.Keys != nil && len(s.Keys) != docs {
		return fmt.Errorf("there are %d keys for %d documents", len(s.Keys), docs)
	}
	return s.Prior.Validate(topics)
}

// OwnLogits checks a step, and returns its factors.
func OwnLogits[F Factor](s LogitStep) (f LogitFactors[F], err error) {
	err = s.Validate()
	own := []*F{&f.Counts, &f.Logits, &f.Mixtures, &f.Total}
	for i, given := range s.Factors() {
		if err == nil {
			*own[i], _, err = Own[F](given, given)
		}
	}
	return f, err
}
