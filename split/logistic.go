package split

import (
	"cmp"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/kernels"
)

// cutOf returns the cut of the first factor that is divided by rows, or nil.
// A pass over rows then goes to the parts, and nothing is gathered.
func cutOf(factors ...kernels.Factor) *cut {
	for _, given := range factors {
		if f, ok := given.(*factor); ok && f.cut != nil && f.cut != f.whole {
			return f.cut
		}
	}
	return nil
}

// DrawLogits implements kernels.LogisticBackend.
func (b *Backend) DrawLogits(step kernels.LogitStep) error {
	c := cutOf(step.Counts, step.Mixtures, step.Logits)
	if c == nil {
		return b.Backend.DrawLogits(step)
	}
	if err := step.Validate(); err != nil {
		return err
	}
	var parts [4][]kernels.Factor
	for i, f := range step.Factors() {
		var err error
		if parts[i], err = partsOf(f, c); err != nil {
			return err
		}
	}
	return c.each(func(i int, s span) error {
		part := step
		part.Counts, part.Logits, part.Mixtures, part.FirstDoc = parts[0][i], parts[1][i], parts[2][i], step.FirstDoc+int64(s.lo)
		if step.Total != nil {
			part.Total = parts[3][i]
		}
		if step.Keys != nil {
			part.Keys = step.Keys[s.lo:s.hi]
		}
		return b.devices[s.device].DrawLogits(part)
	})
}

// Gram implements kernels.MatrixBackend. Its rounding depends on the cut.
func (b *Backend) Gram(left, right kernels.Factor) ([]float64, error) {
	c := cutOf(left, right)
	if c == nil {
		return b.Backend.Gram(left, right)
	}
	x, y, err := pairOf(left, right, c)
	if err != nil {
		return nil, err
	}
	sums := make([][]float64, len(c.spans))
	err = c.each(func(i int, s span) (err error) {
		sums[i], err = b.devices[s.device].Gram(x[i], y[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	_, rows := left.Shape()
	_, cols := right.Shape()
	total := make([]float64, rows*cols)
	for _, sum := range sums {
		floats.Add(total, sum)
	}
	return total, group.Sum(b.options.Group, "a Gram matrix", total)
}

// Transform implements kernels.MatrixBackend.
func (b *Backend) Transform(out, a kernels.Factor, small []float32, add bool) error {
	c := cutOf(out, a)
	if c == nil {
		return b.Backend.Transform(out, a, small, add)
	}
	to, from, err := pairOf(out, a, c)
	if err != nil {
		return err
	}
	return c.each(func(i int, s span) error { return b.devices[s.device].Transform(to[i], from[i], small, add) })
}

// pairOf returns the parts of two factors with as many rows.
func pairOf(left, right kernels.Factor, c *cut) (x, y []kernels.Factor, err error) {
	if err := kernels.ValidateGram(left, right); err != nil {
		return nil, nil, err
	}
	x, leftErr := partsOf(left, c)
	y, err = partsOf(right, c)
	return x, y, cmp.Or(leftErr, err)
}
