//go:build gpu

package gpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/nmf.cu.
const (
	nmfThreads      = 256
	nmfTotalThreads = 1024
	nmfDenseSegment = 4096
)

// What a pass sums: the S and D of kernels.Multiplicative, or the loss.
const (
	sumAbove = iota
	sumBelow
	sumLoss
	sumObservedLoss
)

// nmfKernel names the kernel of the least size that holds a factor's row.
func nmfKernel(family string, stride int, sizes ...int) string {
	at, _ := slices.BinarySearch(sizes, stride)
	return fmt.Sprint("nmf.", family, sizes[at])
}

// nmfPass is a kernels.NMFPass on the GPU.
type nmfPass struct {
	kernels.NMFPass
	*matrixRun
	own, other *factor
}

func (r *matrixRun) pass(p kernels.NMFPass) (nmfPass, error) {
	own, other, err := kernels.Own[*factor](p.Own, p.Other)
	return nmfPass{p, r, own, other}, err
}

// segments returns the number of warps in a pass.
func (p nmfPass) segments() int {
	if p.matrix.Dense != nil {
		return p.own.rows * ceilDiv(p.other.rows, nmfDenseSegment)
	}
	return int(p.sides[p.Side].targets.length)
}

func (p nmfPass) launch(kernel string, sum int, out, parts buffer[float32], loss buffer[float64]) error {
	s := &p.sides[p.Side]
	values, steps := s.values, [2]int{}
	if x := p.matrix.Dense; x != nil {
		values, steps = p.dense, [2]int{x.Cols, 1}
	}
	return p.backend.launch(kernel, cover(p.segments()*warpSize, nmfThreads),
		p.segments(), s.starts, s.targets, s.longRows, s.firstParts, int(s.longRows.length), s.index, values,
		p.own.rows, p.other.rows, steps[p.Side], steps[p.Side.Other()],
		p.own.values.input(), p.other.values.input(), p.own.stride/4, int(p.Divergence), sum, out, parts, loss)
}

// sum fills out, which is shaped like the own factor, by way of parts.
func (p nmfPass) sum(which int, out, parts buffer[float32]) error {
	kernel, none := nmfKernel("sums", p.own.stride, 32, 64, 128, 256, kernels.MaxNMFRank), buffer[float64]{}
	switch size := int(out.length); {
	case parts.length == 0:
		return p.launch(kernel, which, out, parts, none)
	case p.matrix.Dense != nil:
		return cmp.Or(p.launch(kernel, which, parts, buffer[float32]{}, none),
			p.backend.launch("matrix.fold", cover(size*foldLanes, matrixThreads), parts, size, int(parts.length)/size, out, none))
	}
	return cmp.Or(p.launch(kernel, which, out, parts, none), p.sides[p.Side].joinParts(p.backend, out, parts, p.own.stride))
}

// space returns room for the sums S and D, and for the parts of long rows.
func (p nmfPass) space() (above, below, parts buffer[float32], err error) {
	size, partRows := p.own.values.length, p.sides[p.Side].parts
	if p.matrix.Dense != nil && p.segments() > p.own.rows {
		partRows = p.segments()
	}
	sums := size
	if p.Observed {
		sums *= 2
	}
	all, err := p.parts.reserve(p.backend, int(sums)+partRows*p.own.stride)
	if err != nil {
		return above, below, parts, err
	}
	return all.slice(0, size), all.slice(size, sums), all.slice(sums, all.length), nil
}

func (r *matrixRun) Update(pass kernels.NMFPass, rule kernels.Multiplicative, repeats int) (sums kernels.UpdateSums, err error) {
	p, err := r.pass(pass)
	if err == nil {
		err = p.ValidateUpdate(r.matrix, rule, repeats)
	}
	if err != nil {
		return sums, err
	}
	above, below, parts, err := p.space()
	if err != nil {
		return sums, err
	}
	s, err := r.backend.newRescaler(p.own, rule)
	for repeat := 1; repeat <= repeats && err == nil; repeat++ {
		if err = p.sums(above, below, parts); err == nil {
			err = s.apply(above, below)
		}
	}
	if err != nil {
		return sums, err
	}
	return s.totals()
}

// sums fills above with S and, if the pass is Observed, below with D.
func (p nmfPass) sums(above, below, parts buffer[float32]) error {
	if err := p.sum(sumAbove, above, parts); err != nil || !p.Observed {
		return err
	}
	return p.sum(sumBelow, below, parts)
}

func (r *matrixRun) Sums(pass kernels.NMFPass, s, d kernels.Factor) error {
	p, err := r.pass(pass)
	above, below, ownErr := kernels.Own[*factor](s, d)
	if err = cmp.Or(err, ownErr); err == nil {
		err = p.ValidateSums(r.matrix, s, d)
	}
	if err != nil {
		return err
	}
	_, _, parts, err := p.space()
	if err != nil {
		return err
	}
	return p.sums(above.values, below.values, parts)
}

func (r *matrixRun) Loss(pass kernels.NMFPass) (float64, error) {
	p, err := r.pass(pass)
	if err == nil {
		err = p.Validate(r.matrix)
	}
	if err != nil {
		return 0, err
	}
	which, none := sumLoss, buffer[float32]{}
	if p.Observed {
		which = sumObservedLoss
	}
	return r.backend.totalOf(p.own, p.segments(), func(terms buffer[float64]) error {
		return p.launch(nmfKernel("loss", p.own.stride, 32, 128, kernels.MaxNMFRank), which, none, none, terms)
	})
}

// columnTotals sums the rows of partial, all but the last, which is room for the result.
func (b *Backend) columnTotals(partial buffer[float64], cols int) ([]float64, error) {
	totals, end := make([]float64, cols), partial.length-int64(cols)
	out := partial.slice(end, partial.length)
	threads := min(ceilDiv(int(end)/cols, 8*warpSize)*warpSize, nmfTotalThreads)
	return totals, cmp.Or(b.launch("nmf.totals", grid{blocks: cols, threads: threads}, partial, end/int64(cols), out), out.download(totals))
}

// totalOf returns the sum of the terms that fill writes, in f's space.
func (b *Backend) totalOf(f *factor, count int, fill func(terms buffer[float64]) error) (float64, error) {
	terms, err := f.sums.reserve(f.backend, count+1)
	if err == nil {
		err = fill(terms)
	}
	if err != nil {
		return 0, err
	}
	total, err := b.columnTotals(terms, 1)
	return total[0], err
}
