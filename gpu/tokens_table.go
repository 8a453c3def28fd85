//go:build gpu

package gpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// headEntries is kHeadEntries in token_table.cuh: each lane's share of a word's head.
	headEntries = 12
	// columnThreads is about how many threads pass over the table. It is the
	// same on every GPU, because it sets the order of the columns' sums.
	columnThreads = 1 << 18
)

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

	slabs              int
	partial, logTotals buffer[float64]
	rows               sparseRows
}

func (t *topicTable) size() int64 { return int64(t.words) * int64(t.topics) }

// slots is how many topics a lane of the sampler owns.
func (t *topicTable) slots() int { return (t.topics + t.sampler.lanes - 1) / t.sampler.lanes }

func (t *topicTable) plan(b *Backend, words, topics int) []request {
	t.backend, t.words, t.topics, t.sampler = b, words, topics, samplerFor(topics)
	t.rounds = 4 + t.slots()/8
	t.slabs = min(columnThreads/topics, (words+7)/8)
	plan := append(t.rows.plan(b, words, topics),
		need(&t.cells, t.size()), need(&t.topicInfo, 2*topics), need(&t.alpha, topics),
		need(&t.partial, t.slabs*topics), need(&t.logTotals, topics))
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
func (t *topicTable) load(counts *kernels.TopicCounts) error { return t.rows.upload(counts, t.cells) }

// average builds the posterior mean. ownCount is what each token added to the counts.
func (t *topicTable) average(counts buffer[uint32], smoothing, ownCount float32) error {
	t.smoothing, t.ownCount = smoothing, ownCount
	b, stride := t.backend, t.partial.length
	return cmp.Or(
		b.launch("tokens_table.sum_columns", cover(stride, tokenThreads), counts, t.cells, t.size(), stride, t.partial),
		b.launch("tokens_table.scale_columns", warpEach(t.topics), t.partial, t.slabs, t.topics, float64(t.words)*float64(smoothing), t.alpha, t.topicInfo),
		t.buildHeads(),
	)
}

// draw takes each topic's column from Dirichlet(counts + beta).
func (t *topicTable) draw(counts buffer[uint32], beta float32, key random.Key) error {
	t.smoothing, t.ownCount = 0, 0
	b, stride := t.backend, t.partial.length
	return cmp.Or(
		b.launch("tokens_table.draw_columns", cover(stride, tokenThreads), counts, t.cells, t.size(), stride, beta, key, t.partial),
		b.launch("tokens_table.total_draws", warpEach(t.topics), t.partial, t.slabs, t.topics, t.alpha, t.logTotals, t.topicInfo),
		b.launch("tokens_table.normalize_draws", cover(stride, tokenThreads), t.cells, t.size(), stride, t.topics, t.logTotals),
		t.buildHeads(),
	)
}

func (t *topicTable) buildHeads() error {
	if !t.sampler.heads {
		return nil
	}
	return t.backend.launch("tokens_table.build_"+t.sampler.name, cover(t.words*t.sampler.lanes, tokenThreads),
		t.cells, t.words, t.topics, t.smoothing, t.topicInfo, t.heads, t.wordInfo)
}
