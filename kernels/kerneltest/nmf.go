package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// nmfCase is a matrix's shape and a rank. A density of 1 makes it dense.
type nmfCase struct {
	rows, cols, rank int
	density          float64
}

// nmfCases cross the ends of vectors, tiles, pieces and segments. The large
// ones, which an emulator has no time for, reach every rank's kernel and many jobs.
func nmfCases(large bool) []nmfCase {
	cases := []nmfCase{
		{1, 1, 1, 1}, {1, 1, 1, 0.99}, {9, 40, 3, 0.3}, {3, 2300, 20, 0.5}, {7, 20, 50, 0.4}, {5, 12, 100, 0.5},
		{3, 9, 200, 0.5}, {3, 4, 300, 0.7}, {11, 19, 5, 1}, {4, 9, 70, 1},
	}
	if large {
		cases = append(cases, nmfCase{1700, 5, 3, 1}, nmfCase{100, 201, 3, 1}, nmfCase{2, 200, 70, 1}, nmfCase{1, 9000, 2, 0.6}, nmfCase{1200, 100, 3, 0.08}, nmfCase{1, 2, kernels.MaxNMFRank, 0.99})
		cases = append(cases, nmfCase{1100, 7, 2, 0.5}, nmfCase{1700, 65, 2, 1}, nmfCase{40, 70, 20, 0.02})
		for rank := 16; rank <= 208; rank += 16 {
			cases = append(cases, nmfCase{3, 65, rank - 1, 0.1})
		}
	}
	return cases
}

// matrix has small and large counts, fractions, stored zeros, and an empty row and column.
func (c nmfCase) matrix(r *rand.Rand) kernels.Matrix {
	dense, sparse := data.NewDense(c.rows, c.cols), &data.Sparse{Cols: c.cols, Offsets: []int64{0}}
	for i := range c.rows {
		for j := range c.cols {
			if i != 1 && j != 2 && r.Float64() < c.density {
				x := []float32{1, 1, 2, 5, 9, 300, 0, 0.25, 7.5}[r.IntN(9)]
				dense.Row(i)[j], sparse.Index, sparse.Values = x, append(sparse.Index, uint32(j)), append(sparse.Values, x)
			}
		}
		sparse.Offsets = append(sparse.Offsets, int64(len(sparse.Index)))
	}
	if c.density == 1 {
		return kernels.Matrix{Dense: dense}
	}
	return kernels.Matrix{Sparse: sparse}
}

// positiveFactor spreads its values over a few orders of magnitude, with some zeros.
func positiveFactor(r *rand.Rand, rows, rank int) *data.Dense {
	m := data.NewDense(rows, rank)
	for i := range m.Values {
		if i%rank == 0 || r.IntN(10) > 0 {
			m.Values[i] = float32(math.Exp(r.NormFloat64()) / math.Sqrt(float64(rank)))
		}
	}
	return m
}

// nmfCheck holds what one check has put on a backend, and records its results.
type nmfCheck struct {
	*testing.T
	backend kernels.Backend
	random  *rand.Rand
	results *[]any
}

func (c nmfCheck) upload(m *data.Dense) kernels.Factor {
	f, err := kernels.UploadFactor(c.backend, m)
	must(c.T, err)
	c.Cleanup(func() { must(c.T, f.Close()) })
	return f
}

// factor returns a new random factor, and its values.
func (c nmfCheck) factor(rows, rank int) (kernels.Factor, [][]float64) {
	m := positiveFactor(c.random, rows, rank)
	return c.upload(m), inFloat64(m)
}

func (c nmfCheck) open(m kernels.Matrix) kernels.MatrixRun {
	run, err := c.backend.OpenMatrix(m)
	must(c.T, err)
	c.Cleanup(func() { must(c.T, run.Close()) })
	return run
}

func (c nmfCheck) near(what string, got, want, allowed float64) {
	c.Helper()
	if *c.results = append(*c.results, got); !(math.Abs(got-want) <= allowed) {
		c.Fatalf("%s is %v, not %v", what, got, want)
	}
}

// holds compares a factor with want, to a relative and an absolute tolerance.
func (c nmfCheck) holds(what string, f kernels.Factor, want [][]float64, relative, absolute float64) {
	c.Helper()
	got, err := kernels.DownloadFactor(f)
	must(c.T, err)
	*c.results = append(*c.results, got)
	for r, row := range want {
		for k, v := range row {
			if have := float64(got.Row(r)[k]); !(math.Abs(have-v) <= relative*v+absolute) {
				c.Fatalf("%s: row %d, component %d is %v, not %v", what, r, k, have, v)
			}
		}
	}
}

