package cpu

import (
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// descender is one worker's space for a tile of rows. The tile is transposed, so
// that each lane of a vector follows one row through its chain of steps.
type descender struct {
	*update.Routines
	tile, targets, edge, fit []float32
}

// load transposes rows [lo, hi) of f into tile. Rows past them are zeros.
func (w *descender) load(tile []float32, f *factor, lo, hi int) {
	rows := f.values[lo*f.stride : hi*f.stride]
	if hi-lo < w.Tile {
		clear(w.edge[copy(w.edge, rows):])
		rows = w.edge
	}
	w.Transpose(tile, w.Tile, rows, f.stride, w.Tile, roundUp(f.cols, 8))
}

// store is the inverse of load, for w.tile.
func (w *descender) store(f *factor, lo, hi int) {
	rows := f.values[lo*f.stride : hi*f.stride]
	if hi-lo == w.Tile {
		w.Transpose(rows, f.stride, w.tile, w.Tile, roundUp(f.cols, 8), w.Tile)
		return
	}
	w.Transpose(w.edge, f.stride, w.tile, w.Tile, roundUp(f.cols, 8), w.Tile)
	copy(rows, w.edge)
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
			workers[worker] = &descender{routines, space[:size], space[size : 2*size], space[2*size : 3*size], space[3*size:]}
		}
		w, fit := workers[worker], 0.0
		w.load(w.tile, f[1], lo, hi)
		w.load(w.targets, f[2], lo, hi)
		for range d.Sweeps {
			clear(w.fit)
			w.Descend(w.tile, w.targets, d.Gram, steps, w.fit, out.cols, d.L1)
		}
		w.store(out, lo, hi)
		for _, v := range w.fit[:hi-lo] {
			fit += float64(v)
		}
		fits[lo/height] = fit
	})
	return orderedSum(fits), nil
}
