package kernels

import (
	"errors"
	"fmt"
	"math"
)

// The limits of non-negative factorisation.
const (
	// MaxNMFRank is the most components.
	MaxNMFRank = 1024
	// MinMean is the least that a fitted value or a denominator counts as.
	MinMean = 1e-25
	// MinFactor is as far as an update shrinks a value that the data supports. It
	// can grow again from there, and its products are never subnormal.
	MinFactor = 1e-15
	// MinShape is the least prior of a geometric rule. Below it exp ψ underflows.
	MinShape = 0.05
)

// NMFRun is the passes of non-negative factorisation over a matrix. Neither the
// fitted values nor their ratios to the matrix are ever stored whole.
type NMFRun interface {
	// Update applies a rule to each row of p.Own, the given number of times. A
	// row's result depends on that row and on p.Other alone.
	Update(p NMFPass, rule Multiplicative, repeats int) (UpdateSums, error)
	// Sums is the first half of an Update, which is additive over the rows of
	// p.Other. It sets s to the sums S and, if p is Observed, d to the sums D.
	Sums(p NMFPass, s, d Factor) error
	// Loss returns the sum of the divergence over the stored entries.
	Loss(p NMFPass) (float64, error)
}

// NMFBackend is the steps of non-negative factorisation that need no matrix.
type NMFBackend interface {
	// Rescale applies a rule to own, given the sums S and D.
	Rescale(own, s, d Factor, rule Multiplicative) (UpdateSums, error)
	// Descend lowers each row's ½·a·G·a − a·t + L1·Σa + ½·L2·a·a by coordinate
	// descent over a ≥ 0, and returns Σ a·G·a − 2·a·t over the new rows.
	Descend(d Descent) (float64, error)
	// Extrapolate sets out to max(0, to + step·(to − from)). out may be from.
	Extrapolate(out, from, to Factor, step float32) error
}

// Divergence says how a stored value x is compared with its fitted value μ.
type Divergence int

// The divergences, with their weights in the sums of a Multiplicative rule.
const (
	// KL is x·ln(x/μ) − x + μ. s = x/μ and d = 1.
	KL Divergence = iota
	// Frobenius is ½(x − μ)². s = x and d = μ.
	Frobenius
	// Tables is ln Γ(μ) − ln Γ(x + μ), the part of a negative binomial's negative
	// log-likelihood that joins a count to its shape μ. s = ψ(x + μ) − ψ(μ) and d = 0.
	Tables
)

// NMFPass is a pass over a matrix of values that are not negative. The fitted
// value of an entry is μ = a·b, where a is a row of Own and b a row of Other.
type NMFPass struct {
	// Side is the one that Own spans.
	Side       Side
	Own, Other Factor
	Divergence Divergence
	// Observed says that only the stored entries count. Otherwise the rest are
	// zeros, and the pass leaves out the part of the divergence that x does not
	// change (μ, or ½μ²), which follows from the factors' totals or Gram matrices.
	Observed bool
}

// Multiplicative is the update of a row a. With sums over the row's stored entries,
//
//	S = Σ s·b      D = Σ d·b, or 0 unless the pass is Observed
//	n[k] = Prior + a[k]·S[k]
//	r[k] = Rate[k] + D[k]
//	mean[k] = min( n[k] / (r[k] + L2·a[k]), a[k] + 2·r[k]/L2 )
//
// a[k] becomes the mean, but no less than min(S[k], MinFactor). Without the second
// bound, a step under a strong L2 could overshoot and raise the KL objective.
type Multiplicative struct {
	Prior, L2 float32
	// Rate has a value for each component, or is nil for zeros.
	Rate []float32
	// Geometric puts exp ψ(n) in the place of n, so that a[k] is exp E[ln θ] where
	// θ has a gamma distribution of that shape and mean.
	Geometric bool
	// Measure asks a geometric rule for UpdateSums.Shapes.
	Measure bool
}

// UpdateSums are sums over the rows, from the last repeat of an update.
type UpdateSums struct {
	// Means has one for each component.
	Means []float64
	// Shapes is Σ ln Γ(n) − ln Γ(Prior) − (n − Prior)·ψ(n), a part of the variational bound.
	Shapes float64
}