// NMF checks the kernels of non-negative factorisation against a float64
// reference. It also checks that any further backends give the first one's bytes.
func NMF(t *testing.T, large bool, backends ...kernels.Backend) {
	each := func(name string, check func(nmfCheck)) {
		t.Run(name, func(t *testing.T) {
			results := make([][]any, len(backends))
			for i, b := range backends {
				check(nmfCheck{t, b, rand.New(rand.NewPCG(1, 2)), &results[i]})
				if !reflect.DeepEqual(results[i], results[0]) {
					t.Errorf("%v and %v differ", b, backends[0])
				}
			}
		})
	}
	for _, shape := range nmfCases(large) {
		name := fmt.Sprintf("%dx%d, rank %d, density %g", shape.rows, shape.cols, shape.rank, shape.density)
		each(name+"/passes", func(c nmfCheck) { c.passes(shape) })
		each(name+"/steps", func(c nmfCheck) { c.steps(max(shape.rows, shape.cols%1000), shape.rank) })
	}
	each("floor", nmfCheck.floor)
	each("refusals", nmfCheck.refusals)
}

// nmfVariant is one use of the passes. With no repeats, only the loss is taken.
type nmfVariant struct {
	divergence kernels.Divergence
	observed   bool
	rule       kernels.Multiplicative
	repeats    int
}

func (c nmfCheck) passes(shape nmfCase) {
	m := shape.matrix(c.random)
	run, rate := c.open(m), positiveFactor(c.random, shape.rank, 1).Values
	variants := []nmfVariant{
		{kernels.KL, false, kernels.Multiplicative{Rate: rate, L2: 0.5}, 2},
		{kernels.KL, false, kernels.Multiplicative{Rate: rate, Prior: kernels.MinShape, Geometric: true, Measure: true}, 1},
		{kernels.Frobenius, false, kernels.Multiplicative{}, 0},
		{kernels.Frobenius, true, kernels.Multiplicative{}, 1},
		{kernels.KL, true, kernels.Multiplicative{Rate: rate}, 1},
		{kernels.Tables, false, kernels.Multiplicative{Rate: rate, Prior: 0.3, Geometric: true}, 1},
	}
	for _, side := range []kernels.Side{kernels.ByRows, kernels.ByColumns} {
		entries := nmfEntries(m, side)
		other, b := c.factor(m.Len(side.Other()), shape.rank)
		for i, v := range variants {
			if m.Len(side) > 2000 && m.Len(side.Other()) < 10 && i > 0 {
				continue // Thousands of tiny rows are slow to emulate, and show nothing new.
			}
			if m.Dense != nil && i > 1 {
				v.repeats = 0
			}
			own, a := c.factor(m.Len(side), shape.rank)
			c.pass(run, kernels.NMFPass{Side: side, Own: own, Other: other, Divergence: v.divergence, Observed: v.observed}, v, entries, a, b)
		}
		c.holds("the other factor", other, b, 0, 0)
	}
}

func (c nmfCheck) pass(run kernels.MatrixRun, p kernels.NMFPass, v nmfVariant, entries []nmfEntry, own, other [][]float64) {
	what := fmt.Sprintf("side %d, divergence %d, observed %t, geometric %t", p.Side, p.Divergence, p.Observed, v.rule.Geometric)
	loss, err := run.Loss(p)
	must(c.T, err)
	want, size := nmfLossReference(entries, p, own, other)
	if c.near(what+": the loss", loss, want, 1e-5*size); v.repeats == 0 {
		return
	}
	if v.repeats > 1 || p.Observed && p.Divergence == kernels.KL {
		c.sums(what, run, p, entries, own, other)
	}
	got, err := run.Update(p, v.rule, v.repeats)
	must(c.T, err)
	var sums kernels.UpdateSums
	for range v.repeats {
		above, below := nmfSumsReference(entries, p, own, other)
		sums = nmfRuleReference(v.rule, own, above, below)
	}
	c.holds(what, p.Own, own, 5e-5, 0)
	for k, mean := range sums.Means {
		c.near(what+": a sum of means", got.Means[k], mean, 5e-5*mean)
	}
	c.near(what+": the shapes' sum", got.Shapes, sums.Shapes, 5e-5*math.Abs(sums.Shapes))
}

// sums checks Sums. The update that follows shows that it changed no factor of the pass.
func (c nmfCheck) sums(what string, run kernels.MatrixRun, p kernels.NMFPass, entries []nmfEntry, own, other [][]float64) {
	s, _ := c.factor(p.Own.Shape())
	d, before := c.factor(p.Own.Shape())
	must(c.T, run.Sums(p, s, d))
	above, below := nmfSumsReference(entries, p, own, other)
	if !p.Observed {
		below = before
	}
	c.holds(what+": S", s, above, 5e-5, 0)
	c.holds(what+": D", d, below, 5e-5, 0)
}

