//go:build gpu

package gpu

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/kernels"
)

// rescaler is a rule, uploaded for one factor.
type rescaler struct {
	own     *factor
	rule    kernels.Multiplicative
	slots   int
	rates   buffer[float32]
	partial buffer[float64]
}

func (b *Backend) newRescaler(own *factor, rule kernels.Multiplicative) (s rescaler, err error) {
	const wantedThreads, leastRows = 1 << 18, 8
	s = rescaler{own: own, rule: rule, slots: min(ceilDiv(own.rows, leastRows), wantedThreads/own.stride)}
	if s.partial, err = own.sums.reserve(own.backend, (s.slots+1)*2*own.stride); err != nil {
		return s, err
	}
	rates := make([]float32, own.cols)
	copy(rates, rule.Rate)
	s.rates, err = own.floats.reserve(own.backend, len(rates))
	return s, cmp.Or(err, s.rates.upload(rates))
}

// apply takes the sums S and D. D may be empty.
func (s rescaler) apply(above, below buffer[float32]) error {
	f, r := s.own, s.rule
	return f.backend.launch("nmf.rescale", cover(s.slots*f.stride, nmfThreads),
		f.values, above, below, s.rates, f.rows, f.cols, f.stride, s.slots, r.Prior, r.L2, r.Geometric, r.Measure, s.partial)
}

// totals returns the sums of the last apply.
func (s rescaler) totals() (kernels.UpdateSums, error) {
	totals, err := s.own.backend.columnTotals(s.partial, 2*s.own.stride)
	return kernels.UpdateSums{Means: totals[:s.own.cols], Shapes: floats.SumCompensated(totals[s.own.stride:])}, err
}

// Rescale implements kernels.NMFBackend.
func (b *Backend) Rescale(own, s, d kernels.Factor, rule kernels.Multiplicative) (sums kernels.UpdateSums, err error) {
	f, err := kernels.OwnAll[*factor](own, s, d)
	if err == nil {
		err = rule.Validate(own, s, d)
	}
	if err != nil {
		return sums, err
	}
	r, err := b.newRescaler(f[0], rule)
	if err == nil {
		err = r.apply(f[1].values.input(), f[2].values.input())
	}
	if err != nil {
		return sums, err
	}
	return r.totals()
}

// Descend implements kernels.NMFBackend.
func (b *Backend) Descend(d kernels.Descent) (float64, error) {
	const sharedFloats, mostRows = 12 << 10, 128
	f, err := kernels.OwnAll[*factor](d.Out, d.Start, d.Targets)
	if err == nil {
		err = d.Validate()
	}
	if err != nil {
		return 0, err
	}
	out := f[0]
	small := slices.Concat(restride(d.Gram, out.cols, out.stride), d.Steps())
	gram, err := out.floats.reserve(out.backend, len(small))
	if err := cmp.Or(err, gram.upload(small)); err != nil {
		return 0, err
	}
	height := mostRows
	for (height+1)*out.stride > sharedFloats {
		height /= 2
	}
	g := cover(out.rows, height)
	g.shared = 4 * (height + 1) * out.stride
	return b.totalOf(out, out.rows, func(fits buffer[float64]) error {
		return b.launch("nmf.descend", g, out.values, f[1].values.input(), f[2].values.input(), gram, out.rows, out.cols, out.stride, d.L1, d.Sweeps, fits)
	})
}

// Extrapolate implements kernels.NMFBackend.
func (b *Backend) Extrapolate(out, from, to kernels.Factor, step float32) error {
	f, err := kernels.OwnAll[*factor](out, from, to)
	if err == nil {
		err = kernels.ValidateAlike(out, from, to)
	}
	if err != nil {
		return err
	}
	n := f[0].values.length
	return b.launch("nmf.extrapolate", cover(n, nmfThreads), f[0].values, f[1].values.input(), f[2].values.input(), n, step)
}
