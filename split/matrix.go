package split

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// OpenMatrix implements kernels.MatrixBackend. A factor that spans the rows is
// cut as they are. One that spans the columns is whole on every rank's first
// device, and is copied to the others for each pass.
func (b *Backend) OpenMatrix(m kernels.Matrix) (kernels.MatrixRun, error) {
	if run, cut, err := tryWhole(b, m, func() (kernels.MatrixRun, error) { return b.Backend.OpenMatrix(m) }); !cut {
		return run, err
	}
	if err := m.Validate(); err != nil {
		return nil, err
	}
	parts, err := openRows(b, m, func(device kernels.Backend, part kernels.Matrix, _ span) (kernels.MatrixRun, error) {
		return device.OpenMatrix(part)
	})
	if err != nil {
		return nil, err
	}
	r := &matrixRun{rowParts: parts, matrix: m, spares: make([]spares, len(b.devices))}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.matrices = append(b.matrices, r)
	return r, nil
}

type matrixRun struct {
	*rowParts[kernels.MatrixRun]
	matrix kernels.Matrix
	spares []spares // by device
	// observed says that a pass has written sums D to the spares, which start as zeros.
	observed bool
	// whole is opened by the first Solve.
	whole kernels.MatrixRun
}

// spares are a device's own factors that span the columns.
type spares [3]kernels.Factor

// The uses of the spares.
const (
	forCopy = iota
	forAbove
	forBelow
)

// spare returns one of a device's spares, with the shape of like.
func (r *matrixRun) spare(device, use int, like kernels.Factor) (_ kernels.Factor, err error) {
	f := &r.spares[device][use]
	rows, cols := like.Shape()
	if *f != nil {
		if _, has := (*f).Shape(); has == cols {
			return *f, nil
		}
		if err, *f = (*f).Close(), nil; err != nil {
			return nil, err
		}
	}
	*f, err = r.backend.devices[device].NewFactor(rows, cols)
	return *f, err
}

// onEach returns each span's part of a factor that spans the rows, and its device's
// copy of one that spans the columns. Both are indexed by side.
func (r *matrixRun) onEach(byRows, byColumns kernels.Factor) ([][2]kernels.Factor, error) {
	parts, rowsErr := partsOf(byRows, r.cut)
	whole, _, err := kernels.Own[kernels.Factor](byColumns, byColumns)
	if err := cmp.Or(rowsErr, err); err != nil {
		return nil, err
	}
	var values *data.Dense
	if len(r.backend.devices) > 1 {
		if values, err = kernels.DownloadFactor(whole); err != nil {
			return nil, err
		}
	}
	pairs, copies := make([][2]kernels.Factor, len(parts)), make([]kernels.Factor, len(r.spares))
	copies[0] = whole
	return pairs, r.cut.each(func(i int, s span) (err error) {
		if copies[s.device] == nil {
			if copies[s.device], err = r.spare(s.device, forCopy, whole); err == nil {
				err = copies[s.device].Upload(values)
			}
		}
		pairs[i] = [2]kernels.Factor{kernels.ByRows: parts[i], kernels.ByColumns: copies[s.device]}
		return err
	})
}

// passes returns a pass as each span makes it.
func (r *matrixRun) passes(p kernels.NMFPass) ([]kernels.NMFPass, error) {
	var sides [2]kernels.Factor
	sides[p.Side], sides[p.Side.Other()] = p.Own, p.Other
	pairs, err := r.onEach(sides[kernels.ByRows], sides[kernels.ByColumns])
	passes := slices.Repeat([]kernels.NMFPass{p}, len(pairs))
	for i, pair := range pairs {
		passes[i].Own, passes[i].Other = pair[p.Side], pair[p.Side.Other()]
	}
	return passes, err
}

// sumColumns sets one or two factors that span the columns to their sums over
// the spans. Each span writes its terms to the spares that it is given.
func (r *matrixRun) sumColumns(name string, outs []kernels.Factor, write func(i, device int, first kernels.Factor) error) error {
	rows, cols := outs[0].Shape()
	total, err := sum(r.backend, r.cut, name, len(outs)*rows*cols, func(i int, s span) (terms [][]float32, err error) {
		first, err := r.spare(s.device, forAbove, outs[0])
		if err == nil {
			err = write(i, s.device, first)
		}
		for use := forAbove; err == nil && len(terms) < len(outs); use++ {
			var term *data.Dense
			term, err = kernels.DownloadFactor(r.spares[s.device][use])
			terms = append(terms, term.Values)
		}
		return terms, err
	})
	for i := 0; i < len(outs) && err == nil; i++ {
		err = outs[i].Upload(&data.Dense{Rows: rows, Cols: cols, Values: total[i*rows*cols:][:rows*cols]})
	}
	return err
}