func (c nmfCheck) steps(rows, rank int) {
	own, a := c.factor(rows, rank)
	s, above := c.factor(rows, rank)
	d, below := c.factor(rows, rank)
	rule := kernels.Multiplicative{Rate: positiveFactor(c.random, rank, 1).Values, L2: 0.25}
	sums, err := c.backend.Rescale(own, s, d, rule)
	must(c.T, err)
	for k, mean := range nmfRuleReference(rule, a, above, below).Means {
		c.near("a sum of rescaled means", sums.Means[k], mean, 5e-5*mean)
	}
	c.holds("Rescale", own, a, 1e-6, 0)

	// The last component is one that the objective does not depend on.
	basis, targets := positiveFactor(c.random, rank, 8), positiveFactor(c.random, rows, rank)
	clear(basis.Row(rank - 1))
	for r := range rows {
		targets.Row(r)[rank-1] = 0
	}
	descent := kernels.Descent{Out: own, Start: s, Targets: c.upload(targets), Sweeps: 1}
	vectors := inFloat64(basis)
	for _, u := range vectors {
		for _, v := range vectors {
			descent.Gram = append(descent.Gram, float32(plainDot(u, v)))
		}
	}
	for k := range rank - 1 {
		descent.Gram[k*rank+k] += 0.5
	}
	for range 2 {
		fit, err := c.backend.Descend(descent)
		must(c.T, err)
		want := descentReference(descent, above, inFloat64(targets))
		c.holds("Descend", own, above, 1e-4, 1e-5)
		c.near("the descent's fit", fit, want, 1e-4*math.Abs(want)+1e-5)
		descent.Start, descent.L1, descent.L2, descent.Sweeps = own, 0.01, 0.1, 2
	}

	must(c.T, c.backend.Extrapolate(d, d, own, 0.75))
	for r, row := range below {
		for k, from := range row {
			row[k] = max(0, above[r][k]+0.75*(above[r][k]-from))
		}
	}
	c.holds("Extrapolate", d, below, 2e-4, 2e-5)
}

// floor checks that a value that the data supports neither stays at zero nor
// becomes subnormal, and that a column of zeros in the other factor gives no NaN.
func (c nmfCheck) floor() {
	x := &data.Dense{Rows: 1, Cols: 2, Values: []float32{4, 3}}
	for _, m := range []kernels.Matrix{{Dense: x}, {Sparse: (&data.Set{Dense: x}).Counts()}} {
		own := c.upload(&data.Dense{Rows: 1, Cols: 4, Values: []float32{1, 0, 1e-30, 1}})
		other := c.upload(&data.Dense{Rows: 2, Cols: 4, Values: []float32{1, 1, 1, 0, 0, 0, 0, 0}})
		_, err := c.open(m).Update(kernels.NMFPass{Own: own, Other: other}, kernels.Multiplicative{Rate: []float32{1, 1, 1, 0}}, 1)
		must(c.T, err)
		c.holds("the floor", own, [][]float64{{4, kernels.MinFactor, kernels.MinFactor, 0}}, 1e-6, 0)
	}
}

func (c nmfCheck) refusals() {
	run := c.open(nmfCase{3, 4, 2, 1}.matrix(c.random))
	w, _ := c.factor(3, 2)
	h, _ := c.factor(4, 2)
	wide, _ := c.factor(1, kernels.MaxNMFRank+1)
	update := func(p kernels.NMFPass, rule kernels.Multiplicative, repeats int) error {
		_, err := run.Update(p, rule, repeats)
		return err
	}
	good, plain := kernels.NMFPass{Own: w, Other: h}, kernels.Multiplicative{}
	_, lossErr := run.Loss(kernels.NMFPass{Own: w, Other: h, Divergence: 7})
	_, descentErr := c.backend.Descend(kernels.Descent{Out: w, Start: w, Targets: h, Gram: make([]float32, 4), Sweeps: 1})
	_, rescaleErr := c.backend.Rescale(w, w, h, plain)
	if at := slices.Index([]error{
		lossErr, descentErr, update(good, plain, 0),
		update(kernels.NMFPass{Own: h, Other: w}, plain, 1),
		update(kernels.NMFPass{Own: w}, plain, 1),
		update(kernels.NMFPass{Own: w, Other: h, Divergence: kernels.Tables}, plain, 1),
		update(good, kernels.Multiplicative{Rate: []float32{1}}, 1),
		update(good, kernels.Multiplicative{Rate: []float32{1, float32(math.NaN())}}, 1),
		update(good, kernels.Multiplicative{Geometric: true}, 1),
		rescaleErr, run.Sums(good, w, w), c.backend.Extrapolate(w, h, w, 1), c.backend.Extrapolate(wide, wide, wide, 1),
	}, nil); at >= 0 {
		c.Errorf("wrong call %d was accepted", at)
	}
}
