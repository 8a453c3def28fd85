package pmf

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// vague is the shape and the rate of the gamma prior on each precision.
	vague = 1e-3
	// firstShape starts the shape of the prior on noise scales, which is then learned.
	firstShape = 2
	// maxSharedPrecision keeps the idle factors of too large a rank from shrinking the useful ones away.
	maxSharedPrecision = 10
)

// fitPrecision returns the best precision, up to a limit, for n Gaussian values with that expected
// sum of squares, and its part of the bound.
func fitPrecision(n, squares, limit float64) (precision, bound float64) {
	precision = min((vague+n/2)/(vague+squares/2), limit)
	return precision, (vague+n/2)*math.Log(precision) - (vague+squares/2)*precision
}

// stepVariational updates each side, its prior and its scales, and then the noise. It returns the evidence bound.
func (t *trainer) stepVariational() (bound float64, err error) {
	for which := range t.sides {
		s, other := &t.sides[which], &t.sides[1-which]
		precisions, means, _, err := t.fitPrior(s)
		if err != nil {
			return 0, err
		}
		floats.Mul(means, precisions)
		solve := t.solve(which, num.Diagonal(precisions), means)
		solve.Variances, solve.OtherVariances, solve.Scales, solve.OtherScales = s.variances, other.variances, s.scales, other.scales
		if err := t.run.Solve(solve); err != nil {
			return 0, err
		}
		part, err := t.sideBound(which)
		if err != nil {
			return 0, err
		}
		bound += part
	}
	squares, err := t.squaredError()
	noise, part := fitPrecision(t.ratings(), squares, math.Inf(1))
	t.Noise = noise
	return bound + part, err
}

// turnToAxes replaces the factors by the principal axes of their product. Two
// factors that share one direction would otherwise take very long to merge.
func (t *trainer) turnToAxes() (err error) {
	var whole, factors [2]*data.Dense
	for which, s := range t.sides {
		if whole[which], err = kernels.DownloadFactor(s.values); err != nil {
			return err
		}
		factors[which] = data.NewDense(s.rows, t.cfg.Rank)
		for r := range s.rows {
			copy(factors[which].Row(r), whole[which].Row(r))
		}
	}
	axes, err := principalAxes(t.backend, factors[users], factors[items])
	if err != nil {
		return err
	}
	for which, vectors := range []*data.Dense{users: axes.Left, items: axes.Right} {
		balance := math.Sqrt(float64(t.sides[which].rows) / float64(t.sides[1-which].rows))
		for r := range vectors.Rows {
			for k, v := range vectors.Row(r) {
				whole[which].Row(r)[k] = v * float32(math.Sqrt(balance*axes.Values[k]))
			}
		}
		if err := t.sides[which].values.Upload(whole[which]); err != nil {
			return err
		}
	}
	return nil
}

// sideBound returns a side's own part of the bound, once it has updated its scales.
func (t *trainer) sideBound(which int) (float64, error) {
	s := &t.sides[which]
	_, _, bound, err := t.fitPrior(s)
	if err != nil {
		return 0, err
	}
	sums, err := t.backend.Gram(s.ones, s.errors)
	if err != nil {
		return 0, err
	}
	if bound += (sums[1] + float64(s.rows*t.width)) / 2; s.scales == nil {
		return bound, nil
	}
	part, err := t.fitScales(which)
	return bound + part, err
}

// fitPrior returns the precision and the mean of each column that suit a side best, and their part
// of the bound. The factors share one precision, unless the method is Sparse.
func (t *trainer) fitPrior(s *side) (precisions, means []float64, bound float64, err error) {
	means, products, err := t.moments(s)
	if err != nil {
		return nil, nil, 0, err
	}
	squares, err := t.backend.Gram(s.ones, s.variances)
	if err != nil {
		return nil, nil, 0, err
	}
	n, rank := float64(s.rows), t.cfg.Rank
	floats.Scale(1/n, means)
	clear(means[:rank]) // Only the biases have a mean.
	for k, mean := range means {
		squares[k] += max(products[k*t.width+k]-n*mean*mean, 0)
	}
	if floats.Sum(squares) == 0 { // A side that is yet to be fitted.
		floats.AddConst(n, squares)
	}
	for first := 0; first < t.width; {
		count, limit := 1, math.Inf(1)
		if first == 0 && t.cfg.Method != Sparse {
			count, limit = rank, maxSharedPrecision
		}
		precision, part := fitPrecision(n*float64(count), floats.Sum(squares[first:first+count]), limit)
		for range count {
			precisions = append(precisions, precision)
		}
		first, bound = first+count, bound+part
	}
	return precisions, means, bound, nil
}

// fitScales gives each row's noise scale its gamma posterior, under the prior
// Gamma(a, a), and then fits a. It returns their part of the bound.
func (t *trainer) fitScales(which int) (bound float64, err error) {
	s, a := &t.sides[which], t.Shapes[which]
	errs, err := kernels.DownloadFactor(s.errors)
	if err != nil {
		return 0, err
	}
	scales, gap := make([]float32, s.rows), 0.0
	for r, count := range t.table.counts[which] {
		shape, rate := a+count/2, a+t.Noise*float64(errs.Row(r)[0])/2
		digamma, logGamma := mathext.Digamma(shape), num.Lgamma(shape)
		logScale := digamma - math.Log(rate)
		scales[r] = float32(shape / rate)
		gap += shape/rate - logScale
		bound += (count/2-1)*logScale + shape - math.Log(rate) + logGamma + (1-shape)*digamma
	}
	// Minka's (2002) solution of ln a − ψ(a) = g. A shape under 1 would let single ratings claim all the weight.
	g := max(gap/float64(s.rows)-1, 1e-6)
	a = max((3-g+math.Sqrt((g-3)*(g-3)+24*g))/(12*g), 1)
	t.Shapes[which] = a
	return bound + float64(s.rows)*(a*math.Log(a)-num.Lgamma(a)) - a*gap, s.scales.Upload(&data.Dense{Rows: s.rows, Cols: 1, Values: scales})
}