// Descent is hierarchical alternating least squares on one factor.
type Descent struct {
	// The rows start from Start, and end in Out, which may be the same factor.
	// Targets holds t.
	Out, Start, Targets Factor
	// Gram is G, components × components.
	Gram   []float32
	L1, L2 float32
	// Sweeps is the number of visits to each component, in order.
	Sweeps int
}

// Steps returns two values for each component: one over its curvature, and 1
// where the objective does not depend on it, so that it stays as it is.
func (d Descent) Steps() []float32 {
	_, rank := d.Out.Shape()
	steps := make([]float32, 2*rank)
	for k := range rank {
		if curvature := d.Gram[k*rank+k] + d.L2; curvature > MinMean {
			steps[2*k] = 1 / curvature
		} else if d.L1 == 0 {
			steps[2*k+1] = 1
		}
	}
	return steps
}

// Validate checks the arguments of Descend.
func (d Descent) Validate() error {
	if _, rank := d.Out.Shape(); len(d.Gram) != rank*rank || d.Sweeps < 1 || d.Out == d.Targets {
		return fmt.Errorf("a descent on %d components needs a square Gram matrix, a sweep, and targets apart from its result", rank)
	}
	return errors.Join(ValidateAlike(d.Out, d.Start, d.Targets), validateRates(d.L1, d.L2))
}

// ValidateAlike checks that factors have one shape, with at most MaxNMFRank columns.
func ValidateAlike(first Factor, others ...Factor) error {
	rows, rank := first.Shape()
	if rank > MaxNMFRank {
		return fmt.Errorf("a non-negative factor has at most %d columns, not %d", MaxNMFRank, rank)
	}
	for _, f := range others {
		if r, c := f.Shape(); r != rows || c != rank {
			return fmt.Errorf("a %d×%d factor does not match a %d×%d one", r, c, rows, rank)
		}
	}
	return nil
}

func validateRates(values ...float32) error {
	for _, v := range values {
		if !(v >= 0 && v <= math.MaxFloat32) {
			return fmt.Errorf("a prior, rate or penalty is %v: it must be finite and not negative", v)
		}
	}
	return nil
}

// Validate checks a rule for the factor own, and that the others are like it.
func (r Multiplicative) Validate(own Factor, others ...Factor) error {
	if _, rank := own.Shape(); r.Rate != nil && len(r.Rate) != rank {
		return fmt.Errorf("there are %d rates for %d components", len(r.Rate), rank)
	}
	if r.Geometric && r.Prior < MinShape || r.Measure && !r.Geometric {
		return fmt.Errorf("a geometric rule needs a prior of at least %g, and no other rule can be measured", MinShape)
	}
	return errors.Join(ValidateAlike(own, others...), validateRates(r.Prior, r.L2), validateRates(r.Rate...))
}

// Validate checks the arguments of Loss.
func (p NMFPass) Validate(m Matrix) error {
	if p.Divergence < KL || p.Divergence > Tables {
		return fmt.Errorf("there is no divergence %d", p.Divergence)
	}
	return errors.Join(m.ValidateFactors(p.Side, p.Own, p.Other), ValidateAlike(p.Own))
}

// ValidateUpdate checks the arguments of Update.
func (p NMFPass) ValidateUpdate(m Matrix, rule Multiplicative, repeats int) error {
	switch {
	case repeats < 1:
		return fmt.Errorf("an update cannot be made %d times", repeats)
	case p.Divergence == Frobenius && !p.Observed:
		return errors.New("a Frobenius update of a whole matrix is made of products and Rescale")
	case p.Divergence == Tables && p.Observed:
		return errors.New("the negative binomial's update takes no missing entries")
	case m.Dense != nil && (p.Divergence != KL || p.Observed):
		return errors.New("only the KL update takes a dense matrix")
	}
	return errors.Join(p.Validate(m), rule.Validate(p.Own))
}

// ValidateSums checks the arguments of Sums.
func (p NMFPass) ValidateSums(m Matrix, s, d Factor) error {
	if s == d || s == p.Own || s == p.Other || d == p.Own || d == p.Other {
		return errOverwrite
	}
	return errors.Join(p.ValidateUpdate(m, Multiplicative{}, 1), ValidateAlike(p.Own, s, d))
}

// OwnAll is Own for any number of factors.
func OwnAll[F Factor](factors ...Factor) (own []F, err error) {
	own = make([]F, len(factors))
	for i := 0; i < len(own) && err == nil; i++ {
		own[i], _, err = Own[F](factors[i], factors[i])
	}
	return own, err
}
