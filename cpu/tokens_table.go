package cpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// tableForm chooses how a table is laid out.
type tableForm int

const (
	fasterForm tableForm = iota
	denseForm
	sparseForm
)

// formFor returns the form that terms need: only the dense loop has responses.
func formFor(terms kernels.Terms) tableForm {
	if terms.Responses != nil {
		return denseForm
	}
	return fasterForm
}

// tokenTable is a sweep's frozen weights, dense or sparse.
type tokenTable interface {
	setMean(counts []countRange, m *meanWeights)
	newSweeper() sweeper
}

type tableShape struct {
	threads, words, topics int
	loops                  draw.Loops
	moves                  *update.Routines
	// occurs, unless nil, says which words' rows will be read.
	occurs func(w int) bool
	// marks says that sweeps will mark their repeats.
	marks bool
}

// read reports whether a sweep may read the row of word w.
func (t *tableShape) read(w int) bool { return t.occurs == nil || t.occurs(w) }

// tokenTables builds each sweep's table, in the memory of the last where that
// had the same form.
type tokenTables struct {
	tableShape
	form  tableForm // forced by tests and benchmarks, where the terms leave a choice
	last  tokenTable
	shape *shapeSummary
}

var drawLoops = map[ISA]draw.Loops{Portable: draw.Portable, AVX2: draw.AVX2, AVX512: draw.AVX512}

func newTokenTables(b *Backend, words, topics int) *tokenTables {
	return &tokenTables{tableShape: tableShape{threads: b.threads, words: words, topics: topics, loops: drawLoops[b.isa], moves: update.Sets[string(b.isa)]}, form: b.form}
}

func (t *tokenTables) dense() (*denseTable, error) {
	table, ok := t.last.(*denseTable)
	if !ok {
		if err := memory.Check(fmt.Sprintf("a table of %d words × %d topics", t.words, t.topics), 4*int64(t.words)*int64(t.topics)); err != nil {
			return nil, err
		}
		table = newDenseTable(t.tableShape)
		t.last = table
	}
	return table, nil
}

// mean returns W[w,k] = (c[w,k] + β) / (t[k] + V·β). With lessOwn, a token's
// own count is left out of its draw.
func (t *tokenTables) mean(counts []countRange, priors kernels.Priors, lessOwn bool, form tableForm) (tokenTable, error) {
	if t.shape == nil || t.shape.of != priors.Shape {
		t.shape = summarizeShape(t.tableShape, priors)
	}
	m := newMeanWeights(t.tableShape, counts, priors, t.shape, lessOwn)
	if form = cmp.Or(form, t.form); form == denseForm || form == fasterForm && !t.sparseIsFaster(counts, m) {
		if _, err := t.dense(); err != nil {
			return nil, err
		}
	} else if _, ok := t.last.(*sparseTable); !ok {
		t.last = newSparseTable(t.tableShape)
	}
	t.last.setMean(counts, m)
	return t.last, nil
}

// drawn returns a table whose topics are drawn from their Dirichlets.
func (t *tokenTables) drawn(counts []countRange, priors kernels.Priors, key random.Key) (tokenTable, error) {
	table, err := t.dense()
	if err != nil {
		return nil, fmt.Errorf("the exact method: %w", err)
	}
	table.setDrawn(counts, priors, key)
	return table, nil
}

// kept returns the last table, made dense if that is the form needed.
func (t *tokenTables) kept(form tableForm) (tokenTable, error) {
	if t.last == nil {
		return nil, errors.New("there is no table to keep")
	}
	if from, sparse := t.last.(*sparseTable); sparse && form == denseForm {
		to, err := t.dense()
		if err != nil {
			return nil, err
		}
		to.setFrom(from)
	}
	return t.last, nil
}

// sparseIsFaster compares a sweep's cost in the two forms, in measured
// picoseconds. The choice must not depend on the processor, since the two forms
// draw differently.
func (t *tokenTables) sparseIsFaster(counts []countRange, m *meanWeights) bool {
	topics, rows := int64(t.topics), int64(t.words)
	sparse := m.tokens * 18000
	for _, r := range counts {
		sparse += r.visits * 4000
	}
	if m.Shape != nil {
		landings, used := m.floorLandings(t.threads, counts)
		sparse, rows = sparse+landings*70000, used
	}
	return sparse < m.tokens*(2000+400*topics)+rows*topics*400
}
