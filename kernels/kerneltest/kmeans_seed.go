package kerneltest

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/kernels"
)

// checkSeeding follows a run's choices with the reference's potentials. The
// grid cases of one column run out of distinct rows.
func checkSeeding(d *kmeansData, run kernels.KMeansRun) error {
	s := kernels.Seeding{Trials: []int{1, 3, 9, kernels.MaxTrials}[(d.cols+d.clusters)%4], Distances: make([]float32, d.rows)}
	for r := range s.Distances {
		exact, _ := d.distance(r, d.x.Row(0))
		s.Distances[r] = float32(exact)
	}
	steps := 5
	if d.cols < 3 {
		steps = 35
	}
	for range steps * s.Trials {
		s.Draws = append(s.Draws, 1e-9+d.random.Float64()*(1-2e-9))
	}
	chosen, err := run.Seed(s)
	if err != nil {
		return err
	}
	potentials, err := d.followSeeding(s, chosen)
	if err != nil || len(chosen) < 3 {
		return err
	}
	s.Floor = (potentials[1] + potentials[2]) / 2
	early, err := run.Seed(s)
	if err == nil && !slices.Equal(early, chosen[:2]) {
		return fmt.Errorf("with a floor it chose %v, want %v", early, chosen[:2])
	}
	return err
}

// followSeeding returns the potential at the start and after each step.
func (d *kmeansData) followSeeding(s kernels.Seeding, chosen []int32) ([]float64, error) {
	masses := make([]float64, d.rows)
	for r, distance := range s.Distances {
		masses[r] = d.points.Weight(r) * float64(distance)
	}
	potentials := []float64{floats.Sum(masses)}
	for step, got := range chosen {
		potential, best := potentials[step], math.Inf(1)
		// Rounding can move a draw to a neighbouring row, so allow for either.
		const rounding = 1e-6
		var taken []float64
		for _, u := range s.Draws[step*s.Trials:][:s.Trials] {
			first, last := drawRow(masses, (u-rounding)*potential), drawRow(masses, (u+rounding)*potential)
			if first == last {
				best = min(best, floats.Sum(d.lowered(masses, first)))
			}
			if first <= int(got) && int(got) <= last && masses[got] > 0 {
				taken = d.lowered(masses, int(got))
			}
		}
		if taken == nil {
			return nil, fmt.Errorf("step %d chose row %d, which no draw picks", step, got)
		}
		masses, potentials = taken, append(potentials, floats.Sum(taken))
		if potentials[step+1] > best*(1+1e-5) {
			return nil, fmt.Errorf("step %d left the potential %g, where a trial leaves %g", step, potentials[step+1], best)
		}
	}
	if left := potentials[len(chosen)]; len(chosen) != s.Steps() && left > 0 {
		return nil, fmt.Errorf("it took %d of %d steps and left the potential %g", len(chosen), s.Steps(), left)
	}
	return potentials, nil
}

// drawRow returns the first row at which the running mass exceeds target, or the last.
func drawRow(masses []float64, target float64) int {
	for r, mass := range masses {
		if target -= mass; target < 0 {
			return r
		}
	}
	return len(masses) - 1
}

// lowered returns each row's weight·D once a row has become a centre.
func (d *kmeansData) lowered(masses []float64, centre int) []float64 {
	out := make([]float64, len(masses))
	for r, mass := range masses {
		exact, _ := d.distance(r, d.x.Row(centre))
		out[r] = min(mass, d.points.Weight(r)*exact)
	}
	return out
}
