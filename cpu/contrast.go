package cpu

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ./gen/contrast -out contrast_gen_amd64.s -stubs contrast_gen_amd64.go -pkg cpu

const (
	// A block of rows is projected, bent and summed while it is in cache.
	contrastBlock = 512
	contrastJob   = 8 * contrastBlock
	// The shape of a tile of sums.
	dotRows = 3
	dotCols = 4
)

type (
	// contrastFunc turns each y into weight·g(y), and returns Σ weight·g′(y).
	contrastFunc func(y, weights []float32) float32
	// dotsFunc adds to out the dot products of rows of g with the first dotCols rows
	// of x, which is in so many of the product's panels, xStep apart.
	dotsFunc func(out []float32, outStep int, g []float32, gStep int, x []float32, xStep, panels int)
)

// contrastRoutines are one instruction set's inner loops. The assembly checks no bounds.
type contrastRoutines struct {
	apply [kernels.Contrasts]contrastFunc
	// They take one row of g, and dotRows.
	one, several dotsFunc
}

var contrastISAs = map[ISA]*contrastRoutines{Portable: {
	apply: [...]contrastFunc{
		contrastPortable(func(y float64) (g, slope float64) { return y, 1 }),
		contrastPortable(func(y float64) (g, slope float64) { g = math.Tanh(y); return g, 1 - g*g }),
		contrastPortable(func(y float64) (g, slope float64) { e := math.Exp(-y * y / 2); return y * e, (1 - y*y) * e }),
		contrastPortable(func(y float64) (g, slope float64) { return y * y * y, 3 * y * y }),
	},
	one: dotsPortable(1), several: dotsPortable(dotRows),
}}

func contrastPortable(of func(y float64) (g, slope float64)) contrastFunc {
	return func(y, weights []float32) float32 {
		total := 0.0
		for i, w := range weights[:len(y)] {
			g, slope := of(float64(y[i]))
			y[i], total = w*float32(g), total+float64(w)*slope
		}
		return float32(total)
	}
}

func dotsPortable(rows int) dotsFunc {
	const width = portableLanes * portableVectors
	return func(out []float32, outStep int, g []float32, gStep int, x []float32, xStep, panels int) {
		for i := range rows {
			var s0, s1, s2, s3 float32
			for p := range panels {
				panel := (*[dotCols * width]float32)(x[p*xStep:])
				for at, v := range (*[width]float32)(g[i*gStep+p*width:]) {
					s0, s1, s2, s3 = s0+v*panel[at], s1+v*panel[width+at], s2+v*panel[2*width+at], s3+v*panel[3*width+at]
				}
			}
			to := (*[dotCols]float32)(out[i*outStep:])
			to[0], to[1], to[2], to[3] = to[0]+s0, to[1]+s1, to[2]+s2, to[3]+s3
		}
	}
}

// contrastRun holds the rows as the columns of panels, so that every lane of a
// vector is busy however few the directions are.
type contrastRun struct {
	*contrastRoutines
	threads           int
	given, rows, cols int // rows is given, padded with zeros to whole panels
	tiling            tiling[float32]
	values            []float32
	// weights is nil where all are 1. last is ones for the last block, and zeros for its padding.
	weights, ones, last []float32
	workers             []contrastWorker
}

type contrastWorker struct{ projections, moments, slopes []float32 }

// OpenContrast implements kernels.ContrastBackend.
func (b *Backend) OpenContrast(points kernels.Points, origin []float32) (_ kernels.ContrastRun, err error) {
	if err := points.ValidateContrast(origin); err != nil {
		return nil, err
	}
	n, cols := points.Rows(), points.Cols()
	r := &contrastRun{contrastRoutines: contrastISAs[b.isa], threads: b.threads, given: n, rows: roundUp(n, maxPanel), cols: cols, tiling: floatTilings[b.isa], weights: points.Weights}
	// A tile of sums may read up to dotCols−1 rows past the last panel.
	if r.values, err = largeOrOnDisk[float32](r.rows*cols + dotCols*maxPanel); err != nil {
		return nil, err
	}
	every := kernels.AllRows(contrastJob).Own
	parallel.Ranges(b.threads, n, contrastJob, func(_, lo, hi int) {
		kernels.PackRows(r.values[lo*cols:], r.tiling.panelWidth(), kernels.Points{Dense: points.Dense.Slice(lo, hi)}, every[:hi-lo], origin)
	})
	r.ones, r.last, r.workers = slices.Repeat([]float32{1}, contrastBlock), make([]float32, contrastBlock), make([]contrastWorker, b.threads)
	first := (n - 1) / contrastBlock * contrastBlock
	for row := first; row < n; row++ {
		r.last[row-first] = float32(points.Weight(row))
	}
	return r, nil
}

