package pmf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

var _ models.Recommender = (*Model)(nil)

// Recommend implements models.Recommender. It ranks by the mean rating before
// that is bounded. An unknown user gets the items that the average user rates highest.
func (m *Model) Recommend(ctx context.Context, backend kernels.Backend, ids []string, n int) (_ *data.Set, err error) {
	if n < 1 {
		return nil, fmt.Errorf("a user cannot have %d top items", n)
	}
	// The draws lie side by side, so one product sums every item's rating over them.
	all := m.sides[items].draws.Slice(0, m.Schema.Width)
	run, err := backend.OpenMatrix(kernels.Matrix{Dense: all})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	const blockScores = 1 << 23
	out, step := &data.Ratings{Users: ids, Items: m.Schema.Columns, Item: []uint32{}}, min(max(blockScores/all.Rows, 16), 256)
	for first := 0; first < len(ids); first += step {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		lists, err := m.rank(backend, run, ids[first:min(first+step, len(ids))], min(n, all.Rows))
		if err != nil {
			return nil, err
		}
		for i, list := range lists {
			for _, item := range list {
				out.User, out.Item = append(out.User, uint32(first+i)), append(out.Item, uint32(item))
			}
		}
	}
	return &data.Set{Ratings: out, Schema: m.Schema}, nil
}

// rank returns the n best unseen items of each of a few users.
func (m *Model) rank(backend kernels.Backend, run kernels.MatrixRun, ids []string, n int) ([][]int, error) {
	p := m.sides[users]
	block := data.NewDense(len(ids), p.draws.Cols)
	for i, id := range ids {
		user, _ := p.find(id)
		copy(block.Row(i), p.draws.Row(user))
		for bias := m.Size(); bias < block.Cols; bias += m.Size() + 1 {
			block.Row(i)[bias] = 1 // which picks up the item's; the user's own changes no order
		}
	}
	byItem, err := kernels.Multiply(backend, run, block.Transposed())
	if err != nil {
		return nil, err
	}
	scores, lists, never := byItem.Transposed(), make([][]int, len(ids)), float32(math.Inf(-1))
	parallel.For(kernels.HostThreads(backend), len(ids), func(_, i int) {
		row := scores.Row(i)
		if user, known := p.find(ids[i]); known {
			for _, item := range m.seen.Doc(user) {
				row[item] = never
			}
		}
		lists[i] = slices.DeleteFunc(eval.Top(row, n), func(item int) bool { return row[item] == never })
	})
	return lists, nil
}
