package cpu

import (
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// tableForm chooses how a mean table is laid out. Only tests and benchmarks
// force one.
type tableForm int

const (
	fasterForm tableForm = iota
	denseForm
	sparseForm
)

// tokenTable is a sweep's frozen weights, dense or sparse.
type tokenTable interface {
	setMean(counts []countRange, m meanWeights)
	newSweeper() sweeper
}

type tableShape struct {
	threads, words, topics int
	loops                  draw.Loops
}

// meanWeights define W[w,k] = floor[k] + c[w,k]·perCount[k], less own[k] for a
// token that has topic k.
type meanWeights struct {
	prior, own, perCount []float32
	floor                []float64
}

// tokenTables builds each sweep's table, in the memory of the last where that
// had the same form.
type tokenTables struct {
	tableShape
	form tableForm
	last tokenTable
}

var drawLoops = map[ISA]draw.Loops{Portable: draw.Portable, AVX2: draw.AVX2, AVX512: draw.AVX512}

func newTokenTables(b *Backend, words, topics int) *tokenTables {
	return &tokenTables{tableShape: tableShape{threads: b.threads, words: words, topics: topics, loops: drawLoops[b.isa]}, form: b.form}
}

func reuseTable[T tokenTable](t *tokenTables, create func(tableShape) T) T {
	table, ok := t.last.(T)
	if !ok {
		table = create(t.tableShape)
		t.last = table
	}
	return table
}

// mean returns W[w,k] = (c[w,k] + β) / (t[k] + V·β). With lessOwn, a token's
// own count is left out of its draw.
func (t *tokenTables) mean(counts []countRange, priors kernels.Priors, lessOwn bool) tokenTable {
	m := meanWeights{prior: slices.Clone(priors.Doc), own: make([]float32, t.topics), perCount: make([]float32, t.topics), floor: make([]float64, t.topics)}
	beta := float64(priors.Word)
	var tokens, visits int64
	for k, total := range t.totals(counts) {
		scale := 1 / (float64(total) + float64(float64(t.words)*beta))
		m.perCount[k], m.floor[k] = float32(scale), beta*scale
		tokens += total
	}
	if lessOwn {
		m.own = m.perCount
	}
	for _, r := range counts {
		visits += r.visits
	}
	var table tokenTable
	if t.form == sparseForm || t.form == fasterForm && t.sparseIsFaster(tokens, visits) {
		table = reuseTable(t, newSparseTable)
	} else {
		table = reuseTable(t, newDenseTable)
	}
	table.setMean(counts, m)
	return table
}

// drawn returns a table whose topics are drawn from their Dirichlets.
func (t *tokenTables) drawn(counts []countRange, priors kernels.Priors, key random.Key) (tokenTable, error) {
	if _, reused := t.last.(*denseTable); !reused {
		what := fmt.Sprintf("the exact method's table of %d words × %d topics", t.words, t.topics)
		if err := memory.Check(what, 4*int64(t.words)*int64(t.topics)); err != nil {
			return nil, err
		}
	}
	table := reuseTable(t, newDenseTable)
	table.setDrawn(counts, priors, key)
	return table, nil
}

// sparseIsFaster compares a sweep's cost in the two forms, in measured
// picoseconds. The choice must not depend on the processor, since the two forms
// draw differently.
func (t *tokenTables) sparseIsFaster(tokens, blockVisits int64) bool {
	topics := int64(t.topics)
	return tokens*18000+blockVisits*4000 < tokens*(2000+400*topics)+int64(t.words)*topics*400
}

func (t *tokenTables) totals(counts []countRange) []int64 {
	parts := make([][]int64, t.threads)
	parallel.For(t.threads, len(counts), func(worker, job int) {
		if parts[worker] == nil {
			parts[worker] = make([]int64, t.topics, t.topics+16)
		}
		r, totals := &counts[job], parts[worker]
		lo, hi := r.Offsets[0], r.Offsets[r.Words()]
		for i, n := range r.Count[lo:hi] {
			totals[r.Topic[lo:hi][i]] += n
		}
	})
	totals := make([]int64, t.topics)
	for _, part := range parts {
		for k, n := range part {
			totals[k] += n
		}
	}
	return totals
}
