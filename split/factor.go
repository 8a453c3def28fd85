package split

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// factor lies where it was last used: cut like the rows of a run, or whole on
// the first device. Until then it is zeros that take no memory.
type factor struct {
	backend    *Backend
	rows, cols int
	// cut is nil while the factor is unused, and parts follows its spans.
	cut   *cut
	parts []kernels.Factor
	// whole is the cut in which every rank has every row.
	whole *cut
	// home, unless nil, is that of the open matrix whose rows the factor spans.
	// It starts there, so that no device need ever hold it all.
	home *cut
}

// NewFactor implements kernels.MatrixBackend.
func (b *Backend) NewFactor(rows, cols int) (kernels.Factor, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.spread() && len(b.matrices) == 0 {
		return b.Backend.NewFactor(rows, cols)
	}
	if err := kernels.ValidateFactorShape(rows, cols); err != nil {
		return nil, err
	}
	f := &factor{backend: b, rows: rows, cols: cols, whole: &cut{spans: []span{{hi: rows}}}}
	for _, r := range b.matrices {
		if rows == r.matrix.Len(kernels.ByRows) && rows != r.matrix.Len(kernels.ByColumns) {
			f.home = r.cut
		}
	}
	f.home.hold()
	return f, nil
}

func (f *factor) Shape() (rows, cols int) { return f.rows, f.cols }

// Whole implements kernels.Gatherer.
func (f *factor) Whole() (kernels.Factor, error) {
	if err := f.moveTo(f.whole); err != nil {
		return nil, err
	}
	return f.parts[0], nil
}

// partsOf returns a factor of this backend as a factor for each span of c.
func partsOf(given kernels.Factor, c *cut) ([]kernels.Factor, error) {
	f, ok := given.(*factor)
	if !ok {
		return nil, errors.New("a factor belongs to another backend")
	}
	err := f.moveTo(c)
	return f.parts, err
}

// partsOfAll is partsOf for several factors. It is indexed by span, and then as they are.
func partsOfAll(c *cut, factors ...kernels.Factor) ([][]kernels.Factor, error) {
	all := make([][]kernels.Factor, len(c.spans))
	for _, f := range factors {
		parts, err := partsOf(f, c)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			all[i] = append(all[i], part)
		}
	}
	return all, nil
}

// cutOf returns the cut of the first factor that is divided by rows, or nil.
// A pass over rows then goes to the parts, and nothing is gathered.
func cutOf(factors ...kernels.Factor) *cut {
	for _, given := range factors {
		if f, ok := given.(*factor); ok && f.cut != f.whole && cmp.Or(f.cut, f.home) != nil {
			return cmp.Or(f.cut, f.home)
		}
	}
	return nil
}

// moveTo lays the factor out by c. Every rank moves at once, since all compare the same pointers.
func (f *factor) moveTo(c *cut) error {
	if f.cut == c {
		return nil
	}
	var held *data.Dense
	if f.cut != nil {
		var err error
		held, err = kernels.DownloadBulk(f)
		defer held.Release()
		if err := cmp.Or(err, f.vacate()); err != nil {
			return err
		}
	}
	c.hold()
	f.cut, f.parts = c, make([]kernels.Factor, len(c.spans))
	err := c.each(func(i int, s span) (err error) {
		f.parts[i], err = cmp.Or(s.chunk, f.backend.devices[s.device]).NewFactor(s.hi-s.lo, f.cols)
		return err
	})
	if err != nil {
		return errors.Join(err, f.vacate())
	}
	if held == nil {
		return nil
	}
	return f.Upload(held)
}

func (f *factor) Upload(from *data.Dense) error {
	if err := kernels.ValidateCopy(from, f.rows, f.cols); err != nil {
		return err
	}
	if err := f.moveTo(cmp.Or(f.cut, f.home, f.whole)); err != nil {
		return err
	}
	return f.cut.each(func(i int, s span) error { return f.parts[i].Upload(from.Slice(s.lo, s.hi)) })
}

func (f *factor) Download(to *data.Dense) error {
	if err := kernels.ValidateCopy(to, f.rows, f.cols); err != nil {
		return err
	}
	if f.cut == nil {
		clear(to.Values)
		return nil
	}
	err := f.cut.each(func(i int, s span) error { return f.parts[i].Download(to.Slice(s.lo, s.hi)) })
	if err != nil || f.cut == f.whole {
		return err
	}
	return fill(f.backend, f.cut, "a factor's rows", to.Values, f.cols)
}

func (f *factor) Close() error {
	err := errors.Join(f.vacate(), f.home.release())
	f.home = nil
	return err
}

// vacate frees the parts, which leaves the factor unused.
func (f *factor) vacate() error {
	var parts kernels.Closers
	for _, part := range f.parts {
		parts.Add(part)
	}
	err := errors.Join(parts.Close(), f.cut.release())
	f.cut, f.parts = nil, nil
	return err
}
