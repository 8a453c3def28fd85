package cpu

import (
	"math"

	"github.com/gpufit/gpufit/internal/raw"
)

// kmeansRoutines are one instruction set's inner loops. The assembly checks no bounds.
type kmeansRoutines struct {
	// quantize rounds (x − origin)·scale to int16s for the first len(norms) of
	// the listed rows, and gives each result's squared length. Results are
	// gridStep words apart, and zero up to a whole word. Those longer than
	// gridRadius are unspecified. Later rows in the list may be prefetched.
	quantize func(grid []int32, gridStep int, norms, x []float32, cols int, rows []int32, origin []float32, scale float32)
	// bestTwo gives the two least keys in each row of count scores, a multiple
	// of maxLanes. A key is a score with its place in the bits of mask.
	bestTwo func(keys, scores []int32, step, count int, mask int32)
	// distances gives the squared distance of row rows[i] of x from row
	// centres[i] of c. A pair's result does not depend on the other pairs.
	distances func(out, x []float32, rows []int32, c []float32, centres []int32, cols int)
	// blockDistances gives the squared distances from centre of seedRows rows,
	// which are stored by column.
	blockDistances func(out, block, centre []float32)
	// capAndWeigh lowers distances, a multiple of maxLanes, to caps, and returns
	// their weighted sum.
	capAndWeigh func(distances, caps, weights []float32) float64
	// narrow[cols−1] gives the nearest centre and its squared distance for
	// len(labels) consecutive rows, a multiple of narrowRows.
	narrow [maxNarrowCols]narrowFunc
	// sparseDots[v] multiplies a sparse row by a panel of v+1 vectors.
	sparseDots []sparseDotsFunc
}

type (
	narrowFunc     func(labels []int32, distances, x, centres []float32)
	sparseDotsFunc func(out []float32, index []uint32, values, panel []float32)
)

var kmeansISAs = map[ISA]*kmeansRoutines{Portable: portableKMeans()}

func portableKMeans() *kmeansRoutines {
	r := &kmeansRoutines{
		quantize: quantizePortable, bestTwo: bestTwoPortable, distances: distancesPortable,
		blockDistances: blockDistancesPortable, capAndWeigh: capAndWeighPortable,
	}
	for i := range r.narrow {
		r.narrow[i] = narrowPortable(i + 1)
	}
	for v := range portableVectors {
		r.sparseDots = append(r.sparseDots, sparseDotsPortable((v+1)*portableLanes))
	}
	return r
}

func quantizePortable(grid []int32, gridStep int, norms, x []float32, cols int, rows []int32, origin []float32, scale float32) {
	for i := range norms {
		q, square := raw.Values[int16](raw.Bytes(grid[i*gridStep:][:(cols+1)/2])), 0.0
		q[len(q)-1] = 0
		for j, v := range x[int(rows[i])*cols:][:cols] {
			rounded := math.RoundToEven(float64((v - origin[j]) * scale))
			q[j], square = int16(rounded), square+rounded*rounded
		}
		norms[i] = float32(min(square, math.MaxFloat32))
	}
}

func bestTwoPortable(keys, scores []int32, step, count int, mask int32) {
	for i := range len(keys) / 2 {
		first, second := int32(math.MaxInt32), int32(math.MaxInt32)
		for k, score := range scores[i*step:][:count] {
			key := score&^mask | int32(k)
			first, second = min(first, key), min(second, max(first, key))
		}
		keys[2*i], keys[2*i+1] = first, second
	}
}

func distancesPortable(out, x []float32, rows []int32, c []float32, centres []int32, cols int) {
	for i := range out {
		a, b := x[int(rows[i])*cols:][:cols], c[int(centres[i])*cols:][:cols]
		var s0, s1, s2, s3 float32
		for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
			d0, d1, d2, d3 := a[0]-b[0], a[1]-b[1], a[2]-b[2], a[3]-b[3]
			s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
		}
		for j, v := range a {
			s0 += (v - b[j]) * (v - b[j])
		}
		out[i] = (s0 + s1) + (s2 + s3)
	}
}

func blockDistancesPortable(out, block, centre []float32) {
	for i := 0; i < seedRows; i += portableLanes {
		var s0, s1, s2, s3 float32
		for j, c := range centre {
			x := (*[portableLanes]float32)(block[j*seedRows+i:])
			d0, d1, d2, d3 := x[0]-c, x[1]-c, x[2]-c, x[3]-c
			s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
		}
		*(*[portableLanes]float32)(out[i:]) = [...]float32{s0, s1, s2, s3}
	}
}

func capAndWeighPortable(distances, caps, weights []float32) (total float64) {
	caps, weights = caps[:len(distances)], weights[:len(distances)]
	for i, d := range distances {
		if d > caps[i] {
			d = caps[i]
		}
		distances[i] = d
		total += float64(weights[i]) * float64(d)
	}
	return total
}

func narrowPortable(cols int) narrowFunc {
	return func(labels []int32, distances, x, centres []float32) {
		var padded [maxNarrowClusters][maxNarrowCols]float32
		clusters := len(centres) / cols
		for k := range clusters {
			copy(padded[k][:], centres[k*cols:][:cols])
		}
		for i := range labels {
			var row [maxNarrowCols]float32
			copy(row[:], x[i*cols:][:cols])
			// The bits of a distance, above the centre's number, order both at once.
			least := uint64(math.MaxUint64)
			for k := range padded[:clusters] {
				c := &padded[k]
				d0, d1, d2, d3 := row[0]-c[0], row[1]-c[1], row[2]-c[2], row[3]-c[3]
				least = min(least, uint64(math.Float32bits(d0*d0+d1*d1+d2*d2+d3*d3))<<32|uint64(k))
			}
			labels[i], distances[i] = int32(uint32(least)), math.Float32frombits(uint32(least>>32))
		}
	}
}

func sparseDotsPortable(width int) sparseDotsFunc {
	return func(out []float32, index []uint32, values, panel []float32) {
		for j := 0; j < width; j += portableLanes {
			var s0, s1, s2, s3 float32
			for i, c := range index {
				v, b := values[i], (*[portableLanes]float32)(panel[int(c)*width+j:])
				s0, s1, s2, s3 = s0+v*b[0], s1+v*b[1], s2+v*b[2], s3+v*b[3]
			}
			*(*[portableLanes]float32)(out[j:]) = [...]float32{s0, s1, s2, s3}
		}
	}
}
