package cpu

import "github.com/gpufit/gpufit/kernels"

// neighbourRoutines are one instruction set's inner loops. The assembly checks no bounds.
type neighbourRoutines struct {
	// within sets bit i where values[i] ≤ base + slope·shares[i] and groups[i] is not group.
	within func(values, shares *[fan]float32, groups *[fan]int32, base, slope float32, group int32) uint64
	// boxDistances gives the squared distances from x of a node's boxes.
	boxDistances func(out *[fan]float32, low, high, x []float32)
	// exactDistance returns Σ(a−b)² in float64.
	exactDistance func(a, b []float32) float64
}

var neighbourISAs = map[ISA]*neighbourRoutines{Portable: {withinPortable, boxDistancesPortable, kernels.SquaredDistance}}

func withinPortable(values, shares *[fan]float32, groups *[fan]int32, base, slope float32, group int32) (mask uint64) {
	for i := range fan {
		if values[i] <= base+slope*shares[i] && groups[i] != group {
			mask |= 1 << i
		}
	}
	return mask
}

func boxDistancesPortable(out *[fan]float32, low, high, x []float32) {
	clear(out[:])
	for j, v := range x {
		lo, hi := (*[fan]float32)(low[j*fan:]), (*[fan]float32)(high[j*fan:])
		for i := range fan {
			if d := lo[i] - v; d > 0 {
				out[i] += d * d
			} else if d := v - hi[i]; d > 0 {
				out[i] += d * d
			}
		}
	}
}
