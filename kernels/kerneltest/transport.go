package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// transportCase is a grid of bins, whose squared distances are multiplied by sharpness.
type transportCase struct {
	shape     []int
	sharpness float32
	rows      int
}

func (c transportCase) draw(r *rand.Rand) (t kernels.Transport, centres *data.Dense) {
	bins := 1
	for _, n := range c.shape {
		axis := data.NewDense(n, n)
		for i := range axis.Values {
			axis.Values[i] = c.sharpness * float32((i/n-i%n)*(i/n-i%n))
		}
		t.Axes, bins = append(t.Axes, axis), bins*n
	}
	t.Rows = drawHistograms(r, c.rows, bins)
	return t, drawHistograms(r, 2, bins)
}

// drawHistograms leaves about half of the bins empty, and all but one in the second row.
func drawHistograms(r *rand.Rand, rows, bins int) *data.Dense {
	m, masses := data.NewDense(rows, bins), make([]float64, bins)
	for row := range rows {
		for i := range masses {
			if masses[i] = 0; row != 1 {
				masses[i] = max(r.NormFloat64(), 0)
			}
		}
		masses[r.IntN(bins)]++
		total := floats.Sum(masses)
		for i, mass := range masses {
			m.Row(row)[i] = float32(mass / total)
		}
	}
	return m
}

// plainSoft is soft(potential + log mass), in float64. A nil mass is all ones.
func plainSoft(axes []*data.Dense, potential []float64, mass []float32) []float64 {
	out, terms := make([]float64, len(potential)), []float64{}
	for i := range out {
		terms = terms[:0]
		for j, term := range potential {
			if mass != nil && mass[j] == 0 {
				continue
			} else if mass != nil {
				term += math.Log(float64(mass[j]))
			}
			for a, p, q := len(axes)-1, i, j; a >= 0; a-- {
				n := axes[a].Rows
				term, p, q = term-float64(axes[a].Values[p%n*n+q%n]), p/n, q/n
			}
			terms = append(terms, term)
		}
		out[i] = floats.LogSumExp(terms)
	}
	return out
}

// plainSinkhorn follows the contract of kernels.Pairs for one pair, where a nil a
// is b itself. It returns the cost and the state to keep.
func plainSinkhorn(axes []*data.Dense, p kernels.Pairs, a, b []float32, h []float64, ceiling float64) (cost float64, soft []float64) {
	f, g := make([]float64, len(b)), make([]float64, len(b))
	if p.Warm {
		floats.ScaleTo(g, -1, h)
	}
	for age := 0; age == 0 || age < p.Iterations && cost <= ceiling; age++ {
		relax := float64(p.Relax) * float64(min(age, 1))
		move := func(x, target float64) float64 { return target + min(relax*(target-x), kernels.MaxOvershoot) }
		if cost, soft = 0, plainSoft(axes, g, b); a == nil {
			for i, s := range soft {
				cost, g[i] = cost+float64(b[i])*(g[i]-s), (g[i]-s)/2
			}
			continue
		}
		for i, s := range soft {
			f[i] = move(f[i], -s)
			cost += float64(a[i]) * f[i]
		}
		soft = plainSoft(axes, f, a)
		for i, s := range soft {
			cost, g[i] = cost-float64(b[i])*s, move(g[i], -s)
		}
	}
	return cost, soft
}

// transportRig compares a run with the reference, and collects its results.
type transportRig struct {
	*testing.T
	kernels.Transport
	run     kernels.TransportRun
	centres *data.Dense
	state   [][]float64
	results *[]float64
}

func (r transportRig) near(what string, got, want []float64) {
	r.Helper()
	*r.results = append(*r.results, got...)
	scale := 1 + floats.Norm(want, math.Inf(1))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 3e-5*scale) {
			r.Fatalf("%s: value %d is %v, not %v", what, i, got[i], want[i])
		}
	}
}

