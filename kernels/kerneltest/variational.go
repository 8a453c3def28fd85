package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// variationalCase has documents of up to longest entries, one of them that long and one empty.
type variationalCase struct {
	docs, words, topics, longest int
	alpha, beta                  float32
}

func variationalCases(large bool) []variationalCase {
	cases := []variationalCase{
		{5, 9, 1, 4, 0.1, 0.01}, {40, 30, 3, 20, 0.5, 0.1}, {6, 20, 17, 11, 1e-6, 1e-6}, {5, 20, 64, 9, 0.1, 0.01},
		{5, 12, 100, 7, 0.1, 0.01}, {3, 6, 200, 5, 0.05, 0.01}, {3, 5, 300, 3, 20, 5}, {3, 4, kernels.MaxVariationalTopics, 3, 0.01, 0.01},
	}
	if large {
		cases = append(cases, variationalCase{3, 5000, 5, 4500, 0.1, 0.01}, variationalCase{4200, 1, 2, 1, 0.3, 0.1}, variationalCase{3, 300, 200, 280, 0.1, 0.01})
	}
	return cases
}

// variationalCheck is a run beside its reference.
type variationalCheck struct {
	*testing.T
	run    kernels.VariationalRun
	want   expectation
	priors kernels.Priors
	// results holds everything that the run returned.
	results []any
}

// Variational checks the variational steps of each backend against float64, and
// that all the backends give the same bytes. large adds cases too big for an emulator.
func Variational(t *testing.T, large bool, backends ...kernels.VariationalBackend) {
	for _, c := range variationalCases(large) {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			first := c.check(t, backends[0])
			for _, b := range backends[1:] {
				if !reflect.DeepEqual(c.check(t, b), first) {
					t.Error("a second run gives other bytes")
				}
			}
		})
	}
	t.Run("refusals", func(t *testing.T) { checkVariationalRefusals(t, backends[0]) })
}

func (c variationalCase) table(r *rand.Rand) *data.Dense {
	table := data.NewDense(c.words, c.topics)
	for i := range table.Values {
		table.Values[i] = float32(math.Pow(r.Float64(), 4)) * 30
	}
	clear(table.Row(c.words - 1))
	return table
}

func (c variationalCase) documents(r *rand.Rand) *data.Sparse {
	docs := &data.Sparse{Cols: c.words, Offsets: []int64{0}}
	for d := range c.docs {
		length := []int{c.longest, 0, 1 + r.IntN(c.longest)}[min(d, 2)]
		for _, w := range slices.Sorted(slices.Values(r.Perm(c.words)[:length])) {
			docs.Index, docs.Values = append(docs.Index, uint32(w)), append(docs.Values, float32(1+r.IntN(2)*r.IntN(5)))
		}
		docs.Offsets = append(docs.Offsets, int64(len(docs.Index)))
	}
	return docs
}

func (c variationalCase) check(t *testing.T, b kernels.VariationalBackend) []any {
	r := rand.New(rand.NewPCG(uint64(c.topics), 1))
	spec := kernels.VariationalSpec{Counts: c.table(r)}
	v := &variationalCheck{T: t, want: expectation{counts: inFloat64(spec.Counts), base: zeroRows(c.words, c.topics)}, priors: kernels.Priors{Word: c.beta}}
	if c.topics%2 == 1 {
		spec.Base = c.table(r)
		v.want.base = inFloat64(spec.Base)
	}
	for range c.topics {
		v.priors.Doc = append(v.priors.Doc, c.alpha*(1+r.Float32()))
	}
	var err error
	v.run, err = b.OpenVariational(spec)
	must(t, err)
	defer func() { must(t, v.run.Close()) }()

	v.load(c.documents(r).Slice(1, c.docs))
	v.meanField(kernels.MeanField{Repeats: 2, Rate: 0.25, Weight: 3, Measure: true})
	v.collapsed(true)
	v.load(c.documents(r))
	v.meanField(kernels.MeanField{Repeats: 50, Tolerance: 0.3})
	v.meanField(kernels.MeanField{Repeats: 3, Rate: 1, Weight: 1})
	// Rounding to shares is as large as priors this small, so no two runs would agree.
	if c.alpha < 0.01 {
		v.priors = kernels.Priors{Doc: slices.Repeat([]float32{0.1}, c.topics), Word: 0.1}
	}
	v.collapsed(false)
	v.collapsed(true)
	shares, err := v.run.Shares()
	must(t, err)
	must(t, v.run.Load(v.want.docs))
	must(t, v.run.SetShares(shares))
	v.collapsed(true)
	return v.results
}

