package space

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/scaling"
)

// chooseScaling standardises, or else steps in only where float32 needs it.
func (s *Space) chooseScaling(m scaling.Moments, standardize bool) {
	const least, most, farthest = 1e-9, 1e9, 1e12 // spreads and means whose squares are safe
	chosen := m.Standard()
	spread, offset := math.Sqrt(slices.Max(m.Variance)), max(slices.Max(m.Mean), -slices.Min(m.Mean))
	if !standardize {
		if spread > most {
			s.Unit = powerOfTwo(spread / most)
		} else if spread > 0 && spread < least {
			s.Unit = powerOfTwo(spread)
		}
		chosen.Scale = slices.Repeat([]float64{s.Unit}, len(m.Mean))
	}
	// A sparse row's distance loses its digits under a large mean. Only a column
	// that is nearly full can have one, so shifting those costs little.
	shifted := false
	for j, mean := range m.Mean {
		if mean*mean > 4*m.Variance[j] {
			shifted = true
		} else if s.Sparse || !standardize {
			chosen.Shift[j] = 0
		}
	}
	if standardize || s.Unit != 1 || offset > farthest || s.Sparse && shifted {
		s.Scaling = chosen
	}
}

// powerOfTwo returns the one just above x. Dividing by it loses nothing.
func powerOfTwo(x float64) float64 {
	_, exponent := math.Frexp(x)
	return math.Ldexp(1, exponent)
}

// maxColumnRange is the most that a column's magnitudes may add up to, in lengths
// of a typical row. The kernel's sums then keep four digits of such a row.
const maxColumnRange = 1e14

// checkRange refuses points in which a few values would drown the rest. They
// are nearly always codes for missing data, such as 1e20.
func (s *Space) checkRange(points kernels.Points, m scaling.Moments, set *data.Set) error {
	const samples = 31
	lengths, x := make([]float64, samples), make([]float32, points.Cols())
	for i := range samples {
		points.CopyRow(x, i*points.Rows()/samples)
		lengths[i] = math.Sqrt(kernels.SquaredNorm(x))
	}
	slices.Sort(lengths)
	// Values that are merely near 0, as probabilities often are, drown harmlessly.
	limit := maxColumnRange * max(lengths[samples/2], 1/s.Unit) * m.Weight / float64(points.Rows())
	for j, mean := range m.Mean {
		if m.Weight*math.Sqrt(mean*mean+m.Variance[j]) <= limit {
			continue
		}
		total, largest, row := 0.0, 0.0, 0
		for r := range points.Rows() {
			magnitude := points.Weight(r) * math.Abs(float64(valueAt(points, r, j)))
			if total += magnitude; magnitude > largest {
				largest, row = magnitude, r
			}
		}
		if total > limit {
			return fmt.Errorf("row %s, column %s is so far beyond the other values that it would drown them: if it stands for missing data, remove such rows", set.ID(row), set.Schema.Column(j))
		}
	}
	return nil
}

func valueAt(points kernels.Points, row, col int) float32 {
	if points.Dense != nil {
		return points.Dense.Row(row)[col]
	}
	index, values := points.Sparse.Row(row)
	if i, ok := slices.BinarySearch(index, uint32(col)); ok {
		return values[i]
	}
	return 0
}
