//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func kmeansGrowth() int {
	if emulator.Hardware() && !testing.Short() {
		return 41
	}
	return 1
}

func TestKMeansConformance(t *testing.T) {
	kerneltest.KMeans(t, emulator.Open(t, Open), kmeansGrowth())
}

func TestKMeansRepeats(t *testing.T) {
	b := emulator.Open(t, Open)
	kerneltest.KMeansRepeats(t, kmeansGrowth(), b, b)
}

// unclustered returns one Gaussian, which has the most near ties and moves.
func unclustered(tb testing.TB, rows, cols int) *data.Set {
	set, err := synth.Blobs(synth.Points{Rows: rows, Cols: cols, Clusters: 1})
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

func TestKMeansSurvivesEveryDriverFailure(t *testing.T) {
	set := unclustered(t, 3, 5)
	for _, points := range []kernels.Points{{Dense: set.Dense}, {Sparse: set.Counts()}} {
		emulator.FailEach(t, func() error {
			b, err := Open(0)
			if err != nil {
				return err
			}
			run, err := b.OpenKMeans(points)
			if err != nil {
				return errors.Join(err, b.Close())
			}
			_, stepped := run.Step(set.Dense)
			_, batched := run.Batch(set.Dense, []int32{1})
			_, seeded := run.Seed(kernels.Seeding{Distances: []float32{1, 1, 1}, Trials: 1, Draws: []float64{0.5}})
			return errors.Join(stepped, batched, seeded, run.Nearest(set.Dense.Slice(0, 2), make([]int32, 3), make([]float32, 3)), run.Close(), b.Close())
		})
	}
}

func TestKMeansRefusesWhatDoesNotFit(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Memory: 1 << 20})
	_, err := emulator.Open(t, Open).OpenKMeans(kernels.Points{Dense: data.NewDense(1<<16, 8)})
	if !errors.As(err, new(*MemoryError)) {
		t.Errorf("got %v, want the bytes needed and free", err)
	}
}

// onKMeansRun opens a run for a benchmark.
func onKMeansRun(b *testing.B, points kernels.Points) kernels.KMeansRun {
	run, err := emulator.Open(b, Open).OpenKMeans(points)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := run.Close(); err != nil {
			b.Error(err)
		}
	})
	return run
}

// benchmarkLloyd times whole iterations, copies and the new means included, from the fourth on.
func benchmarkLloyd(b *testing.B, points kernels.Points, clusters int) {
	run, centres := onKMeansRun(b, points), data.NewDense(clusters, points.Cols())
	for k := range clusters {
		points.CopyRow(centres.Row(k), k)
	}
	iterate := func() {
		sums, err := run.Step(centres)
		if err != nil {
			b.Fatal(err)
		}
		for k, weight := range sums.Weights {
			centre, factor := centres.Row(k), 1/max(weight, 1)
			for j, sum := range sums.Sums[k*len(centre):][:len(centre)] {
				centre[j] = float32(sum * factor)
			}
		}
	}
	for range 3 {
		iterate()
	}
	for b.Loop() {
		iterate()
	}
}

func BenchmarkKMeansDense(b *testing.B) {
	for _, shape := range [][3]int{{1_000_000, 64, 64}, {200_000, 128, 1024}, {4_000_000, 3, 16}} {
		rows, cols, clusters := shape[0], shape[1], shape[2]
		if !emulator.Hardware() {
			rows, clusters = 130, min(clusters, 65)
		}
		b.Run(fmt.Sprintf("%dx%d/k=%d", rows, cols, clusters), func(b *testing.B) {
			benchmarkLloyd(b, kernels.Points{Dense: unclustered(b, rows, cols).Dense}, clusters)
		})
	}
}

func BenchmarkKMeansSparse(b *testing.B) {
	text, clusters := synth.Text{Docs: 100_000, Words: 20_000, Tokens: 10_000_000}, 100
	if !emulator.Hardware() {
		text, clusters = synth.Text{Docs: 50, Words: 100, Tokens: 1000}, 5
	}
	set, err := synth.Corpus(text)
	if err != nil {
		b.Fatal(err)
	}
	benchmarkLloyd(b, kernels.Points{Sparse: set.Counts()}, clusters)
}

// BenchmarkKMeansSeeding times the choice of 1,024 centres from a pool.
func BenchmarkKMeansSeeding(b *testing.B) {
	rows, steps := 8192, 1024
	if !emulator.Hardware() {
		rows, steps = 40, 2
	}
	run := onKMeansRun(b, kernels.Points{Dense: unclustered(b, rows, 128).Dense})
	s := kernels.Seeding{Distances: slices.Repeat([]float32{1e3}, rows), Trials: kernels.MaxTrials}
	for i := range steps * s.Trials {
		s.Draws = append(s.Draws, random.New(0, "draws").At(int64(i)).Float())
	}
	for b.Loop() {
		if _, err := run.Seed(s); err != nil {
			b.Fatal(err)
		}
	}
}
