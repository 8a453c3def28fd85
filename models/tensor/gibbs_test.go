package tensor

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
)

// jointTrainer holds a whole tensor, one that lacks cells, and a matrix, all tiny.
func jointTrainer(t *testing.T, sweeps int) *trainer {
	const rows = 3
	var parts []data.ViewPart
	for v, sizes := range [][]int{{2, 3}, {3, 2}, {2}} {
		shape := data.NewTensor("", sizes...)
		set := &data.Set{Dense: data.NewDense(rows, shape.Width()), Missing: v == 1, Schema: data.Schema{Tensors: []data.Tensor{shape}}}
		for i := 0; set.Missing && i < len(set.Dense.Values); i += 4 {
			set.Dense.Values[i] = float32(math.NaN())
		}
		parts = append(parts, data.ViewPart{Name: fmt.Sprint("v", v), Set: set})
	}
	set, err := data.JoinTensors(parts)
	if err != nil {
		t.Fatal(err)
	}
	cfg := &Config{Rank: 2, Method: Bayes}
	cfg.Iterations = 8 * sweeps // The burn-in's last quarter has no greedy moves, and no averaging.
	tr := &trainer{cfg: cfg, slicer: newSlicer(newWorkspace(cpu.New(1)), cutBlocks(set, true))}
	if err := tr.settleRanks(); err != nil {
		t.Fatal(err)
	}
	tr.state = tr.newState()
	return tr
}

// drawPrior follows the model as the package comment states it, with none of the sampler's code.
func (t *trainer) drawPrior(r *rand.Rand) {
	for k := range t.cfg.Rank {
		normals := func(m *data.Dense, spread float64) {
			for i := range m.Rows {
				m.Row(i)[k] = float32(spread * r.NormFloat64())
			}
		}
		normals(t.scores.values, 1)
		chance := r.Float64()
		for v, p := range t.state.views {
			for _, f := range p.modes {
				normals(f.values, 1)
			}
			on, slab := math.Floor(r.Float64()+chance), r.ExpFloat64()
			normals(t.loadings(v), on/math.Sqrt(slab))
			t.on.Row(v)[k], t.slabs.Row(v)[k], p.core.Values[k] = float32(on), float32(slab), 1
			t.noise.Values[v] = float32(r.ExpFloat64())
		}
	}
}

// eachFitted visits view v's known cells, with the model's values for them.
func (t *trainer) eachFitted(v int, visit func(cell *float32, fitted float64)) {
	b, at := t.blocks[v], 0
	b.eachValue(func(c int, cell *float32) {
		row := at / b.width
		for b.x.Sparse != nil && int64(at) >= b.x.Sparse.Offsets[row+1] {
			row++
		}
		sum := 0.0
		for k, term := range t.scores.values.Row(row) {
			for m, level := range b.fibre(c) {
				term *= t.state.views[v].modes[m].values.Row(int(level))[k]
			}
			sum += float64(term)
		}
		visit(cell, sum)
		at++
	})
}

func (t *trainer) drawCells(r *rand.Rand) {
	for v, b := range t.blocks {
		b.unit, b.squares = 1, 0
		t.eachFitted(v, func(cell *float32, fitted float64) {
			*cell = float32(fitted + r.NormFloat64()/math.Sqrt(float64(t.noise.Values[v])))
			b.squares += float64(*cell) * float64(*cell)
		})
		t.do(b.Close)
	}
	t.do(t.Close)
	t.joined = nil
}

// jointStatistics have light tails, though the loadings do not.
func (t *trainer) jointStatistics(record func(name string, view int, value float64)) {
	squares := func(m *data.Dense) float64 { return dot(m.Values, m.Values) }
	record("scores", 0, squares(t.scores.values))
	for v, b := range t.blocks {
		noise, errs, slabbed := float64(t.noise.Values[v]), 0.0, 0.0
		t.eachFitted(v, func(cell *float32, fitted float64) { errs += math.Pow(float64(*cell)-fitted, 2) })
		for k, slab := range t.slabs.Row(v) {
			slabbed += float64(slab) * columnDot(t.loadings(v), k, k)
		}
		record("switches", v, squares(t.on.Slice(v, v+1)))
		record("switches shared with the next view", v, dot(t.on.Row(v), t.on.Row((v+1)%len(t.blocks))))
		record("slabs", v, math.Log(float64(t.slabs.Row(v)[0])*float64(t.slabs.Row(v)[1])))
		record("loadings over their slabs", v, slabbed)
		record("noise", v, math.Log(noise))
		record("errors over the noise", v, errs*noise)
		for _, f := range without(t.state.views[v].modes, b.largestMode()) {
			record("other mode", v, squares(f.values))
		}
	}
}

// A draw from the prior is a draw from the posterior of the cells that it generates, so
// right sweeps leave every statistic's mean as it was (Geweke 2004).
func TestGibbsKeepsTheJointDistribution(t *testing.T) {
	const chains, length, limit = 1200, 3, 4
	type statistic struct {
		name string
		view int
	}
	tr, r, changes := jointTrainer(t, chains*length), rand.New(rand.NewPCG(1, 2)), map[statistic][]float64{}
	defer func() {
		if tr.closeInto(&tr.err); tr.err != nil {
			t.Error(tr.err)
		}
	}()
	for chain := range chains {
		tr.drawPrior(r)
		tr.drawCells(r)
		tr.jointStatistics(func(name string, view int, value float64) {
			changes[statistic{name, view}] = append(changes[statistic{name, view}], -value)
		})
		for sweep := range length {
			tr.stepGibbs(tr.cfg.Iterations/2 - chain*length - sweep)
		}
		tr.jointStatistics(func(name string, view int, value float64) { changes[statistic{name, view}][chain] += value })
	}
	for s, values := range changes {
		mean, spread := stat.MeanStdDev(values, nil)
		if z := mean / spread * math.Sqrt(chains); !(math.Abs(z) < limit) {
			t.Errorf("%s of view %d: the mean moved by %.3g, which is %.1f standard errors", s.name, s.view, mean, z)
		}
	}
}