func (r transportRig) checkPairs(what string, p kernels.Pairs) {
	want := make([]float64, len(p.From))
	p.Centres, p.Costs = r.centres, make([]float64, len(p.From))
	must(r.T, r.run.Costs(p))
	for i, from := range p.From {
		a, b, ceiling := []float32(nil), r.Rows.Row(int(from)), math.Inf(1)
		if p.To != nil {
			a, b = b, r.centres.Row(int(p.To[i])-r.Rows.Rows)
		}
		if p.Ceilings != nil {
			ceiling = p.Ceilings[i]
		}
		var h []float64
		if want[i], h = plainSinkhorn(r.Axes, p, a, b, r.state[from], ceiling); p.Keep {
			r.state[from] = h
		}
	}
	r.near(what, p.Costs, want)
}

func (r transportRig) checkBalance(labels []int32) {
	bins, size := r.Rows.Cols, len(r.centres.Values)
	b := kernels.Balance{LogCentres: data.NewDense(2, bins), Labels: labels, Means: make([]float64, size), Scalings: r.centres.Values, Softened: make([]float32, size)}
	for i, mass := range r.centres.Values {
		b.LogCentres.Values[i] = float32(math.Log(float64(mass) + 1e-6))
	}
	want := make([]float64, size)
	for row, k := range labels {
		b.Shares = append(b.Shares, 1/float32(len(labels)+row))
		f := plainSoft(r.Axes, floats.SubTo(make([]float64, bins), num.Convert[float64](b.LogCentres.Row(int(k))), r.state[row]), nil)
		floats.Scale(-1, f)
		r.state[row] = plainSoft(r.Axes, f, r.Rows.Row(row))
		floats.AddScaled(want[int(k)*bins:][:bins], float64(b.Shares[row]), r.state[row])
	}
	must(r.T, r.run.Balance(b))
	r.near("means", b.Means, want)
	r.near("softened", num.Convert[float64](b.Softened[bins:]), plainSoft(r.Axes, num.Convert[float64](r.centres.Row(1)), nil))
}

func (r transportRig) check() {
	var from, to, labels []int32
	var ceilings []float64
	for row := range int32(r.Rows.Rows) {
		from, to, labels = append(from, row), append(to, int32(r.Rows.Rows)+row/2%2), append(labels, row/2%2)
		ceilings, r.state = append(ceilings, []float64{1e30, -1e30, 1e30}[row%3]), append(r.state, make([]float64, r.Rows.Cols))
	}
	r.checkPairs("selves", kernels.Pairs{From: from, Iterations: 3})
	r.checkPairs("cold", kernels.Pairs{From: from, To: to, Iterations: 3, Relax: 0.5, Ceilings: ceilings, Keep: true})
	r.checkBalance(labels)
	state := make([]float32, len(r.Rows.Values))
	must(r.T, r.run.ReadState(state))
	r.near("state", num.Convert[float64](state), slices.Concat(r.state...))
	state[0], r.state[0][0] = 1, 1
	must(r.T, r.run.WriteState(state))
	r.checkPairs("warm", kernels.Pairs{From: from, To: to, Iterations: 2, Relax: 0.5, Warm: true})

	loose, twice := kernels.Pairs{Centres: r.centres, From: from, To: to, Iterations: 50, Tolerance: 1e30, Costs: ceilings}, make([]float64, len(from))
	must(r.T, r.run.Costs(loose))
	loose.Iterations, loose.Tolerance, loose.Costs = 1, 0, twice
	must(r.T, r.run.Costs(loose))
	r.near("stopped by the tolerance", ceilings, twice)

	loose.To = slices.Repeat([]int32{int32(r.Rows.Rows) + 2}, len(to))
	if r.run.Costs(loose) == nil || r.run.Balance(kernels.Balance{}) == nil || r.run.WriteState(state[1:]) == nil {
		r.Error("a missing centre, an empty pass or a short state was accepted")
	}
}

