package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// KMeans checks the k-means kernel. Each case but the smallest has growth times
// its least number of rows: 1 suits the emulator.
func KMeans(t *testing.T, b kernels.KMeansBackend, growth int) {
	for _, c := range kmeansCases {
		if c.rows > 3 {
			c.rows *= growth
		}
		t.Run("steps/"+c.String(), func(t *testing.T) { must(t, onKMeans(b, c, checkKMeansSteps)) })
		t.Run("seeding/"+c.String(), func(t *testing.T) { must(t, onKMeans(b, c, checkSeeding)) })
	}
	for _, cols := range []int{2, 24, 130} {
		t.Run(fmt.Sprint("near ties/", cols), func(t *testing.T) { must(t, checkNearTies(b, 200*growth, cols)) })
	}
	t.Run("bad input", func(t *testing.T) { must(t, checkKMeansRefusals(b)) })
}

// KMeansRepeats checks that the backends give the same bits as each other.
func KMeansRepeats(t *testing.T, growth int, backends ...kernels.KMeansBackend) {
	for _, c := range []kmeansCase{{700, 3, 9, plainCloud, false, true}, {260, 20, 9, offsetCloud, false, true}, {70, 900, 30, plainCloud, true, true}} {
		c.rows *= growth
		var first []any
		for i, b := range backends {
			var results []any
			must(t, onKMeans(b, c, func(d *kmeansData, run kernels.KMeansRun) (err error) {
				results, err = d.results(run)
				return err
			}))
			if i == 0 {
				first = results
			} else if !reflect.DeepEqual(results, first) {
				t.Errorf("%v: backend %d differs from the first", c, i)
			}
		}
	}
}

// results returns what each of a run's methods gives.
func (d *kmeansData) results(run kernels.KMeansRun) ([]any, error) {
	labels, s := make([]int32, d.rows), kernels.Seeding{Distances: make([]float32, d.rows), Trials: 2, Draws: []float64{0.1, 0.7, 0.4, 0.9}}
	if err := run.Nearest(d.centres, labels, s.Distances); err != nil {
		return nil, err
	}
	chosen, err := run.Seed(s)
	if err != nil {
		return nil, err
	}
	sums, err := run.Step(d.centres)
	return []any{labels, s.Distances, chosen, sums}, err
}

// checkNearTies puts every row just beside the plane between two centres, where
// a filter errs if its bound is too tight, and then creeps the plane through
// them, as do bounds on the centres' moves.
func checkNearTies(b kernels.KMeansBackend, rows, cols int) error {
	return onKMeans(b, kmeansCase{rows: rows, cols: cols, clusters: 2, cloud: planeCloud}, func(d *kmeansData, run kernels.KMeansRun) error {
		for step := range 8 {
			for j := range cols {
				d.centres.Row(0)[j], d.centres.Row(1)[j] = -0.3+float32((step+1)/2)*7e-4, 0.3+float32(step/2)*7e-4
			}
			labels, err := checkNearest(d, run, false)
			if err == nil {
				err = checkKMeansSums(d, run, labels, false)
			}
			if err != nil {
				return fmt.Errorf("step %d: %w", step, err)
			}
		}
		return nil
	})
}

// onKMeans runs a check on a case's points, which must survive it.
func onKMeans(b kernels.KMeansBackend, c kmeansCase, check func(*kmeansData, kernels.KMeansRun) error) error {
	d := c.generate()
	run, err := b.OpenKMeans(d.points)
	if err != nil {
		return err
	}
	if err := errors.Join(check(d, run), run.Close()); err != nil {
		return err
	}
	if !c.sparse && !slices.Equal(d.points.Dense.Values, d.x.Values) {
		return errors.New("the points were changed")
	}
	return nil
}

