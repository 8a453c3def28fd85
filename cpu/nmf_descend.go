package cpu

import (
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// transposer turns a tile of a factor's rows on its side, so that each lane of a vector follows one row.
type transposer struct {
	*update.Routines
	height int
	edge   []float32 // height rows
}

// load transposes rows [lo, hi) of f into tile. Rows past them are zeros.
func (t *transposer) load(tile []float32, f *factor, lo, hi int) {
	rows := f.span(lo, hi)
	if hi-lo < t.height {
		clear(t.edge[copy(t.edge, rows):])
		rows = t.edge
	}
	t.Transpose(tile, t.height, rows, f.stride, t.height, roundUp(f.cols, 8))
}

// store is the inverse of load.
func (t *transposer) store(tile []float32, f *factor, lo, hi int) {
	rows := f.span(lo, hi)
	if hi-lo == t.height {
		t.Transpose(rows, f.stride, tile, t.height, roundUp(f.cols, 8), t.height)
		return
	}
	t.Transpose(t.edge, f.stride, tile, t.height, roundUp(f.cols, 8), t.height)
	copy(rows, t.edge)
}

// descender is one worker's space for a tile of rows.
type descender struct {
	transposer
	tile, targets, fit []float32
}

// Descend implements kernels.NMFBackend.
func (b *Backend) Descend(d kernels.Descent) (float64, error) {
	f, err := kernels.OwnAll[*factor](d.Out, d.Start, d.Targets)
	if err == nil {
		err = d.Validate()
	}
	if err != nil {
		return 0, err
	}
	out, routines, steps := f[0], b.updates(), d.Steps()
	height, size := routines.Tile, routines.Tile*out.stride
	workers, fits := make([]*descender, b.threads), make([]float64, roundUp(out.rows, height)/height)
	parallel.Ranges(b.threads, out.rows, height, func(worker, lo, hi int) {
		if workers[worker] == nil {
			space := largeSlice[float32](3*size + 2*height)
			workers[worker] = &descender{transposer{routines, height, space[:size]}, space[size : 2*size], space[2*size : 3*size], space[3*size:]}
		}
		w, fit := workers[worker], 0.0
		w.load(w.tile, f[1], lo, hi)
		w.load(w.targets, f[2], lo, hi)
		iterate(d.Sweeps, w.tile[:height*out.cols], w.edge, func(bool) {
			clear(w.fit)
			w.Descend(w.tile, w.targets, d.Gram, steps, w.fit, out.cols, d.L1)
		})
		w.store(w.tile, out, lo, hi)
		for _, v := range w.fit[:hi-lo] {
			fit += float64(v)
		}
		fits[lo/height] = fit
	})
	return orderedSum(fits), nil
}
