package cpu

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// sparseQueries make one job.
const sparseQueries = 16

// subtractDots takes 2x·y from the score of each row y, given the rows by column.
func subtractDots(scores []float32, columns *data.Sparse, index []uint32, values []float32) {
	for i, column := range index {
		slots, theirs := columns.Row(int(column))
		twice, theirs := 2*values[i], theirs[:len(slots)]
		for j, slot := range slots {
			scores[slot] -= twice * theirs[j]
		}
	}
}

func (r *neighbourRun) searchSparse(s *kernels.NeighbourSearch, found *kernels.Neighbours) {
	p := &r.postings
	p.Prepare(r.References, *s)
	scratch := make([][]float32, r.threads)
	parallel.Ranges(r.threads, s.Count(), sparseQueries, func(worker, lo, hi int) {
		var q seeker
		for i := lo; i < hi; i++ {
			q.start(r, s, i, found, kernels.Trust(0))
			index, values := q.points.Sparse.Row(q.row)
			q.offset = float32(p.Trust * kernels.SquaredNorm(values))
			scores := append(scratch[worker][:0], p.Squares...)
			subtractDots(scores, p.Columns, index, values)
			for first := 0; first < len(scores); first += fan {
				r.offer(&q, (*[fan]float32)(scores[first:]), &p.Marks, p.Rows, first)
			}
			q.finish()
			scratch[worker] = scores
		}
	})
}

func (r *neighbourRun) sparseDistances(out []float32, q kernels.Queries, lo, hi int) {
	columns, squares := r.ByColumn(lo, hi)
	parallel.Ranges(r.threads, q.Count(), sparseQueries, func(_, from, to int) {
		for i := from; i < to; i++ {
			points, row := r.Source(q, i)
			index, values := points.Sparse.Row(row)
			line, square := out[i*(hi-lo):][:hi-lo], float32(kernels.SquaredNorm(values))
			copy(line, squares)
			subtractDots(line, columns, index, values)
			for j, score := range line {
				line[j] = sparseDistance(square, squares[j], score)
			}
		}
	})
}
