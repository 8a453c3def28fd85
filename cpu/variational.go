package cpu

import (
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/expect"
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

const (
	expectDocs  = 16   // documents in a job
	expectWords = 128  // words in a job
	expectSpan  = 4096 // entries in a float32 sum; a longer one would lose small terms
)

// variationalRun implements kernels.VariationalRun. A step goes by documents and
// then by words, so that nothing is scattered and each sum has one order.
type variationalRun struct {
	kernels.VariationalShape
	backend *Backend
	loops   *expect.Routines
	updates *update.Routines
	stride  int
	workers []*expecter

	counts, base *factor
	totals       []float64

	docs *data.Sparse
	// byWord is docs transposed, once a step has needed it.
	byWord *data.Sparse
	// table holds b and weights holds each document's a, for mean-field steps.
	table, weights []float32
	// shares are by entry, and places gives the entry at each place in byWord.
	shares []uint16
	places []uint32
}

// expecter is one worker's space.
type expecter struct {
	piece
	sum, part, counts, totals, zeros, space []float32
	// The sums of the worker's current job.
	rows       []float64
	likelihood float64
}

// OpenVariational implements kernels.VariationalBackend.
func (b *Backend) OpenVariational(spec kernels.VariationalSpec) (_ kernels.VariationalRun, err error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	r := &variationalRun{backend: b, loops: expect.Sets[string(b.isa)], updates: b.updates()}
	if r.counts, err = b.uploaded(spec.Counts); err == nil && spec.Base != nil {
		r.base, err = b.uploaded(spec.Base)
	}
	if err != nil {
		return nil, err
	}
	r.Words, r.Topics, r.stride = r.counts.rows, r.counts.cols, r.counts.stride
	for range b.threads {
		row := func() []float32 { return largeSlice[float32](r.stride) }
		r.workers = append(r.workers, &expecter{
			sum: row(), part: row(), counts: row(), totals: row(), zeros: row(),
			space: largeSlice[float32](expect.Slots * r.stride), rows: make([]float64, r.Topics),
		})
	}
	r.totals = r.sumWords(func(e *expecter, w int) { r.updates.Add(e.totals, r.counts.row(w)) })
	return r, r.Load(&data.Sparse{Cols: r.Words, Offsets: []int64{0}})
}

func (b *Backend) uploaded(m *data.Dense) (*factor, error) {
	f, err := kernels.UploadFactor(b, m)
	own, _ := f.(*factor)
	return own, err
}

func (r *variationalRun) Load(docs *data.Sparse) error {
	if err := r.VariationalShape.Load(docs); err != nil {
		return err
	}
	r.docs, r.byWord, r.shares, r.places = docs, nil, nil, nil
	return nil
}

func (r *variationalRun) Counts() (*data.Dense, error) { return kernels.DownloadFactor(r.counts) }
func (r *variationalRun) Close() error                 { return nil }

func (r *variationalRun) transposed() *data.Sparse {
	if r.byWord == nil {
		r.byWord = r.docs.Transposed()
	}
	return r.byWord
}

// padded returns a value for each topic as a row, which zeros fill.
func (r *variationalRun) padded(values []float32) []float32 {
	row := largeSlice[float32](r.stride)
	copy(row, values)
	return row
}

// reserve gives *rows room for n rows, or says that they do not fit in memory.
func (r *variationalRun) reserve(rows *[]float32, n int, what string) error {
	if n*r.stride > cap(*rows) {
		if err := memory.Check(fmt.Sprintf("%d %s × %d topics", n, what, r.Topics), 4*int64(n)*int64(r.stride)); err != nil {
			return err
		}
	}
	*rows = resizeAligned(*rows, n*r.stride)
	return nil
}

// sumJobs runs do on ranges of [0, n), and adds up in their order the sums that
// it leaves in the worker's rows and likelihood.
func (r *variationalRun) sumJobs(n, size int, do func(e *expecter, lo, hi int)) (rows []float64, likelihood float64) {
	// Jobs are many and uneven, so they leave their sums and never wait for a turn.
	size = max(size, n/1024)
	width := r.Topics + 1
	sums := make([]float64, (n+size-1)/size*width)
	parallel.Ranges(r.backend.threads, n, size, func(worker, lo, hi int) {
		e := r.workers[worker]
		clear(e.rows)
		e.likelihood = 0
		do(e, lo, hi)
		copy(sums[lo/size*width:], e.rows)
		sums[lo/size*width+r.Topics] = e.likelihood
	})
	total := make([]float64, width)
	for job := range slices.Chunk(sums, width) {
		for k, v := range job {
			total[k] += v
		}
	}
	return total[:r.Topics:r.Topics], total[r.Topics]
}

func (e *expecter) addRow(row []float32) {
	for k := range e.rows {
		e.rows[k] += float64(row[k])
	}
}

// sumWords calls do for each word, and returns the sum of what it adds to e.totals.
func (r *variationalRun) sumWords(do func(e *expecter, w int)) []float64 {
	totals, _ := r.sumJobs(r.Words, expectWords, func(e *expecter, lo, hi int) {
		for ; lo < hi; lo += expectWords {
			clear(e.totals)
			for w := lo; w < min(lo+expectWords, hi); w++ {
				do(e, w)
			}
			e.addRow(e.totals)
		}
	})
	return totals
}

// logSum returns Σ values·ln(e.means), for up to a piece of values.
func (r *variationalRun) logSum(e *expecter, values []float32) (sum float64) {
	n := roundUp(len(values), maxLanes)
	r.updates.LogRatios(e.means[:n], pieceOfOnes[:n])
	for i, c := range values {
		sum -= float64(c) * float64(e.means[i])
	}
	return sum
}

// addTables adds T(priors, counts) to e.totals.
func (r *variationalRun) addTables(e *expecter, priors, counts []float32) {
	copy(e.sum, priors)
	r.updates.Rises(e.sum, counts)
	r.loops.AddTables(e.totals, e.sum, priors, counts)
}

// addDocTables adds the tables of the document whose m is in e.counts to the worker's rows.
func (r *variationalRun) addDocTables(e *expecter, alpha []float32) {
	clear(e.totals)
	r.addTables(e, alpha, e.counts)
	e.addRow(e.totals)
}

// sums ends a step.
func (r *variationalRun) sums(likelihood float64, docTables []float64, beta float32, measure bool) *kernels.VariationalSums {
	sums := &kernels.VariationalSums{LogLikelihood: likelihood, DocTables: docTables, Totals: slices.Clone(r.totals)}
	if measure {
		priors := slices.Repeat([]float32{beta}, r.stride)
		sums.WordTables = orderedSum(r.sumWords(func(e *expecter, w int) { r.addTables(e, priors, r.counts.row(w)) }))
	}
	return sums
}
