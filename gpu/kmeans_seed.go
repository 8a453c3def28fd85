//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// The entries of a seeding's state, as in kernels/cuda/kmeans_seed.cu.
const (
	seedChosen = iota + 1
	seedEnded
	seedStateSize
)

// seedQueue steps are launched between looks at whether they have ended.
const seedQueue = 32

type kmeansSeeder struct {
	*kmeansRun
	kernels.Seeding
	tried                 buffer[float32]
	masses, draws         buffer[float64]
	trials, state, chosen buffer[int32]
}

func (r *kmeansRun) Seed(s kernels.Seeding) (_ []int32, err error) {
	if err := s.Validate(r.points); err != nil {
		return nil, err
	}
	masses := make([]float64, cover(len(s.Distances), warpSize).blocks)
	for row, d := range s.Distances {
		masses[row/warpSize] += r.points.Weight(row) * float64(d)
	}
	e := &kmeansSeeder{kmeansRun: r, Seeding: s}
	mem, err := r.backend.allocate(needScratch(&e.tried, s.Trials*len(s.Distances)), needScratch(&e.masses, s.Trials*len(masses)), needScratch(&e.draws, len(s.Draws)),
		needScratch(&e.trials, s.Trials), needScratch(&e.state, seedStateSize), needScratch(&e.chosen, s.Steps()))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, mem.free()) }()
	if err := cmp.Or(e.tried.upload(s.Distances), e.masses.upload(masses), e.draws.upload(s.Draws), e.state.zero()); err != nil {
		return nil, err
	}
	var state [seedStateSize]int32
	for step := 0; state[seedEnded] == 0; step++ {
		if err = e.step(step); err == nil && (step == s.Steps() || step%seedQueue == seedQueue-1) {
			err = e.state.download(state[:])
		}
		if err != nil {
			return nil, err
		}
	}
	chosen := make([]int32, state[seedChosen])
	return chosen, e.chosen.download(chosen)
}

// step takes the best of the last step's trials, if any, and draws its own.
func (e *kmeansSeeder) step(step int) error {
	rows, measured := e.points.Rows(), 0
	if step > 0 {
		measured = e.Trials
		err := e.backend.launch("kmeans_seed.measure_trials", cover(rows*kmeansTeam, warpSize*kmeansTeam),
			e.values, e.offsets, e.index, rows, e.points.Cols(), e.weights, e.trials, e.Trials, e.state, e.tried, e.masses)
		if err != nil {
			return err
		}
	}
	return e.backend.launch("kmeans_seed.choose", grid{blocks: 1, threads: e.Trials * warpSize},
		e.tried, e.masses, e.weights, rows, measured, e.draws.slice(int64(step*e.Trials), e.draws.length), e.Floor, e.trials, e.state, e.chosen)
}
