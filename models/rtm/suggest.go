package rtm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
)

// asker is a row that wants suggestions. self is the training document that it is, or -1.
type asker struct {
	row, self int
	mixture   []float32
}

// foundCells bounds the queries and results that are held at once.
const foundCells = 1 << 22

// suggest gives take each asker's n best training documents with words, the best
// first, other than itself and its links. It calls take from several goroutines.
//
// The mixtures' roots have length 1, so the one with the greatest product with
// a query is the nearest. An asker whose links crowd out the rest asks again for more.
func (m *Model) suggest(ctx context.Context, backend kernels.Backend, askers []asker, n int, take func(a asker, best []int)) error {
	threads, most := kernels.HostThreads(backend), min(kernels.MaxNeighbours, len(m.worded))
	for k, last := min(n+4, most), 0; k > last; k, last = min(8*k, most), k {
		var again []asker
		for batch := range slices.Chunk(askers, foundCells/(k+m.Size())) {
			found, err := m.points.Find(ctx, backend, kernels.Points{Dense: m.queries(batch, threads)}, k)
			if err != nil {
				return err
			}
			short := make([]bool, len(batch))
			parallel.Ranges(threads, len(batch), 256, func(_, lo, hi int) {
				for i := lo; i < hi; i++ {
					points, _ := found.Of(i)
					best := allowed(m, batch[i], points, n)
					if short[i] = len(best) < n && k < len(m.worded); !short[i] {
						take(batch[i], best)
					}
				}
			})
			for i, a := range batch {
				if short[i] {
					again = append(again, a)
				}
			}
		}
		askers = again
	}
	// Any that are left have more links among their best than a search returns.
	parallel.For(threads, len(askers), func(_, i int) {
		if ctx.Err() == nil {
			take(askers[i], m.scan(askers[i], n))
		}
	})
	return ctx.Err()
}

// queries returns each asker's w∘√θ, scaled to length 1.
func (m *Model) queries(askers []asker, threads int) *data.Dense {
	out := data.NewDense(len(askers), m.Size())
	parallel.Ranges(threads, len(askers), 256, func(_, lo, hi int) {
		query := make([]float64, out.Cols)
		for i := lo; i < hi; i++ {
			for k, share := range askers[i].mixture {
				query[k] = m.Weights[k] * math.Sqrt(float64(share))
			}
			scale := 1 / max(math.Sqrt(floats.Dot(query, query)), 1e-100)
			for k, v := range query {
				out.Row(i)[k] = float32(v * scale)
			}
		}
	})
	return out
}

// allowed returns the documents of the first n points that may be offered to an asker.
func allowed[T int | int32](m *Model, a asker, points []T, n int) []int {
	best := make([]int, 0, n)
	for _, point := range points {
		if d := m.worded[point]; len(best) < n && d != a.self && (a.self < 0 || !m.linked.has(a.self, d)) {
			best = append(best, d)
		}
	}
	return best
}

// scan finds an asker's suggestions by scoring every document.
func (m *Model) scan(a asker, n int) []int {
	scores := make([]float64, len(m.worded))
	for point, d := range m.worded {
		if scores[point] = math.Inf(-1); a.self < 0 || !m.linked.has(a.self, d) {
			scores[point] = m.LinkScore(a.mixture, m.Mixtures.Row(d))
		}
	}
	return allowed(m, a, eval.Top(scores, n+1), n)
}
