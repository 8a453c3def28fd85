package cpu

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// sparseSearch holds the centres by column, so that each entry of a row meets
// a whole panel of them in a few adjacent vectors.
type sparseSearch struct {
	threads  int
	isa      ISA
	routines *kmeansRoutines
	x        *data.Sparse
	packed   panels[float32]
	squares  []float32 // |c|²
}

func (s *sparseSearch) aim(centres *data.Dense) {
	s.packed.packOn(s.threads, s.isa, rowMajor(centres.Values, centres.Rows, centres.Cols).transposed())
	s.squares = resizeAligned(s.squares, centres.Rows)
	kernels.EachCentre(s.threads, centres.Rows, centres.Cols, func(k int) { s.squares[k] = float32(kernels.SquaredNorm(centres.Row(k))) })
}

// search keeps each row's least |c|² − 2x·c in w.distances, one panel at a time.
func (s *sparseSearch) search(w *kmeansWorker, base int, rows []int32, measure bool) {
	w.floats = resizeAligned(w.floats, maxPanel)
	for first := 0; first < len(s.squares); first += s.packed.panelWidth() {
		panel, width := s.packed.panel(first)
		squares, dots := s.squares[first:min(first+width, len(s.squares))], s.routines.sparseDots[width/s.packed.lanes-1]
		for i, row := range rows {
			index, values := s.x.Row(base + int(row))
			dots(w.floats, index, values, panel)
			label, least := w.labels[i], w.distances[i]
			for k, square := range squares {
				if score := square - 2*w.floats[k]; score < least || first+k == 0 {
					label, least = int32(first+k), score
				}
			}
			w.labels[i], w.distances[i] = label, least
		}
	}
	if !measure {
		return
	}
	for i, row := range rows {
		_, values := s.x.Row(base + int(row))
		w.distances[i] = sparseDistance(float32(kernels.SquaredNorm(values)), s.squares[w.labels[i]], w.distances[i])
	}
}

// sparseDistance takes |x|², |c|² and |c|² − 2x·c.
func sparseDistance(row, centre, score float32) float32 {
	if d := row + score; d > kernels.SparseZero*(row+centre) {
		return d
	}
	return 0
}
