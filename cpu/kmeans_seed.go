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
	rows := r.points.Rows()
	newState := func() seedState {
		return seedState{slices.Clone(s.Distances), make([]float64, (rows+seedRows-1)/seedRows)}
	}
	e := &seeder{kmeansRun: r, current: newState(), trials: make([]int32, s.Trials)}
	for range s.Trials {
		e.tried = append(e.tried, newState())
	}
	for lo := 0; lo < rows; lo += seedRows {
		e.lower(e.current, lo, min(lo+seedRows, rows))
	}
	if x := r.points.Sparse; x != nil {
		e.squares, e.panel = make([]float32, rows), resizeAligned[float32](nil, x.Cols*kernels.MaxTrials)
		for row := range rows {
			_, values := x.Row(row)
			e.squares[row] = float32(kernels.SquaredNorm(values))
		}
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
	for r := block * seedRows; r < min((block+1)*seedRows, e.points.Rows()) && within >= 0; r++ {
		if p := e.points.Weight(r) * float64(e.current.distances[r]); p > 0 {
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
			hi := min(lo+seedRows, end)
			measure(&e.workers[worker], lo, hi)
			for _, state := range e.tried {
				e.lower(state, lo, hi)
			}
		}
	})
}

// lower caps one block of state's distances at the current ones, and totals it.
func (e *seeder) lower(state seedState, lo, hi int) {
	weights := unitWeights[:]
	if e.points.Weights != nil {
		weights = e.points.Weights[lo:hi]
	}
	capAndWeigh := e.routines.capAndWeigh
	if hi-lo < seedRows {
		capAndWeigh = capAndWeighPortable
	}
	state.blocks[lo/seedRows] = capAndWeigh(state.distances[lo:hi], e.current.distances[lo:hi], weights)
}

var unitWeights = [seedRows]float32(slices.Repeat([]float32{1}, seedRows))

// firstCentre pairs every row of a block with centre 0.
var firstCentre [seedRows]int32

func (e *seeder) measureDense(_ *kmeansWorker, lo, hi int) {
	x := e.points.Dense

	for t, trial := range e.trials {
		e.routines.distances(e.tried[t].distances[lo:hi], x.Values[lo*x.Cols:], everyRow[:], x.Row(int(trial)), firstCentre[:], x.Cols)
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
