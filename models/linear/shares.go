package linear

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Shares are Features: each document's topic counts, divided by their sum.
type Shares struct {
	counts kernels.Factor
	// A row of values and of index starts with its lengths[d] non-zeros.
	values  *data.Dense
	index   []uint32
	lengths []int32
	threads int
}

// NewShares makes room for the documents of a run on backend.
func NewShares(backend kernels.Backend, docs, topics int) (*Shares, error) {
	if err := memory.Check(fmt.Sprintf("%d documents × %d topics", docs, topics), 12*int64(docs)*int64(topics)); err != nil {
		return nil, err
	}
	counts, err := backend.NewFactor(docs, topics)
	if err != nil {
		return nil, err
	}
	return &Shares{counts, data.NewDense(docs, topics), make([]uint32, docs*topics), make([]int32, docs), kernels.HostThreads(backend)}, nil
}

// Close frees what is on the backend.
func (s *Shares) Close() error { return s.counts.Close() }

// Rows returns the number of documents.
func (s *Shares) Rows() int { return len(s.lengths) }

// Row returns a document's topics and their shares. An empty document has none.
func (s *Shares) Row(d int) (topics []uint32, shares []float32) {
	lo := d * s.values.Cols
	hi := lo + int(s.lengths[d])
	return s.index[lo:hi], s.values.Values[lo:hi]
}

// Load takes the shares from the run's current assignments.
func (s *Shares) Load(run kernels.TokenRun) error {
	if err := run.DocCounts(s.counts); err != nil {
		return err
	}
	if err := s.counts.Download(s.values); err != nil {
		return err
	}
	s.Set(s.values)
	return nil
}

// Set takes the shares from documents × topics amounts, none of them negative.
func (s *Shares) Set(amounts *data.Dense) {
	parallel.Ranges(s.threads, s.Rows(), 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			values, index, n := s.values.Row(d), s.index[d*amounts.Cols:], uint32(0)
			for k, v := range amounts.Row(d) {
				values[n], index[n] = v, uint32(k)
				n += -math.Float32bits(v) >> 31 // 1 unless v is 0; a branch here cannot be predicted
			}
			var total float32
			for _, v := range values[:n] {
				total += v
			}
			scale := 1 / total
			for i := range values[:n] {
				values[i] *= scale
			}
			s.lengths[d] = int32(n)
		}
	})
}
