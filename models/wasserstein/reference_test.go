package wasserstein_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models/wasserstein"
)

// leastCost solves the linear program for the least weighted cost of transport
// from rows to one histogram: centre or, where that is nil, the best there is.
func leastCost(t *testing.T, cost func(i, j int) float64, rows *data.Dense, weights, centre []float32) float64 {
	t.Helper()
	n := rows.Cols
	var objective, sums, equations []float64
	equate := func(sum float64, factor func(r, i, j int) float64) {
		for v := range rows.Rows * n * n {
			equations = append(equations, factor(v/n/n, v/n%n, v%n))
		}
		sums = append(sums, sum)
	}
	one := map[bool]float64{true: 1}
	for row := range rows.Rows {
		for v := range n * n {
			objective = append(objective, float64(weights[row])*cost(v/n, v%n))
		}
		for bin, mass := range shares(rows.Row(row)) {
			equate(mass, func(r, i, _ int) float64 { return one[r == row && i == bin] })
		}
		for bin := range n - 1 { // The last bin's equation follows from the others.
			if centre != nil {
				equate(shares(centre)[bin], func(r, _, j int) float64 { return one[r == row && j == bin] })
			} else if row > 0 {
				equate(0, func(r, _, j int) float64 { return one[r == row && j == bin] - one[r == 0 && j == bin] })
			}
		}
	}
	least, _, err := lp.Simplex(objective, mat.NewDense(len(sums), len(objective), equations), sums, 1e-10, nil)
	must(t, err)
	return least
}

func shares(amounts []float32) (out []float64) {
	total := 0.0
	for _, v := range amounts {
		total += float64(v)
	}
	for _, v := range amounts {
		out = append(out, float64(v)/total)
	}
	return out
}

// drawRows leaves a bin of each row empty.
func drawRows(r *rand.Rand, rows, bins int) *data.Set {
	set := &data.Set{Dense: data.NewDense(rows, bins)}
	for row := range rows {
		for bin := range bins {
			set.Dense.Row(row)[bin] = float32(r.ExpFloat64())
		}
		set.Dense.Row(row)[r.IntN(bins)] = 0
		set.Weights = append(set.Weights, 0.5+r.Float32())
	}
	return set
}

// checkAgainstProgram holds one cluster's centre, and each row's distance from it, to the linear program's.
func checkAgainstProgram(t *testing.T, set *data.Set, cfg wasserstein.Config, cost func(i, j int) float64, allowed float64) {
	t.Helper()
	cfg.Clusters, cfg.Restarts = 1, 1
	model := fit(t, set, cfg)
	reached, centre := 0.0, model.Components.Row(0)
	for r, distance := range predict(t, model, set).Columns[0].Values {
		want := leastCost(t, cost, set.Dense.Slice(r, r+1), []float32{1}, centre)
		if got := math.Pow(distance, float64(max(cfg.Power, 1))); !(math.Abs(got-want) <= allowed) {
			t.Errorf("row %d costs %v, and by the linear program %v", r, got, want)
		}
		reached += float64(set.Weights[r]) * want
	}
	if least := leastCost(t, cost, set.Dense, set.Weights, nil); !(reached-least <= allowed) {
		t.Errorf("the centre %v costs %v, and the best one %v (%d iterations)", centre, reached, least, model.Summary.Curve.Iterations)
	}
}

func TestLineIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for trial := range 12 {
		set, x, power := drawRows(r, 2+trial%3, 5), []float64{3, -1, 0.5, 4, 9}, 1+trial%2
		set.Schema.Columns = []string{"3", "-1", "0.5", "4", "9"}
		checkAgainstProgram(t, set, wasserstein.Config{Power: power}, func(i, j int) float64 { return math.Pow(math.Abs(x[i]-x[j]), float64(power)) }, 2e-5)
	}
}

func TestSinkhornApproachesTheLinearProgram(t *testing.T) {
	r, points := rand.New(rand.NewPCG(3, 4)), matrix(2, 0, 0, 0, 1, 0, 2, 1, 0, 1, 1, 1, 2)
	for _, power := range []int{1, 2} {
		cost := func(i, j int) float64 {
			return math.Pow(math.Hypot(float64(i/3-j/3), float64(i%3-j%3)), float64(power))
		}
		costs := data.NewDense(6, 6)
		for v := range costs.Values {
			costs.Values[v] = float32(cost(v/6, v%6))
		}
		for _, c := range []struct{ regularization, allowed float64 }{{0.05, 0.12}, {0.005, 0.02}} {
			for i, cfg := range []wasserstein.Config{{Grid: wasserstein.Grid{2, 3}, Power: power}, {Coordinates: points, Power: power}, {Cost: costs}} {
				t.Run(fmt.Sprint(power, c, i), func(t *testing.T) {
					cfg.Regularization = c.regularization
					checkAgainstProgram(t, drawRows(r, 3, 6), cfg, cost, c.allowed)
				})
			}
		}
		if power == 2 {
			cfg := wasserstein.Config{Cost: costs, Regularization: 1e-3}
			checkAgainstProgram(t, drawRows(r, 3, 6), cfg, cost, 0.02)
		}
	}
}

// A converged fit on a line is a fixed point, whatever its bounds skipped: each
// centre is as good as a fit to its own rows alone.
func TestCentresAreTheirRowsBarycentres(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		set := drawRows(rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)), 60, rapid.IntRange(3, 9).Draw(rt, "bins"))
		cfg := wasserstein.Config{Clusters: rapid.IntRange(1, 6).Draw(rt, "k"), Power: rapid.IntRange(1, 2).Draw(rt, "power"), Restarts: 1}
		cfg.Iterations = 30
		model := fit(t, set, cfg)
		members, apart := make([][]int, model.Size()), 0.0
		for r, k := range predict(t, model, set).Best {
			members[k] = append(members[k], r)
		}
		cfg.Clusters, cfg.Iterations = 1, 1
		for _, rows := range members {
			apart += fit(t, set.Pick(rows), cfg).Summary.Curve.Objective()
		}
		if together := model.Summary.Curve.Objective(); math.Abs(together-apart) > 1e-5*apart {
			rt.Fatalf("the inertia is %v, and with new centres %v", together, apart)
		}
	})
}