func (v *variationalCheck) load(docs *data.Sparse) {
	must(v.T, v.run.Load(docs))
	v.want.docs, v.want.shares = docs, zeroRows(len(docs.Index), len(v.priors.Doc))
}

func (v *variationalCheck) near(what string, got, want []float64, absolute float64) {
	v.Helper()
	v.results = append(v.results, got)
	if len(got) != len(want) {
		v.Fatalf("%s has %d values, not %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= absolute+5e-4*math.Abs(want[i])) {
			v.Fatalf("%s[%d] is %g, not %g", what, i, got[i], want[i])
		}
	}
}

// compare checks a step's results, and lets the reference go on from the run's counts.
func (v *variationalCheck) compare(step string, got, want *kernels.VariationalSums, absolute float64) {
	v.Helper()
	counts, err := v.run.Counts()
	must(v.T, err)
	v.near(step+" counts", num.Convert[float64](counts.Values), slices.Concat(v.want.counts...), absolute)
	v.near(step+" totals", got.Totals, want.Totals, absolute)
	v.near(step+" document tables", got.DocTables, want.DocTables, absolute)
	v.near(step+" likelihood and word tables", []float64{got.LogLikelihood, got.WordTables}, []float64{want.LogLikelihood, want.WordTables}, 1e-3)
	v.want.counts = inFloat64(counts)
}

func (v *variationalCheck) meanField(step kernels.MeanField) {
	v.Helper()
	step.Priors, step.DocCounts = v.priors, slices.Repeat([]float32{float32(math.NaN())}, v.want.docs.Rows()*len(v.priors.Doc))
	got, err := v.run.MeanField(step)
	must(v.T, err)
	v.compare("mean-field", got, v.want.meanField(step), 1e-5)
	v.near("document counts", num.Convert[float64](step.DocCounts), slices.Concat(v.want.docCounts...), 1e-5)
}

func (v *variationalCheck) collapsed(measure bool) {
	v.Helper()
	got, err := v.run.Collapsed(v.priors, measure)
	must(v.T, err)
	v.compare("collapsed", got, v.want.collapsed(v.priors, measure), 1e-3)
	whole, err := v.run.Shares()
	must(v.T, err)
	shares := make([]float64, len(whole))
	for i, r := range whole {
		shares[i] = float64(r) / kernels.WholeShare
	}
	v.near("shares", shares, slices.Concat(v.want.shares...), 1e-4)
	v.want.shares = slices.Collect(slices.Chunk(slices.Clone(shares), len(v.priors.Doc)))
}

func checkVariationalRefusals(t *testing.T, b kernels.VariationalBackend) {
	table := data.NewDense(2, 1)
	for name, spec := range map[string]kernels.VariationalSpec{
		"no table":         {},
		"too many topics":  {Counts: data.NewDense(1, kernels.MaxVariationalTopics+1)},
		"a negative count": {Counts: &data.Dense{Rows: 1, Cols: 1, Values: []float32{-1}}},
		"a smaller base":   {Counts: table, Base: data.NewDense(1, 1)},
	} {
		if _, err := b.OpenVariational(spec); err == nil {
			t.Errorf("a run was opened with %s", name)
		}
	}
	run, err := b.OpenVariational(kernels.VariationalSpec{Counts: table})
	must(t, err)
	priors := kernels.Priors{Doc: []float32{1}, Word: 1}
	failure := func(_ *kernels.VariationalSums, err error) error { return err }
	// Before any documents, steps have nothing to visit.
	must(t, failure(run.MeanField(kernels.MeanField{Priors: priors, Repeats: 1, Rate: 1})))
	must(t, failure(run.Collapsed(priors, true)))
	for name, err := range map[string]error{
		"other words":     run.Load(&data.Sparse{Cols: 3, Offsets: []int64{0}}),
		"a word too high": run.Load(&data.Sparse{Cols: 2, Offsets: []int64{0, 1}, Index: []uint32{2}, Values: []float32{1}}),
		"too many shares": run.SetShares([]uint16{1}),
		"no priors":       failure(run.Collapsed(kernels.Priors{}, true)),
		"no repeats":      failure(run.MeanField(kernels.MeanField{Priors: priors})),
		"a rate of 2":     failure(run.MeanField(kernels.MeanField{Priors: priors, Repeats: 1, Rate: 2})),
		"too many counts": failure(run.MeanField(kernels.MeanField{Priors: priors, Repeats: 1, DocCounts: []float32{0}})),
	} {
		if err == nil {
			t.Errorf("the run took %s", name)
		}
	}
	must(t, run.Close())
}
