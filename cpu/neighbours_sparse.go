package cpu

import (
	"math"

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

// lowestSlots appends the places of the n lowest scores to slots, which is empty, the lowest first.
func lowestSlots(slots []int, scores []float32, n int) []int {
	bar := float32(math.Inf(1))
	for slot, score := range scores {
		if !(score < bar) {
			continue
		}
		at := min(len(slots), n-1)
		for slots = append(slots[:at], slot); at > 0 && scores[slots[at-1]] > score; at-- {
			slots[at], slots[at-1] = slots[at-1], slot
		}
		if len(slots) == n {
			bar = scores[slots[n-1]]
		}
	}
	return slots
}

func (r *neighbourRun) searchSparse(s *kernels.NeighbourSearch, found *kernels.Neighbours) {
	p := &r.postings
	p.Prepare(r.References, *s)
	scratch := make([][]float32, r.threads)
	parallel.Ranges(r.threads, s.Count(), sparseQueries, func(worker, lo, hi int) {
		var q seeker
		var likeliest []int
		offered := make([]uint64, len(p.Squares)/fan)
		for i := lo; i < hi; i++ {
			q.start(r, s, i, found, kernels.Trust(0))
			index, values := q.points.Sparse.Row(q.row)
			q.offset = float32(p.Trust * kernels.SquaredNorm(values))
			scratch[worker] = append(scratch[worker][:0], p.Squares...)
			scores := scratch[worker]
			subtractDots(scores, p.Columns, index, values)
			// An exact distance is dear here, and few are needed once the likeliest rows are in.
			likeliest = lowestSlots(likeliest[:0], scores[:r.Live], min(s.K+1, fan))
			clear(offered)
			for _, slot := range likeliest {
				first, bit := slot/fan*fan, uint64(1)<<(slot%fan)
				r.offerAmong(&q, (*[fan]float32)(scores[first:]), &p.Marks, p.Rows, first, bit)
				offered[slot/fan] |= bit
			}
			for first := 0; first < len(scores); first += fan {
				r.offerAmong(&q, (*[fan]float32)(scores[first:]), &p.Marks, p.Rows, first, ^offered[first/fan])
			}
			q.finish()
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
