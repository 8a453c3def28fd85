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
	// latest is room for the counts, once Reload has needed it.
	latest *data.Dense
}

// NewShares makes room for the documents of a run on backend.
func NewShares(backend kernels.Backend, docs, topics int) (*Shares, error) {
	if err := memory.Check(fmt.Sprintf("%d documents × %d topics", docs, topics), 16*int64(docs)*int64(topics)); err != nil {
		return nil, err
	}
	counts, err := backend.NewFactor(docs, topics)
	if err != nil {
		return nil, err
	}
	return &Shares{counts, data.NewDense(docs, topics), make([]uint32, docs*topics), make([]int32, docs), kernels.HostThreads(backend), nil}, nil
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
	if err := s.download(run, s.values); err != nil {
		return err
	}
	s.Set(s.values)
	return nil
}

// Reload is Load where only some documents have changed.
func (s *Shares) Reload(run kernels.TokenRun, docs []int32) error {
	if s.latest == nil {
		s.latest = data.NewDense(s.values.Rows, s.values.Cols)
	}
	if err := s.download(run, s.latest); err != nil {
		return err
	}
	parallel.Ranges(s.threads, len(docs), 256, func(_, lo, hi int) {
		for _, d := range docs[lo:hi] {
			s.setRow(int(d), s.latest.Row(int(d)))
		}
	})
	return nil
}

func (s *Shares) download(run kernels.TokenRun, to *data.Dense) error {
	if err := run.DocCounts(s.counts); err != nil {
		return err
	}
	return s.counts.Download(to)
}

// Set takes the shares from documents × topics amounts, none of them negative.
func (s *Shares) Set(amounts *data.Dense) {
	parallel.Ranges(s.threads, s.Rows(), 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			s.setRow(d, amounts.Row(d))
		}
	})
}

func (s *Shares) setRow(d int, amounts []float32) {
	values, index, n := s.values.Row(d), s.index[d*len(amounts):], uint32(0)
	for k, v := range amounts {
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
