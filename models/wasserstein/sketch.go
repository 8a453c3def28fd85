package wasserstein

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// slabs is the number of equal parts into which a sketch cuts the levels.
const slabs = 7

// sketch sums up a quantile function on a line from 0 to 1: its projection on
// functions that are constant in each slab, and then the length of what that
// leaves out. Two sketches are no farther apart than their histograms are at power 2.
type sketch [slabs + 1]float32

func sketchesOf(rows *data.Dense, x []float64, threads int) []sketch {
	sketches, root := make([]sketch, rows.Rows), math.Sqrt(slabs)
	parallel.Ranges(threads, rows.Rows, 1+(1<<14)/rows.Cols, func(_, lo, hi int) {
		for r := lo; r < hi; r++ {
			var slab int
			var below, integral, before, rest float64
			for bin, sum := range rows.Row(r) {
				level := float64(sum) * slabs
				integral, rest = integral+(level-below)*x[bin], rest+(level-below)*x[bin]*x[bin]
				for below = level; level >= float64(slab+1) && slab < slabs; slab++ {
					upTo := integral - (level-float64(slab+1))*x[bin]
					mean := upTo - before
					sketches[r][slab], rest, before = float32(mean/root), rest-mean*mean, upTo
				}
			}
			sketches[r][slabs] = float32(math.Sqrt(max(rest, 0) / slabs))
		}
	})
	return sketches
}

// bound returns the distance between two sketches, less what rounding may have added.
func (a *sketch) bound(b *sketch) float32 {
	var even, odd float32
	for i := 0; i < len(a); i += 2 {
		even, odd = even+(a[i]-b[i])*(a[i]-b[i]), odd+(a[i+1]-b[i+1])*(a[i+1]-b[i+1])
	}
	return float32(math.Sqrt(float64(even+odd))) - 2e-6
}