// checkKMeansSteps follows Lloyd's algorithm, whose shrinking moves let bounds
// skip rows, then throws one centre far, and then changes their number.
func checkKMeansSteps(d *kmeansData, run kernels.KMeansRun) error {
	const jump, resize = 5, 6
	for step := range resize + 1 {
		switch step {
		case jump:
			copy(d.centres.Row(0), d.x.Row(d.rows-1))
		case resize:
			d.drawCentres(d.clusters + 1)
		}
		labels, err := checkNearest(d, run, step == 0 || step == resize)
		if err == nil {
			err = checkKMeansSums(d, run, labels, step%3 == 0)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	return nil
}

// checkNearest returns the run's labels. Where the centres are fresh, ties have
// no rounding in them, so the first centre must win.
func checkNearest(d *kmeansData, run kernels.KMeansRun, fresh bool) ([]int32, error) {
	labels, distances := slices.Repeat([]int32{-7}, d.rows), slices.Repeat([]float32{float32(math.NaN())}, d.rows)
	if err := run.Nearest(d.centres, labels, distances); err != nil {
		return nil, err
	}
	for r, got := range labels {
		want, least, allowed := d.nearest(r)
		if got < 0 || int(got) >= d.centres.Rows {
			return nil, fmt.Errorf("row %d has centre %d", r, got)
		}
		exact, room := d.distance(r, d.centres.Row(int(got)))
		if got != want && (exact > least+allowed+room || fresh && exact == least) {
			return nil, fmt.Errorf("row %d has centre %d at %g, want %d at %g", r, got, exact, want, least)
		}
		if !(math.Abs(float64(distances[r])-exact) <= room) || exact == 0 && distances[r] != 0 {
			return nil, fmt.Errorf("row %d is at %g, want %g", r, distances[r], exact)
		}
	}
	return labels, nil
}

// checkKMeansSums holds Step, and perhaps Batch, against the labels, and then
// moves the centres to their means.
func checkKMeansSums(d *kmeansData, run kernels.KMeansRun, labels []int32, batches bool) error {
	var all, some []int32
	for r := range int32(d.rows) {
		if all = append(all, r); d.random.IntN(3) == 0 {
			some = append(some, r)
		}
	}
	sums, err := run.Step(d.centres)
	if err == nil {
		err = d.compareSums(sums, labels, all)
	}
	if err != nil {
		return err
	}
	stepped := kernels.ClusterSums{Weights: slices.Clone(sums.Weights), Sums: slices.Clone(sums.Sums)}
	if batches {
		for _, rows := range [][]int32{some, nil, all} {
			if sums, err = run.Batch(d.centres, rows); err == nil {
				err = d.compareSums(sums, labels, rows)
			}
			if err != nil {
				return fmt.Errorf("a batch of %d: %w", len(rows), err)
			}
		}
		if !slices.Equal(sums.Sums, stepped.Sums) || !slices.Equal(sums.Weights, stepped.Weights) {
			return errors.New("a Step's sums depend on the Steps before it")
		}
	}
	for i, sum := range stepped.Sums {
		if w := stepped.Weights[i/d.cols]; w > 0 {
			d.centres.Values[i] = float32(sum / w)
		}
	}
	return nil
}

func (d *kmeansData) compareSums(got *kernels.ClusterSums, labels, rows []int32) error {
	clusters := d.centres.Rows
	if len(got.Weights) != clusters || len(got.Sums) != clusters*d.cols {
		return fmt.Errorf("there are %d weights and %d sums", len(got.Weights), len(got.Sums))
	}
	for j := range d.cols + 1 { // and then the weights
		term := func(r int) float64 {
			if j == d.cols {
				return d.points.Weight(r)
			}
			return d.points.Weight(r) * float64(d.x.Row(r)[j])
		}
		want, magnitude := make([]float64, clusters), 0.0
		for r := range d.rows {
			magnitude += math.Abs(term(r))
		}
		for _, r := range rows {
			want[labels[r]] += term(int(r))
		}
		for k := range want {
			have := got.Weights[k]
			if j < d.cols {
				have = got.Sums[k*d.cols+j]
			}
			if !(math.Abs(have-want[k]) <= 1e-13*magnitude) {
				return fmt.Errorf("cluster %d has the sum %g in column %d of %d, want %g", k, have, j, d.cols, want[k])
			}
		}
	}
	return nil
}

func checkKMeansRefusals(b kernels.KMeansBackend) error {
	pair := func(a, b float32) *data.Dense { return &data.Dense{Rows: 2, Cols: 1, Values: []float32{a, b}} }
	nan, inf, good := float32(math.NaN()), float32(math.Inf(-1)), pair(1, 2)
	open := func(p kernels.Points) error {
		run, err := b.OpenKMeans(p)
		if err == nil {
			return run.Close()
		}
		return err
	}
	run, err := b.OpenKMeans(kernels.Points{Dense: good})
	if err != nil {
		return err
	}
	failure := func(_ any, err error) error { return err }
	var faults []error
	for _, c := range []struct {
		want string
		err  error
	}{
		{"exactly one", open(kernels.Points{})},
		{"nothing to cluster", open(kernels.Points{Dense: data.NewDense(0, 3)})},
		{"row 2, column 1 is NaN", open(kernels.Points{Dense: pair(1, nan)})},
		{"row 1, column 1 is -Inf", open(kernels.Points{Dense: pair(inf, 1)})},
		{"within ±1e+15", open(kernels.Points{Sparse: (&data.Set{Dense: pair(0, 1e20)}).Counts()})},
		{"weight of row 2 is -1", open(kernels.Points{Dense: good, Weights: []float32{1, -1}})},
		{"1 weights for 2 rows", open(kernels.Points{Dense: good, Weights: []float32{1}})},
		{"among the centres", failure(run.Step(pair(nan, 0)))},
		{"centres of 1 columns", failure(run.Step(data.NewDense(1, 2)))},
		{"number of clusters", failure(run.Step(data.NewDense(0, 1)))},
		{"must ascend", failure(run.Batch(good, []int32{1, 1}))},
		{"must ascend", failure(run.Batch(good, []int32{2}))},
		{"room for 1 labels", run.Nearest(good, make([]int32, 1), make([]float32, 2))},
		{"steps of 0", failure(run.Seed(kernels.Seeding{Distances: good.Values}))},
		{"not between", failure(run.Seed(kernels.Seeding{Distances: good.Values, Trials: 1, Draws: []float64{1}}))},
		{"distance of row 1", failure(run.Seed(kernels.Seeding{Distances: []float32{nan, 1}, Trials: 1}))},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			faults = append(faults, errors.Join(fmt.Errorf("no error had %q", c.want), c.err))
		}
	}
	return errors.Join(append(faults, run.Close())...)
}
