package split

import "github.com/gpufit/gpufit/kernels"

// The steps here treat each row of some factors alone, so they run wherever those rows lie.

// DrawLogits implements kernels.LogisticBackend.
func (b *Backend) DrawLogits(step kernels.LogitStep) error {
	c := cutOf(step.Counts, step.Mixtures, step.Logits)
	if c == nil {
		return b.Backend.DrawLogits(step)
	}
	if err := step.Validate(); err != nil {
		return err
	}
	f, err := partsOfAll(c, step.Factors()...)
	if err != nil {
		return err
	}
	return c.each(func(i int, s span) error {
		part := step
		part.Counts, part.Logits, part.Mixtures = f[i][0], f[i][1], f[i][2]
		part.FirstDoc, part.Keys = step.FirstDoc+int64(s.lo), rowsOf(step.Keys, s, 1)
		if step.Total != nil {
			part.Total = f[i][3]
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
	f, err := partsIf(kernels.ValidateGram(left, right), c, left, right)
	if err != nil {
		return nil, err
	}
	_, rows := left.Shape()
	_, cols := right.Shape()
	return sum(b, c, "a Gram matrix", rows*cols, func(i int, s span) ([][]float64, error) {
		gram, err := b.devices[s.device].Gram(f[i][0], f[i][1])
		return [][]float64{gram}, err
	})
}

// Transform implements kernels.MatrixBackend.
func (b *Backend) Transform(out, a kernels.Factor, small []float32, add bool) error {
	c := cutOf(out, a)
	if c == nil {
		return b.Backend.Transform(out, a, small, add)
	}
	f, err := partsIf(kernels.ValidateTransform(out, a, small), c, out, a)
	if err != nil {
		return err
	}
	return c.each(func(i int, s span) error { return b.devices[s.device].Transform(f[i][0], f[i][1], small, add) })
}

// Rescale implements kernels.NMFBackend.
func (b *Backend) Rescale(own, above, below kernels.Factor, rule kernels.Multiplicative) (kernels.UpdateSums, error) {
	c := cutOf(own, above, below)
	if c == nil {
		return b.Backend.Rescale(own, above, below, rule)
	}
	f, err := partsIf(rule.Validate(own, above, below), c, own, above, below)
	if err != nil {
		return kernels.UpdateSums{}, err
	}
	return b.sumUpdates(c, own, func(i int, s span) (kernels.UpdateSums, error) {
		return b.devices[s.device].Rescale(f[i][0], f[i][1], f[i][2], rule)
	})
}

// sumUpdates updates each span of own.
func (b *Backend) sumUpdates(c *cut, own kernels.Factor, update func(i int, s span) (kernels.UpdateSums, error)) (kernels.UpdateSums, error) {
	_, rank := own.Shape()
	total, err := sum(b, c, "an update's sums", rank+1, func(i int, s span) ([][]float64, error) {
		sums, err := update(i, s)
		return [][]float64{sums.Means, {sums.Shapes}}, err
	})
	if err != nil {
		return kernels.UpdateSums{}, err
	}
	return kernels.UpdateSums{Means: total[:rank], Shapes: total[rank]}, nil
}

// Descend implements kernels.NMFBackend.
func (b *Backend) Descend(d kernels.Descent) (float64, error) {
	c := cutOf(d.Targets, d.Start, d.Out)
	if c == nil {
		return b.Backend.Descend(d)
	}
	f, err := partsIf(d.Validate(), c, d.Out, d.Start, d.Targets)
	if err != nil {
		return 0, err
	}
	return b.sumNumbers(c, "a descent's fit", func(i int, s span) (float64, error) {
		part := d
		part.Out, part.Start, part.Targets = f[i][0], f[i][1], f[i][2]
		return b.devices[s.device].Descend(part)
	})
}

// sumNumbers is sum for one number.
func (b *Backend) sumNumbers(c *cut, name string, of func(i int, s span) (float64, error)) (float64, error) {
	total, err := sum(b, c, name, 1, func(i int, s span) ([][]float64, error) {
		number, err := of(i, s)
		return [][]float64{{number}}, err
	})
	if err != nil {
		return 0, err
	}
	return total[0], nil
}

// Extrapolate implements kernels.NMFBackend.
func (b *Backend) Extrapolate(out, from, to kernels.Factor, step float32) error {
	c := cutOf(to, from, out)
	if c == nil {
		return b.Backend.Extrapolate(out, from, to, step)
	}
	f, err := partsIf(kernels.ValidateAlike(out, from, to), c, out, from, to)
	if err != nil {
		return err
	}
	return c.each(func(i int, s span) error { return b.devices[s.device].Extrapolate(f[i][0], f[i][1], f[i][2], step) })
}

// partsIf is partsOfAll, unless the check of the factors found a fault.
func partsIf(fault error, c *cut, factors ...kernels.Factor) ([][]kernels.Factor, error) {
	if fault != nil {
		return nil, fault
	}
	return partsOfAll(c, factors...)
}
