//go:build gpu

package gpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// headEntries is kHeadEntries in token_table.cuh: each lane's share of a word's head.
const headEntries = 12

// tokenSampler is a variant of the token kernel.
type tokenSampler struct {
	name  string // of its kernel; the one that builds its heads is build_NAME
	lanes int    // for each document
	heads bool
}

// samplerFor depends on the number of topics alone, so that a document's draws
// depend neither on the rest of the corpus nor on the GPU's size.
func samplerFor(topics int) tokenSampler {
	switch {
	case topics <= 48: // Walking so short a row takes fewer instructions than a round of trials.
		return tokenSampler{"rows8", 8, false}
	case topics <= 2048: // Above this, four documents' long counts would outgrow some GPUs' blocks.
		return tokenSampler{"heads8", 8, true}
	}
	return tokenSampler{"heads32", 32, true}
}

// topicTable is the frozen table of a sweep, laid out as token_table.cuh says.
type topicTable struct {
	backend       *Backend
	words, topics int
	sampler       tokenSampler
	// rounds of trials cost about as much as the walk of a row that follows if they all fail.
	rounds int

	cells, heads        buffer[float32]
	topicInfo, wordInfo buffer[float32] // pairs
	smoothing, ownCount float32

	alpha     buffer[float32]
	alias     buffer[uint32] // pairs
	hostAlpha []float32      // what those two hold
	alphaSum  float64

	// even passes over the cells under one β, and shape under any other prior.
	even  tableColumns
	shape tableShape
	// lessOwn is the shape's if the last table needs it, and otherwise empty.
	lessOwn buffer[float32]
	// built says that the last table is whole.
	built bool
	rows  sparseRows
}

func (t *topicTable) size() int64 { return int64(t.words) * int64(t.topics) }

// slots is how many topics a lane of the sampler owns.
func (t *topicTable) slots() int { return (t.topics + t.sampler.lanes - 1) / t.sampler.lanes }

func (t *topicTable) plan(b *Backend, words, topics int) []request {
	t.backend, t.words, t.topics, t.sampler = b, words, topics, samplerFor(topics)
	t.rounds = 4 + t.slots()/8
	plan := append(append(t.rows.plan(b, words, topics), t.even.plan([]int{0, words}, topics)...),
		need(&t.cells, t.size()), need(&t.topicInfo, 2*topics), need(&t.alpha, topics))
	if t.sampler.heads {
		plan = append(plan, need(&t.heads, words*t.sampler.lanes*headEntries), need(&t.wordInfo, 2*words), need(&t.alias, 2*topics))
	}
	return plan
}

// setAlpha gives α to the tables built from now on.
func (t *topicTable) setAlpha(alpha []float32) error {
	if slices.Equal(alpha, t.hostAlpha) {
		return nil
	}
	t.hostAlpha, t.alphaSum = nil, kernels.Priors{Doc: alpha}.DocSum()
	err := t.alpha.upload(alpha)
	if err == nil && t.sampler.heads {
		err = t.alias.upload(aliasTable(alpha))
	}
	if err == nil {
		t.hostAlpha = slices.Clone(alpha)
	}
	return err
}

// aliasTable packs random.AliasTable. Column k yields k with probability
// table[2k] / 2³², and otherwise table[2k+1].
func aliasTable(weights []float32) (table []uint32) {
	for _, column := range random.AliasTable(weights) {
		table = append(table, uint32(min(math.Round(column.Keep*(1<<32)), math.MaxUint32)), uint32(column.Other))
	}
	return table
}

// load puts counts in the cells. The next average or draw uses them if it is given none.
func (t *topicTable) load(counts *kernels.TopicCounts) error {
	t.built = false
	return t.rows.upload(counts, t.cells)
}

// begin starts a table under new priors, and returns the pass over its cells.
func (t *topicTable) begin(priors kernels.Priors) (columnPass, error) {
	t.built, t.smoothing, t.ownCount, t.lessOwn = false, 0, 0, buffer[float32]{}
	pass := columnPass{table: t, tableColumns: &t.even, beta: priors.Word}
	if err := cmp.Or(t.setAlpha(priors.Doc), t.shape.set(t, priors)); err != nil {
		return pass, err
	}
	if priors.Shape != nil {
		pass.tableColumns = &t.shape.columns
	}
	return pass, pass.upload()
}

// average builds the posterior mean. lessOwn has each token take its own count out.
func (t *topicTable) average(counts buffer[uint32], priors kernels.Priors, lessOwn bool) error {
	pass, err := t.begin(priors)
	shaped := priors.Shape != nil
	switch {
	case err != nil:
	case shaped && lessOwn:
		t.lessOwn, err = t.shape.lessOwn.reserve(t.backend, int(t.size()))
	case lessOwn:
		t.smoothing, t.ownCount = priors.Word, 1
	case !shaped:
		t.smoothing = priors.Word
	}
	if err != nil {
		return err
	}
	err = cmp.Or(pass.overCells("sum_columns", counts, t.cells, pass.partial), pass.overTotals("scale_columns", shaped))
	if err == nil && shaped {
		err = pass.overCells("weigh_cells", pass.totals, t.cells, t.lessOwn)
	}
	return t.finish(err)
}

// draw takes each topic's column in each group from Dirichlet(counts + the priors).
func (t *topicTable) draw(counts buffer[uint32], priors kernels.Priors, key random.Key) error {
	pass, err := t.begin(priors)
	if err != nil {
		return err
	}
	return t.finish(cmp.Or(
		pass.overCells("draw_columns", counts, t.cells, key, pass.partial),
		pass.overTotals("total_draws"),
		pass.overCells("normalize_draws", pass.totals, t.cells),
	))
}

// finish completes a table whose cells were set with the given result.
func (t *topicTable) finish(err error) error {
	if err == nil {
		err = t.buildHeads()
	}
	t.built = err == nil
	return err
}

// close frees what the table allocated beyond its plan.
func (t *topicTable) close() error { return t.shape.close() }

func (t *topicTable) buildHeads() error {
	if !t.sampler.heads {
		return nil
	}
	return t.backend.launch("tokens_table.build_"+t.sampler.name, cover(t.words*t.sampler.lanes, tokenThreads),
		t.cells, t.words, t.topics, t.smoothing, t.topicInfo, t.heads, t.wordInfo)
}
