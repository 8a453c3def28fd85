package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

var plainContrasts = [kernels.Contrasts]func(y float64) float64{
	func(y float64) float64 { return y },
	math.Tanh,
	func(y float64) float64 { return y * math.Exp(-y*y/2) },
	func(y float64) float64 { return y * y * y },
}

func normalRows(r *rand.Rand, rows, cols int, scale float64) *data.Dense {
	return neighbourCase{cols: cols, value: func(r *rand.Rand, _, _ int) float64 { return scale * r.NormFloat64() }}.draw(r, rows)
}

// Contrast checks the contrast kernel against sums in float64, with slopes from
// central differences. growth and the results are as for Products.
func Contrast(t *testing.T, b kernels.ContrastBackend, growth int) (results []float64) {
	for i, shape := range [][3]int{{1, 1, 1}, {512 * growth, 3, 2}, {530 * growth, 7, 7}, {70, 37, 5}} {
		r := rand.New(rand.NewPCG(3, uint64(i)))
		points := kernels.Points{Dense: normalRows(r, shape[0], shape[1], 1)}
		if i == len(shape) {
			points.Dense.Values[0] = 500 // far into the tails
		}
		for row := 0; i%2 == 0 && row < shape[0]; row++ {
			points.Weights = append(points.Weights, float32((row+1)%3))
		}
		origin := normalRows(r, 1, shape[1], 0.3).Values
		run, err := b.OpenContrast(points, origin)
		if err != nil {
			t.Fatal(err)
		}
		points.Dense = &data.Dense{Rows: shape[0], Cols: shape[1], Values: slices.Clone(points.Dense.Values)}
		for at := range points.Dense.Values {
			points.Dense.Values[at] -= origin[at%shape[1]]
		}
		checkProjections(t, run, points.Dense, normalRows(r, shape[2], shape[1], 1))
		for g := range kernels.Contrasts {
			directions := normalRows(r, max(shape[2]-int(g)%2, 1), shape[1], 1/math.Sqrt(float64(shape[1])))
			sums, err := run.Sums(directions, g)
			if err != nil {
				t.Fatal(err)
			}
			checkContrastSums(t, points, directions, g, sums)
			results = append(append(results, sums.Moments...), sums.Slopes...)
		}
		if _, err := run.Sums(data.NewDense(1, shape[1]+1), kernels.TanhContrast); err == nil {
			t.Error("directions of another length were accepted")
		}
		if err := run.Close(); err != nil {
			t.Fatal(err)
		}
	}
	return results
}

func checkProjections(t *testing.T, run kernels.ContrastRun, x, directions *data.Dense) {
	first := min(x.Rows/kernels.Fan, 1) * kernels.Fan
	out := data.NewDense(directions.Rows, x.Rows-first)
	if err := run.Project(out, directions, first); err != nil {
		t.Fatal(err)
	}
	for at, got := range out.Values {
		want, size := 0.0, 0.0
		for j, v := range x.Row(first + at%out.Cols) {
			term := float64(v) * float64(directions.Row(at / out.Cols)[j])
			want, size = want+term, size+math.Abs(term)
		}
		if !(math.Abs(float64(got)-want) <= 1e-6*size) {
			t.Fatalf("projection %d of %d×%d is %v, want %v", at, out.Rows, out.Cols, got, want)
		}
	}
	if run.Project(out, directions, first+kernels.Fan) == nil {
		t.Error("rows past the last were projected")
	}
}

func checkContrastSums(t *testing.T, points kernels.Points, directions *data.Dense, g kernels.Contrast, sums *kernels.ContrastSums) {
	const h = 1e-4
	of, cols := plainContrasts[g], points.Cols()
	for i := range directions.Rows {
		want, size := make([]float64, cols+1), make([]float64, cols+1) // the slope last
		for row := range points.Rows() {
			x, w, y := points.Dense.Row(row), points.Weight(row), 0.0
			for j, v := range x {
				y += float64(v) * float64(directions.Row(i)[j])
			}
			bent, slope := of(y), (of(y+h)-of(y-h))/(2*h)
			for j, v := range x {
				want[j] += w * bent * float64(v)
				size[j] += w * (math.Abs(bent) + 0.1) * math.Abs(float64(v))
			}
			want[cols], size[cols] = want[cols]+w*slope, size[cols]+w*(math.Abs(slope)+0.1)
		}
		for j, got := range append(sums.Moments[i*cols:][:cols:cols], sums.Slopes[i]) {
			if !(math.Abs(got-want[j]) <= 1e-5*size[j]) {
				t.Fatalf("contrast %d on %d×%d: sum %d of direction %d is %v, want %v", g, points.Rows(), cols, j, i, got, want[j])
			}
		}
	}
}

// BenchmarkContrast times a pass with as many directions as columns, on about so many values.
func BenchmarkContrast(b *testing.B, backend kernels.ContrastBackend, values int) {
	for _, cols := range []int{4, 64} {
		b.Run(fmt.Sprint(cols, " columns"), func(b *testing.B) {
			r := rand.New(rand.NewPCG(1, 2))
			x, directions := normalRows(r, values/cols, cols, 1), normalRows(r, cols, cols, 1/math.Sqrt(float64(cols)))
			run, err := backend.OpenContrast(kernels.Points{Dense: x}, make([]float32, cols))
			for err == nil && b.Loop() {
				_, err = run.Sums(directions, kernels.TanhContrast)
			}
			if err == nil {
				err = run.Close()
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N*x.Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
