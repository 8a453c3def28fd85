package gamma

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// With a great many tables the posterior closes on the coefficients that made them.
func TestDrawsFindPlantedCoefficients(t *testing.T) {
	const rows, columns, exposure = 12, 6, 1e5 // which leaves a block part empty
	design := &data.Sparse{Cols: 2, Offsets: []int64{0}}
	for r := range rows {
		if r%2 == 1 {
			design.Index, design.Values = append(design.Index, 0), append(design.Values, 1)
		}
		design.Index, design.Values = append(design.Index, 1), append(design.Values, Round(float64(r-6)/4))
		design.Offsets = append(design.Offsets, int64(len(design.Index)))
	}
	planted := func(r, k int) float64 { return math.Exp(-1 + 0.3*float64(k*(r%2)) + 0.1*float64(2-k)*float64(r-6)/4) }
	g := New(design, columns, 1, 1e-6, 1e6)
	e, rates := Evidence{Tables: g.NewTally()}, data.NewDense(rows, columns)
	for k := range columns {
		e.Columns = append(e.Columns, exposure*float64(k+1))
		for r := range rows {
			g.Count(e.Tables, r, k, int64(e.Columns[k]*planted(r, k)))
		}
	}
	for i := range int64(100) {
		g.Draw(random.New(0, "test").At(i), e, rates)
	}
	for i, got := range rates.Values {
		if want := planted(i/columns, i%columns); !(math.Abs(float64(got)/want-1) < 0.02) {
			t.Fatalf("rate %d is %g, not %g", i, got, want)
		}
	}
}