func (r *matrixRun) Matrix() kernels.Matrix { return r.matrix }

func (r *matrixRun) Multiply(side kernels.Side, out, by kernels.Factor) error {
	if err := r.matrix.ValidateFactors(side, out, by); err != nil {
		return err
	}
	if side == kernels.ByColumns {
		parts, err := partsOf(by, r.cut)
		if err != nil {
			return err
		}
		return r.sumColumns("a product", []kernels.Factor{out}, func(i, _ int, term kernels.Factor) error { return r.runs[i].Multiply(side, term, parts[i]) })
	}
	pairs, err := r.onEach(out, by)
	if err != nil {
		return err
	}
	return r.cut.each(func(i int, _ span) error { return r.runs[i].Multiply(side, pairs[i][side], pairs[i][side.Other()]) })
}

func (r *matrixRun) Update(p kernels.NMFPass, rule kernels.Multiplicative, repeats int) (sums kernels.UpdateSums, err error) {
	if err := checkFactors(p.Own, p.Other); err != nil {
		return sums, err
	}
	if err := p.ValidateUpdate(r.matrix, rule, repeats); err != nil {
		return sums, err
	}
	if p.Side == kernels.ByColumns {
		return r.updateColumns(p, rule, repeats)
	}
	passes, err := r.passes(p)
	if err != nil {
		return sums, err
	}
	return r.backend.sumUpdates(r.cut, p.Own, func(i int, _ span) (kernels.UpdateSums, error) { return r.runs[i].Update(passes[i], rule, repeats) })
}

// updateColumns rescales on every rank's first device, from the sums of all spans.
func (r *matrixRun) updateColumns(p kernels.NMFPass, rule kernels.Multiplicative, repeats int) (sums kernels.UpdateSums, err error) {
	above, aboveErr := r.spare(0, forAbove, p.Own)
	below, err := r.spare(0, forBelow, p.Own)
	if err = cmp.Or(aboveErr, err); err == nil && r.observed && !p.Observed {
		err = below.Upload(data.NewDense(below.Shape()))
	}
	for ; repeats > 0 && err == nil; repeats-- {
		if err = r.Sums(p, above, below); err == nil {
			sums, err = r.backend.Backend.Rescale(p.Own, above, below, rule)
		}
	}
	return sums, err
}

func (r *matrixRun) Sums(p kernels.NMFPass, above, below kernels.Factor) error {
	if err := checkFactors(p.Own, p.Other, above, below); err != nil {
		return err
	}
	if err := p.ValidateSums(r.matrix, above, below); err != nil {
		return err
	}
	passes, err := r.passes(p)
	if err != nil {
		return err
	}
	if p.Side == kernels.ByRows {
		f, err := partsOfAll(r.cut, above, below)
		if err != nil {
			return err
		}
		return r.cut.each(func(i int, _ span) error { return r.runs[i].Sums(passes[i], f[i][0], f[i][1]) })
	}
	outs := []kernels.Factor{above}
	if r.observed = p.Observed || r.observed; p.Observed {
		outs = append(outs, below)
	}
	return r.sumColumns("the sums of an update", outs, func(i, device int, first kernels.Factor) error {
		second, err := r.spare(device, forBelow, first)
		if err != nil {
			return err
		}
		return r.runs[i].Sums(passes[i], first, second)
	})
}

func (r *matrixRun) Loss(p kernels.NMFPass) (float64, error) {
	if err := checkFactors(p.Own, p.Other); err != nil {
		return 0, err
	}
	if err := p.Validate(r.matrix); err != nil {
		return 0, err
	}
	passes, err := r.passes(p)
	if err != nil {
		return 0, err
	}
	return r.backend.sumNumbers(r.cut, "a loss", func(i int, _ span) (float64, error) { return r.runs[i].Loss(passes[i]) })
}

// checkFactors refuses a factor that was left out.
func checkFactors(factors ...kernels.Factor) error {
	if slices.Contains(factors, nil) {
		return errors.New("a pass lacks one of its factors")
	}
	return nil
}

// Solve is not cut: every rank makes it whole on its first device.
func (r *matrixRun) Solve(s kernels.Solve) (err error) {
	if r.whole == nil {
		if r.whole, err = r.backend.Backend.OpenMatrix(r.matrix); err != nil {
			return err
		}
	}
	return r.whole.Solve(s)
}

func (r *matrixRun) Close() error {
	b := r.backend
	b.mu.Lock()
	b.matrices = slices.DeleteFunc(b.matrices, func(open *matrixRun) bool { return open == r })
	b.mu.Unlock()
	all := kernels.Closers{r.rowParts, r.whole}
	for _, s := range r.spares {
		all.Add(s[forCopy], s[forAbove], s[forBelow])
	}
	return all.Close()
}
