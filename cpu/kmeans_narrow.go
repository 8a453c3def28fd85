package cpu

import "github.com/gpufit/gpufit/data"

// Up to this shape, comparing a row with every centre costs less than a filter
// and bounds.
const (
	maxNarrowCols     = 4
	maxNarrowClusters = 64
	// narrowRows is a multiple of the rows that any narrow routine takes at once.
	narrowRows = 32
)

// narrowSearch serves rows of a few columns, such as colours or places. A
// vector holds one column of many rows, so no lane is idle.
type narrowSearch struct {
	routines *kmeansRoutines
	x        *data.Dense
	centres  []float32
}

func (n *narrowSearch) aim(centres *data.Dense) { n.centres = centres.Values }

func (n *narrowSearch) search(w *kmeansWorker, base int, rows []int32, _ bool) {
	if len(rows) == 0 {
		return
	}
	cols, padded := n.x.Cols, roundUp(len(rows), narrowRows)
	x := n.x.Values[(base+int(rows[0]))*cols:]
	if consecutive := int(rows[len(rows)-1]-rows[0]) == len(rows)-1; !consecutive || len(x) < padded*cols {
		w.floats = resizeAligned(w.floats, padded*cols)
		x = w.floats
		for i, row := range rows {
			copy(x[i*cols:], n.x.Row(base+int(row)))
		}
	}
	n.routines.narrow[cols-1](w.labels[:padded], w.distances[:], x, n.centres)
}
