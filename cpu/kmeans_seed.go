package cpu

import (
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// seedRows are measured against a step's trials together, while they are in cache.
const seedRows = 64

// seedState is what follows from taking one trial.
type seedState struct {
	distances []float32
	blocks    []float64 // the potential of each seedRows rows
}

func (s seedState) potential() (total float64) {
	for _, p := range s.blocks {
		total += p
	}
	return total
}

type seeder struct {
	*kmeansRun
	current seedState
	trials  []int32
	tried   []seedState
	weights []float32 // padded, as distances are, with zeros to whole blocks
	// For dense points, a copy in which each block is columns × seedRows.
	columns []float32
	// For sparse points: each row's |x|², and the trials as columns × MaxTrials.
	squares, panel []float32
}

func (r *kmeansRun) Seed(s kernels.Seeding) ([]int32, error) {
	if err := s.Validate(r.points); err != nil {
		return nil, err
	}
	e := r.newSeeder(s)
	var chosen []int32
	for draws := range slices.Chunk(s.Draws, s.Trials) {
		potential := e.current.potential()
		if potential <= s.Floor {
			break
		}
		for t, u := range draws {
			e.trials[t] = e.draw(u * potential)
		}
		e.try()
		best := 0
		for t := range e.tried {
			if e.tried[t].potential() < e.tried[best].potential() {
				best = t
			}
		}
		chosen = append(chosen, e.trials[best])
		e.current, e.tried[best] = e.tried[best], e.current
	}
	return chosen, nil
}

func (r *kmeansRun) newSeeder(s kernels.Seeding) *seeder {
	rows, padded := r.points.Rows(), roundUp(r.points.Rows(), seedRows)
	newState := func() seedState {
		return seedState{resizeAligned[float32](nil, padded), make([]float64, padded/seedRows)}
	}
	e := &seeder{kmeansRun: r, current: newState(), trials: make([]int32, s.Trials), weights: make([]float32, padded)}
	for range s.Trials {
		e.tried = append(e.tried, newState())
	}
	for row, d := range s.Distances {
		e.current.distances[row], e.weights[row] = d, float32(r.points.Weight(row))
	}
	for lo := 0; lo < rows; lo += seedRows {
		e.lower(e.current, lo)
	}
	if x := r.points.Dense; x != nil {
		e.columns = resizeAligned[float32](nil, padded*x.Cols)
		for row := range rows {
			block := e.columns[row/seedRows*seedRows*x.Cols+row%seedRows:]
			for j, v := range x.Row(row) {
				block[j*seedRows] = v
			}
		}
		return e
	}
	e.squares, e.panel = make([]float32, rows), resizeAligned[float32](nil, r.points.Cols()*kernels.MaxTrials)
	for row := range rows {
		_, values := r.points.Sparse.Row(row)
		e.squares[row] = float32(kernels.SquaredNorm(values))
	}
	return e
}

// draw returns the row at which the running potential passes target or, where
// rounding leaves it short, the last row that has any.
func (e *seeder) draw(target float64) (row int32) {
	block, within := 0, 0.0
	for b, p := range e.current.blocks {
		if p > 0 {
			block, within = b, target
			if target -= p; target < 0 {
				break
			}
		}
	}
	for r := block * seedRows; r < (block+1)*seedRows && within >= 0; r++ {
		if p := float64(e.weights[r]) * float64(e.current.distances[r]); p > 0 {
			row, within = int32(r), within-p
		}
	}
	return row
}

// try fills in what would follow from each trial.
func (e *seeder) try() {
	const jobRows = 8 * seedRows
	measure := e.measureDense
	if e.panel != nil {
		measure = e.measureSparse
		e.scatter(1)
		defer e.scatter(0)
	}
	parallel.Ranges(e.threads, e.points.Rows(), jobRows, func(worker, first, end int) {
		for lo := first; lo < end; lo += seedRows {
			measure(&e.workers[worker], lo, min(lo+seedRows, end))
			for _, state := range e.tried {
				e.lower(state, lo)
			}
		}
	})
}

// lower caps one block of state's distances at the current ones, and totals it.
func (e *seeder) lower(state seedState, lo int) {
	state.blocks[lo/seedRows] = e.routines.capAndWeigh(state.distances[lo:][:seedRows], e.current.distances[lo:], e.weights[lo:])
}

func (e *seeder) measureDense(_ *kmeansWorker, lo, _ int) {
	x := e.points.Dense
	for t, trial := range e.trials {
		e.routines.blockDistances(e.tried[t].distances[lo:][:seedRows], e.columns[lo*x.Cols:][:seedRows*x.Cols], x.Row(int(trial)))
	}
}

// scatter writes the trials, times factor, into the panel.
func (e *seeder) scatter(factor float32) {
	for t, trial := range e.trials {
		index, values := e.points.Sparse.Row(int(trial))
		for i, c := range index {
			e.panel[int(c)*kernels.MaxTrials+t] = factor * values[i]
		}
	}
}

func (e *seeder) measureSparse(w *kmeansWorker, lo, hi int) {
	w.floats = resizeAligned(w.floats, maxPanel)
	dots := e.routines.sparseDots[kernels.MaxTrials/floatTilings[e.sparse.isa].lanes-1]
	for row := lo; row < hi; row++ {
		index, values := e.points.Sparse.Row(row)
		dots(w.floats, index, values, e.panel)
		for t, trial := range e.trials {
			e.tried[t].distances[row] = sparseDistance(e.squares[row], e.squares[trial], e.squares[trial]-2*w.floats[t])
		}
	}
}
