package hierarchical

import (
	"hash/maphash"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// catalogue finds the points that equal a given one.
type catalogue struct {
	points kernels.Points
	seed   maphash.Seed
	// rows maps a hash, or the next free number after it, to a row of points.
	rows map[uint64]int32
}

func newCatalogue(points kernels.Points) catalogue {
	return catalogue{points, maphash.MakeSeed(), make(map[uint64]int32)}
}

// entries returns the stored values of a row, with their columns if it is sparse.
func entries(points kernels.Points, r int32) (index []uint32, values []float32) {
	if points.Dense != nil {
		return nil, points.Dense.Row(int(r))
	}
	return points.Sparse.Row(int(r))
}

// find returns the listed row that equals row r of from, or else -1 and the key to list it by.
func (c catalogue) find(from kernels.Points, r int32) (row int32, key uint64) {
	index, values := entries(from, r)
	for key = maphash.Bytes(c.seed, raw.Bytes(values)) + 3*maphash.Bytes(c.seed, raw.Bytes(index)); ; key++ {
		row, ok := c.rows[key]
		if !ok {
			return -1, key
		}
		if i, v := entries(c.points, row); slices.Equal(i, index) && slices.Equal(v, values) {
			return row, key
		}
	}
}

// add lists row r, unless it has an equal there, and returns the listed row.
func (c catalogue) add(r int32) int32 {
	row, key := c.find(c.points, r)
	if row < 0 {
		c.rows[key], row = r, r
	}
	return row
}
