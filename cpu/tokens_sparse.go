package cpu

import (
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// sparseTable holds each word's non-zero topics above a floor that all share.
type sparseTable struct {
	draw.SparseTable
	tableShape
	weights *meanWeights
	// priorFloor holds the running sums of α[k]·Floor[k], and maxFloor the largest Floor.
	priorFloor []float64
	maxFloor   float64
	// peaks bounds each word's weights, where repeats are marked.
	peaks []float32
}

func newSparseTable(shape tableShape) *sparseTable {
	t := &sparseTable{SparseTable: draw.SparseTable{Rows: make([]draw.Row, shape.words), Whole: blocksFor(shape.topics)}, tableShape: shape}
	if t.marks {
		t.peaks = make([]float32, t.words)
	}
	return t
}

func blocksFor(topics int) int { return max((topics+draw.BlockSize-1)/draw.BlockSize, 1) }

// rowBlocks returns the size of a row that has counts in used of the topics. One
// that is nearly whole is quicker to weigh with the rest filled in.
func rowBlocks(used, topics int) int {
	if blocks := blocksFor(used); 5*blocks < 3*blocksFor(topics) {
		return blocks
	}
	return blocksFor(topics)
}

// setWeights sets all but the rows, and makes room for their blocks.
func (t *sparseTable) setWeights(m *meanWeights, blocks int) {
	t.weights, t.Own, t.Floor, t.Shapes = m, m.own, m.floor, m.shapes
	t.priorFloor, t.maxFloor = t.floorSums(t.priorFloor, m.Doc), slices.Max(t.Floor)
	if len(t.Blocks) < blocks {
		t.Blocks = largeSlice[draw.Block](blocks + blocks/8)
	}
}

// floorSums returns the running sums of prior[k]·Floor[k], in the memory of sums.
func (t *sparseTable) floorSums(sums []float64, prior []float32) []float64 {
	sums = slices.Grow(sums[:0], len(prior))[:len(prior)]
	sum := 0.0
	for k, floor := range t.Floor[:len(prior)] {
		sum += float64(float64(prior[k]) * floor)
		sums[k] = sum
	}
	return sums
}

// expand sets row to W[word,·].
func (t *sparseTable) expand(row []float32, word uint32) {
	t.weights.setFloor(row, int(word))
	for _, b := range t.Row(word) {
		for i, k := range b.Topic {
			if int(k) < len(row) {
				row[k] += b.Weight[i]
			}
		}
	}
}

func (t *sparseTable) setMean(counts []countRange, m *meanWeights) {
	firsts := make([]int, len(counts)+1)
	for i, r := range counts {
		firsts[i+1] = firsts[i] + r.blocks
	}
	t.setWeights(m, firsts[len(counts)])
	var padding draw.Block
	for i := range padding.Topic {
		padding.Topic[i] = uint16(t.topics)
	}
	whole := make([]draw.Block, t.Whole)
	for k := range t.Whole * draw.BlockSize {
		whole[k/draw.BlockSize].Topic[k%draw.BlockSize] = uint16(min(k, t.topics))
	}
	parallel.For(t.threads, len(counts), func(_, job int) {
		r, at := &counts[job], firsts[job]
		for w := range r.Words() {
			if !t.read(r.first + w) {
				continue
			}
			topics, counts := r.Row(w)
			blocks := t.Blocks[at:][:rowBlocks(len(topics), t.topics)]
			t.Rows[r.first+w] = draw.NewRow(at, len(blocks))
			at += len(blocks)
			perCount := m.perCount[m.start(r.first+w):]
			if len(blocks) == t.Whole {
				copy(blocks, whole)
				for i, k := range topics {
					blocks[k/draw.BlockSize].Weight[k%draw.BlockSize] = float32(counts[i]) * perCount[k]
				}
			} else {
				blocks[len(blocks)-1] = padding
				for i, k := range topics {
					b := &blocks[uint(i)/draw.BlockSize]
					b.Topic[uint(i)%draw.BlockSize], b.Weight[uint(i)%draw.BlockSize] = k, float32(counts[i])*perCount[k]
				}
			}
			if t.marks {
				t.setPeak(r.first + w)
			}
		}
	})
}

// sparseDoc is a document in the sparse loop, with what its caller keeps.
type sparseDoc struct {
	draw.Doc
	// priorFloor holds the running sums of Prior[k]·Floor[k]. It is the table's, or ownFloor.
	priorFloor, ownFloor []float64
	// rejected is how often the floor has rejected the token at rejectedAt.
	rejected, rejectedAt int
	// words and topics are the space of a bursty document's padded copies.
	words  []uint32
	topics []uint16
}

// sparseSweeper takes the documents of a group in turn. Between groups every
// Counts is zero and, unless priorsOf is nil, every Weights is its α.
type sparseSweeper struct {
	table    *sparseTable
	kind     draw.SparseKind
	terms    *docTerms
	priorsOf *meanWeights
	docs     [draw.InStep]sparseDoc
	active   []*draw.Doc
	turns    [draw.InStep]*draw.Doc // those of active that are unfinished
	sums     []float32
	// row is scratch space for one word's weights, and repeats counts its tokens by topic.
	row, repeats []float32
	whole        []float64 // the running sums of drawWhole
	marker
}

func (t *sparseTable) newSweeper() sweeper {
	// The spare cache line holds the padding topic's weight, and keeps the
	// arrays from all falling in the same cache sets.
	const line = cacheLine / 4
	span := (t.topics+line-1)/line*line + line
	space := largeSlice[float32]((3*draw.InStep+3)*span + draw.MaxRun)
	take := func() []float32 {
		space = space[span:]
		return space[:span]
	}
	s := &sparseSweeper{table: t, marker: newMarker(t.tableShape), active: make([]*draw.Doc, 0, 2*draw.InStep), row: space[:t.topics], repeats: take()}
	for i := range s.docs {
		s.docs[i].Counts, s.docs[i].Weights = take()[:t.topics], take()
	}
	for i := range s.docs {
		s.docs[i].Shares = take()
	}
	s.sums = space[span:]
	return s
}

func (s *sparseSweeper) size() int { return draw.InStep }

func (s *sparseSweeper) enter(docs []groupDoc, terms *docTerms) {
	t := s.table
	switch s.terms = terms; {
	case terms.Burst != nil:
		s.kind = draw.SparseBursty
	case terms.Uncounted:
		s.kind = draw.SparseUncounted
	case t.weights.Shape != nil:
		s.kind = draw.SparseShaped
	default:
		s.kind = draw.SparsePlain
	}
	if terms.priors != nil {
		s.priorsOf = nil
	} else if s.priorsOf != t.weights {
		s.priorsOf = t.weights
		for i := range s.docs {
			copy(s.docs[i].Weights, t.weights.Doc)
		}
	}
	s.active = s.active[:0]
	for i := range docs {
		s.enterDoc(&s.docs[i], docs[i])
		s.active = append(s.active, &s.docs[i].Doc)
	}
}

func (s *sparseSweeper) enterDoc(doc *sparseDoc, from groupDoc) {
	t := s.table
	doc.Words, doc.Topics = from.words, from.topics
	doc.Prior, doc.priorFloor = s.terms.prior(from.number, t.weights.Doc), t.priorFloor
	if s.terms.priors != nil {
		weights := doc.Weights[:len(doc.Prior)]
		for k, alpha := range doc.Prior {
			weights[k] = normal(alpha)
		}
		doc.ownFloor = t.floorSums(doc.ownFloor, doc.Prior)
		doc.priorFloor = doc.ownFloor
	}
	doc.Floor = doc.priorFloor[t.topics-1]
	if s.kind == draw.SparseUncounted {
		return
	}
	if s.kind == draw.SparseBursty {
		doc.pad(s.terms.Burst)
	}
	counts, weights, prior, floor, sum := doc.Counts, doc.Weights, doc.Prior, t.Floor, doc.Floor
	for _, k := range doc.Topics {
		n := counts[k] + 1
		counts[k], weights[k] = n, n+prior[k]
		sum += floor[k]
	}
	doc.Floor = sum
	if s.kind == draw.SparseBursty {
		doc.share()
	}
}

func (s *sparseSweeper) sweep(keys []random.Key) {
	t, docs := s.table, append(s.turns[:0], s.active...)
	var space [draw.InStep]*sparseDoc
	owners := space[:len(docs)]
	for i, doc := range docs {
		doc.At, doc.Run, doc.Random, s.docs[i].rejectedAt = 0, 0, uint64(keys[i]), -1
		owners[i] = &s.docs[i]
	}
	for loop := t.loops.Sparse[s.kind]; len(docs) > 0; {
		stopped := loop(&t.SparseTable, docs, s.sums)
		for floors := stopped >> draw.InStep; floors != 0; floors &= floors - 1 {
			s.settle(owners[bits.TrailingZeros64(floors)])
		}
		// A floor can end a document too, and a rejection puts one behind the rest.
		for ended := stopped | stopped>>draw.InStep; uint8(ended) != 0; {
			i := bits.Len8(uint8(ended)) - 1
			if ended &^= 1 << i; docs[i].At == len(docs[i].Words) {
				last := len(docs) - 1
				docs[i], owners[i] = docs[last], owners[last]
				docs = docs[:last]
			}
		}
	}
	for i := 0; s.kind == draw.SparseBursty && i < len(s.active); i++ {
		s.finishBursty(s.active[i])
	}
}

func (s *sparseSweeper) addCounts(i int, sums []float32) {
	doc := s.active[i]
	if len(doc.Topics) < len(sums) || s.kind == draw.SparseUncounted {
		addTopics(sums, doc.Topics)
		return
	}
	for k, n := range doc.Counts[:len(sums)] {
		sums[k] += n
	}
}

func (s *sparseSweeper) leave() {
	if s.kind == draw.SparseUncounted {
		return
	}
	for _, doc := range s.active {
		counts, weights, prior := doc.Counts, doc.Weights, doc.Prior
		if len(counts) < 16*len(doc.Topics) { // a whole line costs about what one entry does
			clear(counts)
			copy(weights, prior)
			continue
		}
		for _, k := range doc.Topics {
			counts[k], weights[k] = 0, prior[k]
		}
	}
}
