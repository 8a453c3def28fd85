package cpu

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// driftBounds skips rows whose centre cannot have changed (Hamerly 2010).
//
// A row's margin is how much nearer its centre is than any other. A step wears
// it down by at most that centre's move plus the largest move of another. drift
// totals this wear for each cluster, and a row stores the drift at which its
// margin is gone, so skipping it writes nothing. Lengths are in the filter's units.
type driftBounds struct {
	previous []float32 // the centres
	exact    []float64
	drift    []float32 // exact, rounded up
	expiry   []float32 // by row
	fresh    bool      // no row has been searched
}

// roundingRoom exceeds the relative error of a few float32 operations.
const roundingRoom = 1.0 / (1 << 21)

// advance records the centres' moves since the last call.
func (b *driftBounds) advance(centres *data.Dense, scale float32) {
	if b.fresh = b.previous == nil; b.fresh {
		b.exact, b.drift = make([]float64, centres.Rows), make([]float32, centres.Rows)
	} else {
		moves := make([]float64, centres.Rows)
		var largest, second float64
		for k := range moves {
			moves[k] = float64(scale) * math.Sqrt(kernels.SquaredDistance(centres.Row(k), b.previous[k*centres.Cols:]))
			largest, second = max(largest, moves[k]), max(second, min(largest, moves[k]))
		}
		for k, move := range moves {
			other := largest
			if move == largest {
				other = second
			}
			b.exact[k] += move + other
			b.drift[k] = float32(b.exact[k] * (1 + roundingRoom))
		}
	}
	b.previous = append(b.previous[:0], centres.Values...)
}

// doubtful lists in rows, counting from base, those rows that need a search.
func (b *driftBounds) doubtful(rows []int32, base int, labels []int32) []int32 {
	if b.fresh {
		return everyRow[:len(labels)]
	}
	n, expiry := 0, b.expiry[base:][:len(labels)]
	for i, k := range labels {
		rows[n] = int32(i)
		// Floats that are not negative are ordered as their bits are, and this needs no branch.
		n += int((math.Float32bits(expiry[i]) - math.Float32bits(b.drift[k]) - 1) >> 31)
	}
	return rows[:n]
}

// renew stores the margins that a search of rows left in w.
func (b *driftBounds) renew(base int, rows []int32, w *kmeansWorker) {
	expiry := b.expiry[base:]
	for i, row := range rows {
		expiry[row] = (w.margins[i] + b.drift[w.labels[i]]) * (1 - 2*roundingRoom)
	}
}
