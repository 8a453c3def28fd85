package wishart

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/internal/random"
)

func TestThePosteriorOfTwoRows(t *testing.T) {
	// The rows are (1, 2) and (3, 0).
	q := Prior{Scale: 5, Degrees: 3, Weight: 2}.Given(2, []float64{4, 2}, []float64{10, 2, 2, 4})
	if !floats.Equal(q.Mean, []float64{1, 0.5}) || !floats.Equal(q.Scatter, []float64{11, 0, 0, 8}) || q.Degrees != 5 || q.Weight != 4 {
		t.Errorf("the posterior is %+v", q)
	}
}

func TestDrawsHaveTheKnownMoments(t *testing.T) {
	const n, d = 20000, 3
	q := Posterior{Mean: []float64{1, -2, 0}, Scatter: []float64{4, 1.5, -1, 1.5, 2, 0.3, -1, 0.3, 1}, Degrees: 11.5, Weight: 3}
	var scale mat.Dense
	if err := scale.Inverse(mat.NewDense(d, d, q.Scatter)); err != nil {
		t.Fatal(err)
	}
	r := random.New(1, "test").Rand()
	var gaps [d * d][3][]float64 // each has the mean 0
	for range n {
		mean, precision, err := q.Draw(r)
		if err != nil {
			t.Fatal(err)
		}
		for at, v := range precision {
			i, j := at/d, at%d
			v -= q.Degrees * scale.At(i, j)
			variance := q.Degrees * (scale.At(i, j)*scale.At(i, j) + scale.At(i, i)*scale.At(j, j))
			spread := (mean[i]-q.Mean[i])*(mean[j]-q.Mean[j]) - q.Scatter[at]/(q.Degrees-d-1)/q.Weight
			for kind, gap := range []float64{v, v*v - variance, spread} {
				gaps[at][kind] = append(gaps[at][kind], gap)
			}
		}
	}
	for at := range gaps {
		for kind, name := range []string{"the precision's mean", "the precision's variance", "the mean's covariance"} {
			if mean, deviation := stat.MeanStdDev(gaps[at][kind], nil); !(math.Abs(mean) < 4.5*deviation/math.Sqrt(n)) {
				t.Errorf("entry %d of %s is off by %g", at, name, mean)
			}
		}
	}
	q.Scatter[4] = 0
	if _, _, err := q.Draw(r); !errors.Is(err, ErrNotPositive) {
		t.Errorf("an indefinite scatter gives %v", err)
	}
}