func (r *contrastRun) Close() error {
	memory.Release(r.values)
	r.values = nil
	return nil
}

func (r *contrastRun) Project(out, directions *data.Dense, first int) error {
	if err := kernels.ValidateProjection(out, directions, first, r.given, r.cols); err != nil {
		return err
	}
	parallel.Ranges(r.threads, out.Cols, contrastBlock, func(_, lo, hi int) {
		block := panels[float32]{r.tiling, r.cols, roundUp(hi-lo, maxPanel), r.values[(first+lo)*r.cols:]}
		if block.cols == hi-lo {
			block.multiply(out.Values[lo:], out.Cols, rowMajor(directions.Values, out.Rows, r.cols), false)
			return
		}
		padded := data.NewDense(out.Rows, block.cols)
		block.multiply(padded.Values, padded.Cols, rowMajor(directions.Values, out.Rows, r.cols), false)
		for i := range out.Rows {
			copy(out.Row(i)[lo:hi], padded.Row(i))
		}
	})
	return nil
}

func (r *contrastRun) Sums(directions *data.Dense, g kernels.Contrast) (*kernels.ContrastSums, error) {
	if err := g.Validate(directions, r.cols); err != nil {
		return nil, err
	}
	m, stride := directions.Rows, roundUp(r.cols, dotCols)
	sums := &kernels.ContrastSums{Moments: make([]float64, m*r.cols), Slopes: make([]float64, m)}
	parallel.Ordered(r.threads, (r.rows+contrastJob-1)/contrastJob, func(worker, job int) {
		w := &r.workers[worker]
		w.moments, w.slopes = resizeAligned(w.moments, m*stride), resizeAligned(w.slopes, m)
		clear(w.moments)
		clear(w.slopes)
		for lo := job * contrastJob; lo < min((job+1)*contrastJob, r.rows); lo += contrastBlock {
			r.addBlock(w, rowMajor(directions.Values, m, r.cols), r.apply[g], lo)
		}
	}, func(worker, _ int) {
		w := &r.workers[worker]
		for i, slope := range w.slopes {
			sums.Slopes[i] += float64(slope)
			for j, v := range w.moments[i*stride:][:r.cols] {
				sums.Moments[i*r.cols+j] += float64(v)
			}
		}
	})
	return sums, nil
}

func (r *contrastRun) addBlock(w *contrastWorker, directions matrix, apply contrastFunc, lo int) {
	const step = contrastBlock + maxLanes // keeps rows of projections out of each other's cache sets
	n, stride, width := min(contrastBlock, r.rows-lo), roundUp(r.cols, dotCols), r.tiling.panelWidth()
	weights := r.ones
	if lo+n == r.rows {
		weights = r.last
	} else if r.weights != nil {
		weights = r.weights[lo:]
	}
	block := panels[float32]{r.tiling, r.cols, n, r.values[lo*r.cols:]}
	w.projections = resizeAligned(w.projections, directions.rows*step)
	block.multiply(w.projections, step, directions, false)
	for i := 0; i < directions.rows; {
		dots, rows := r.several, dotRows
		if i+dotRows > directions.rows {
			dots, rows = r.one, 1
		}
		for at := i; at < i+rows; at++ {
			w.slopes[at] += apply(w.projections[at*step:][:n], weights[:n])
		}
		for j := 0; j < r.cols; j += dotCols {
			dots(w.moments[i*stride+j:], stride, w.projections[i*step:], step, block.words[j*width:], r.cols*width, n/width)
		}
		i += rows
	}
}
