package tensor_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/tensor"
)

var backend = cpu.New(2)

var must = assert.NoError

func fit(t testing.TB, set *data.Set, cfg tensor.Config) *tensor.Model {
	t.Helper()
	m, err := tensor.Fit(t.Context(), backend, set, cfg)
	must(t, err)
	return m
}

func normal(r *rand.Rand, rows, cols int) *data.Dense {
	m := data.NewDense(rows, cols)
	for i := range m.Values {
		m.Values[i] = float32(r.NormFloat64())
	}
	return m
}

// planted is a tensor with known CP factors.
type planted struct {
	factors []*data.Dense
	// clean has no noise, and nothing missing.
	clean *data.Dense
	set   *data.Set
}

// plant makes a view of the components that in marks with 1, or of all for "".
func plant(r *rand.Rand, scores *data.Dense, in string, noise, missing float64, sizes ...int) planted {
	shape := data.NewTensor("", sizes...)
	p := planted{clean: data.NewDense(scores.Rows, shape.Width())}
	for _, size := range sizes {
		p.factors = append(p.factors, normal(r, size, scores.Cols))
	}
	x, levels := data.NewDense(scores.Rows, shape.Width()), make([]uint32, len(sizes))
	for i := range x.Values {
		shape.Fibre(levels, i%x.Cols)
		for k, term := range scores.Row(i / x.Cols) {
			for m, f := range p.factors {
				term *= f.Row(int(levels[m]))[k]
			}
			if in == "" || in[k] == '1' {
				p.clean.Values[i] += term
			}
		}
		if x.Values[i] = p.clean.Values[i] + float32(noise*r.NormFloat64()); r.Float64() < missing {
			x.Values[i] = float32(math.NaN())
		}
	}
	p.set = &data.Set{Dense: x, Missing: missing > 0, Schema: data.Schema{Tensors: []data.Tensor{shape}}}
	return p
}

// listed returns a dense tensor's cells as a list, without those that are absent.
func listed(t testing.TB, set *data.Set, absent data.Absent) *data.Set {
	shape := set.Schema.Tensors[0]
	list := data.CellList{Tensor: shape, Rows: set.Rows(), Levels: make([][]uint32, len(shape.Modes)+1)}
	list.Tensor.Absent = absent
	levels := make([]uint32, len(list.Levels))
	for i, v := range set.Dense.Values {
		if math.IsNaN(float64(v)) || v == 0 && absent == data.AbsentZero {
			continue
		}
		levels[0] = uint32(i / set.Cols())
		shape.Fibre(levels[1:], i%set.Cols())
		for m, level := range levels {
			list.Levels[m] = append(list.Levels[m], level)
		}
		list.Values = append(list.Values, v)
	}
	out, _, err := list.Set()
	must(t, err)
	return out
}

func join(t testing.TB, sets ...*data.Set) *data.Set {
	var parts []data.ViewPart
	for v, set := range sets {
		parts = append(parts, data.ViewPart{Name: string(rune('a' + v)), Set: set})
	}
	set, err := data.JoinTensors(parts)
	must(t, err)
	return set
}

// matchScore is the factor match score: the mean, under the best pairing of
// components, of the product over the modes of their cosines' sizes.
func matchScore(want, got []*data.Dense) (partners []int, score float64) {
	edges := make([][]eval.Edge, want[0].Cols)
	for k := range edges {
		for l := range got[0].Cols {
			product := 1.0
			for m := range want {
				var ab, aa, bb float64
				for i := range want[m].Rows {
					a, b := float64(want[m].Row(i)[k]), float64(got[m].Row(i)[l])
					ab, aa, bb = ab+a*b, aa+a*a, bb+b*b
				}
				product *= math.Abs(ab) / math.Sqrt(aa*bb)
			}
			if product > 0 {
				edges[k] = append(edges[k], eval.Edge{Column: l, Gain: product})
			}
		}
	}
	partners, total := eval.Match(edges, got[0].Cols)
	return partners, total / float64(len(edges))
}

// fillError returns the RMSE of the filled cells against the clean ones.
func fillError(t testing.TB, m *tensor.Model, set *data.Set, clean *data.Dense) float64 {
	var squares, n float64
	must(t, m.Fill(t.Context(), backend, set, func(c data.Cell, v float32) error {
		squares, n = squares+math.Pow(float64(v-clean.Row(int(c.Row))[c.Column]), 2), n+1
		return nil
	}))
	return math.Sqrt(squares / n)
}
