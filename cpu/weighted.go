package cpu

import (
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type weightedRun struct {
	backend *Backend
	matrix  kernels.Weighted
	jobs    []int
}

// OpenWeighted implements kernels.WeightedBackend.
func (b *Backend) OpenWeighted(m kernels.Weighted) (kernels.WeightedRun, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	rows := matrixRun{sides: [2]*data.Sparse{kernels.ByRows: m.Sparse}}
	return &weightedRun{b, m, rows.jobs(kernels.ByRows)}, nil
}

func (r *weightedRun) Close() error { return nil }

// Refine takes all of a row's steps together, so that only the first fetches its entries' rows from memory.
func (r *weightedRun) Refine(spec kernels.Refinement) error {
	own, other, errs, err := kernels.OwnRefinement[*factor](spec, r.matrix)
	if err != nil {
		return err
	}
	routines, workers := update.Sets[string(r.backend.isa)], make([]*refiner, r.backend.threads)
	parallel.For(len(workers), len(r.jobs)-1, func(worker, job int) {
		if workers[worker] == nil {
			n, space := own.stride, largeSlice[float32](5*own.stride)
			workers[worker] = &refiner{
				Refinement: spec, matrix: r.matrix, other: other, routines: routines, bias: own.cols - 1,
				probe: space[:n], part: space[n : 2*n], gradient: space[2*n : 3*n], direction: space[3*n : 4*n], bent: space[4*n:],
			}
		}
		memory.Touch(12 * int(r.matrix.Offsets[r.jobs[job+1]]-r.matrix.Offsets[r.jobs[job]])) // The entries may be mapped from a file.
		for row := r.jobs[job]; row < r.jobs[job+1]; row++ {
			out := errs.row(row)
			out[0], out[1] = workers[worker].refine(row, own.row(row)[:own.cols])
		}
	})
	return nil
}

// refiner is one worker's space. Its vectors have the factors' stride.
type refiner struct {
	kernels.Refinement
	matrix   kernels.Weighted
	other    *factor
	routines *update.Routines
	// bias is the last column.
	bias                                   int
	probe, part, gradient, direction, bent []float32
}

// residualSpan is the most entries in one float32 sum.
const residualSpan = 4096

var noValues [residualSpan]float32

// apply sets out to half the gradient of a row's objective at theta, and returns
// its Σ w·e². Without affine, it leaves out the terms that theta does not change,
// which gives half the Hessian times theta.
func (f *refiner) apply(out []float32, row int, theta []float32, affine bool) float64 {
	copy(f.probe, theta)
	if f.probe[f.bias] = 0; affine {
		f.probe[f.bias] = 1 // which picks up the other factor's bias
	}
	for k, v := range theta {
		out[k] = f.Ridge * v
	}
	m, residuals := f.matrix, f.routines.Residuals(f.other.stride)
	var total, squares float64
	for lo, end := m.Offsets[row], m.Offsets[row+1]; lo < end; lo += residualSpan {
		e := entriesOf(m.Sparse, lo, min(lo+residualSpan, end))
		if !affine {
			e.values = noValues[:]
		}
		t, s := residuals(f.part, f.probe, f.other.values, e.index, e.ahead, e.values, m.Weights[lo:], theta[f.bias])
		total, squares = total+float64(t), squares+float64(s)
		f.routines.Add(out, f.part)
	}
	out[f.bias] = float32(total)
	return squares
}

// refine takes a row's steps, and returns its Errors.
func (f *refiner) refine(row int, theta []float32) (squares, total float32) {
	gradient, direction, bent := f.gradient[:len(theta)], f.direction[:len(theta)], f.bent[:len(theta)]
	penalty := func() float64 { return float64(f.Ridge) * kernels.SquaredNorm(theta[:f.bias]) }
	objective := f.apply(f.gradient, row, theta, true) + penalty()
	copy(direction, gradient)
	size := kernels.SquaredNorm(gradient)
	for step, enough := 0, kernels.RefineEnough*size+kernels.RefineLeast; step < f.Steps && size > enough; step++ {
		f.apply(f.bent, row, direction, false)
		curvature := 0.0
		for k, v := range direction {
			curvature += float64(v) * float64(bent[k])
		}
		if !(curvature > 0) {
			break
		}
		length, before := float32(size/curvature), size
		objective -= float64(length) * size
		for k, v := range direction {
			theta[k] -= length * v
			gradient[k] -= length * bent[k]
		}
		size = kernels.SquaredNorm(gradient)
		kept := float32(size / before)
		for k, g := range gradient {
			direction[k] = g + kept*direction[k]
		}
	}
	return float32(max(objective-penalty(), 0)), gradient[f.bias]
}
