package scaling_test

import (
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/scaling"
)

func drawPoints(t *rapid.T) (dense, sparse kernels.Points) {
	x := data.NewDense(rapid.IntRange(1, 30).Draw(t, "rows"), rapid.IntRange(1, 5).Draw(t, "cols"))
	offset := rapid.SampledFrom([]float32{0, 1e6}).Draw(t, "offset")
	for i := range x.Values {
		x.Values[i] = offset + rapid.SampledFrom([]float32{0, 0, 0.25, -3, 70}).Draw(t, "value")
	}
	weights := rapid.SliceOfN(rapid.SampledFrom([]float32{0, 0.1, 1, 5}), x.Rows, x.Rows).Draw(t, "weights")
	weights[x.Rows-1] = 1
	return kernels.Points{Dense: x, Weights: weights}, kernels.Points{Sparse: (&data.Set{Dense: x}).Counts(), Weights: weights}
}

func TestMomentsMatchGonum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dense, sparse := drawPoints(t)
		for _, points := range []kernels.Points{dense, sparse} {
			m := scaling.Measure(points, 2)
			for j := range points.Cols() {
				var column, weights []float64
				for r := range points.Rows() {
					column, weights = append(column, float64(dense.Dense.Row(r)[j])), append(weights, points.Weight(r))
				}
				mean, variance := stat.PopMeanVariance(column, weights)
				if !(math.Abs(m.Mean[j]-mean) < 1e-8 && math.Abs(m.Variance[j]-variance) < 1e-8) || variance < 1e-12 && m.Variance[j] != 0 {
					t.Fatalf("column %d has the moments %v and %v, want %v and %v", j, m.Mean[j], m.Variance[j], mean, variance)
				}
			}
		}
	})
}

func TestStandardIsUndoneAndStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dense, sparse := drawPoints(t)
		s := scaling.Measure(dense, 0).Standard()
		scaled := s.Apply(dense.Dense)
		for j, variance := range scaling.Measure(kernels.Points{Dense: scaled, Weights: dense.Weights}, 1).Variance {
			if variance != 0 && !(math.Abs(variance-1) < 1e-5) {
				t.Fatalf("column %d has the variance %v", j, variance)
			}
		}
		for i, v := range s.Restore(scaled).Values {
			if !(math.Abs(float64(v-dense.Dense.Values[i])) < 1e-4) {
				t.Fatalf("%v came back as %v", dense.Dense.Values[i], v)
			}
		}
		sparse.Sparse = s.ApplySparse(sparse.Sparse)
		row := make([]float32, scaled.Cols)
		for r := range scaled.Rows {
			if sparse.CopyRow(row, r); !reflect.DeepEqual(row, scaled.Row(r)) || sparse.Sparse.Validate() != nil {
				t.Fatalf("sparse row %d is %v, want %v", r, row, scaled.Row(r))
			}
		}
		f := modelfile.New()
		s.Encode(f)
		if back, err := scaling.Decode(f, scaled.Cols); err != nil || !reflect.DeepEqual(back, s) {
			t.Fatalf("%v was stored as %v: %v", s, back, err)
		}
	})
}