// Transports checks a backend's transport against plain loops in float64. growth
// multiplies the rows. The results must not depend on the number of threads.
func Transports(t *testing.T, backend kernels.TransportBackend, growth int) (results []float64) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range []transportCase{{[]int{1}, 1, 2}, {[]int{5}, 1, 19 * growth}, {[]int{37}, 2, 3}, {[]int{4, 9}, 0.7, 3}, {[]int{5, 3}, 900, 3 * growth}, {[]int{2, 3, 4}, 30, 3}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			spec, centres := c.draw(random)
			run, err := backend.OpenTransport(spec)
			must(t, err)
			transportRig{T: t, Transport: spec, run: run, centres: centres, results: &results}.check()
			must(t, run.Close())
		})
	}
	t.Run("many bins", func(t *testing.T) { checkPointMasses(t, backend) })
	for _, power := range []int{1, 2} {
		for _, bins := range []int{1, 2, 23} {
			checkLine(transportRig{T: t, results: &results}, backend, drawHistograms(random, 9*growth, bins), power)
		}
	}
	return results
}

// checkPointMasses has more bins than a GPU's shared memory holds. The only plan
// between two points costs what the ground does.
func checkPointMasses(t *testing.T, backend kernels.TransportBackend) {
	spec, _ := transportCase{[]int{15, 15, 14}, 3, 2}.draw(rand.New(rand.NewPCG(1, 1)))
	clear(spec.Rows.Values)
	spec.Rows.Values[0], spec.Rows.Values[len(spec.Rows.Values)-1] = 1, 1
	run, err := backend.OpenTransport(spec)
	must(t, err)
	p := kernels.Pairs{From: []int32{0}, To: []int32{1}, Costs: []float64{0}, Iterations: 1}
	if must(t, run.Costs(p)); !(math.Abs(p.Costs[0]-3*(14*14+14*14+13*13)) < 0.01) {
		t.Errorf("opposite corners cost %v", p.Costs[0])
	}
	must(t, run.Close())
}

// checkLine compares with the overlap of each two bins' spans of the running sums.
func checkLine(r transportRig, backend kernels.TransportBackend, rows *data.Dense, power int) {
	spec, bins := kernels.Transport{Rows: rows, Power: power}, rows.Cols
	for i := range bins {
		spec.Positions = append(spec.Positions, float64(i*i)/50-1)
	}
	for row := range rows.Rows {
		sums := floats.CumSum(make([]float64, bins), num.Convert[float64](rows.Row(row)))
		for i, sum := range sums {
			rows.Row(row)[i] = float32(sum / sums[bins-1])
		}
	}
	p, want := kernels.Pairs{Centres: rows.Slice(0, 3), Costs: make([]float64, rows.Rows)}, make([]float64, rows.Rows)
	for row := range want {
		p.From, p.To = append(p.From, int32(row)), append(p.To, int32(rows.Rows+row/2%3))
		a, b := num.Convert[float64](append([]float32{0}, rows.Row(row)...)), num.Convert[float64](append([]float32{0}, rows.Row(row/2%3)...))
		for i, x := range spec.Positions {
			for j, y := range spec.Positions {
				want[row] += max(min(a[i+1], b[j+1])-max(a[i], b[j]), 0) * math.Pow(math.Abs(x-y), float64(power))
			}
		}
	}
	run, err := backend.OpenTransport(spec)
	must(r.T, err)
	must(r.T, run.Costs(p))
	r.near(fmt.Sprintf("a line of %d bins at power %d", bins, power), p.Costs, want)
	must(r.T, run.Close())
}

// BenchmarkTransport times ten iterations for each of so many pairs, on a grid of that shape.
func BenchmarkTransport(b *testing.B, backend kernels.TransportBackend, pairs int, shape ...int) {
	const iterations = 10
	longest := float32(slices.Max(shape))
	spec, centres := transportCase{shape, 64 / (longest * longest), pairs}.draw(rand.New(rand.NewPCG(1, 2)))
	run, err := backend.OpenTransport(spec)
	if err != nil {
		b.Fatal(err)
	}
	p := kernels.Pairs{Centres: centres, To: slices.Repeat([]int32{int32(pairs)}, pairs), Costs: make([]float64, pairs), Iterations: iterations, Relax: 0.5}
	for row := range int32(pairs) {
		p.From = append(p.From, row)
	}
	for b.Loop() {
		if err := run.Costs(p); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*pairs*iterations), "ns/iteration")
	if err := run.Close(); err != nil {
		b.Fatal(err)
	}
}
