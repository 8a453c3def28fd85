package cpu

import (
	"math"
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
	// priorFloor holds the running sums of α[k]·Floor[k], and maxFloor the largest Floor.
	priorFloor []float64
	maxFloor   float64
	// version counts the table's changes.
	version int
}

func newSparseTable(shape tableShape) *sparseTable {
	return &sparseTable{SparseTable: draw.SparseTable{Rows: make([]draw.Row, shape.words)}, tableShape: shape}
}

func blocksFor(topics int) int { return max((topics+draw.BlockSize-1)/draw.BlockSize, 1) }

func (t *sparseTable) setMean(counts []countRange, m meanWeights) {
	t.version++
	t.Prior, t.Own, t.Floor = m.prior, m.own, m.floor
	t.priorFloor, t.maxFloor = t.priorFloor[:0], slices.Max(t.Floor)
	sum := 0.0
	for k, floor := range t.Floor {
		sum += float64(float64(t.Prior[k]) * floor)
		t.priorFloor = append(t.priorFloor, sum)
	}

	firsts := make([]int, len(counts)+1)
	for i, r := range counts {
		firsts[i+1] = firsts[i] + r.blocks
	}
	if blocks := firsts[len(counts)]; len(t.Blocks) < blocks {
		t.Blocks = largeSlice[draw.Block](blocks + blocks/8)
	}
	var padding draw.Block
	for i := range padding.Topic {
		padding.Topic[i] = uint16(t.topics)
	}
	parallel.For(t.threads, len(counts), func(_, job int) {
		r, at := &counts[job], firsts[job]
		for w := range r.Words() {
			topics, counts := r.Row(w)
			blocks := t.Blocks[at:][:blocksFor(len(topics))]
			t.Rows[r.first+w] = draw.NewRow(at, len(blocks))
			at += len(blocks)
			blocks[len(blocks)-1] = padding
			for i, k := range topics {
				b := &blocks[uint(i)/draw.BlockSize]
				b.Topic[uint(i)%draw.BlockSize], b.Weight[uint(i)%draw.BlockSize] = k, float32(counts[i])*m.perCount[k]
			}
		}
	})
}

// sparseSweeper takes the documents of a group in turn. Between groups every
// Counts is zero, and every Weights is the α of the table's noted version.
type sparseSweeper struct {
	table   *sparseTable
	version int
	docs    [draw.InStep]draw.Doc
	active  []*draw.Doc
	sums    []float32
}

func (t *sparseTable) newSweeper() sweeper {
	// The spare cache line holds the padding topic's weight, and keeps the
	// arrays from all falling in the same cache sets.
	const line = cacheLine / 4
	span := (t.topics+line-1)/line*line + line
	space := largeSlice[float32]((2*draw.InStep + 1) * span)
	s := &sparseSweeper{table: t, sums: space[:span], active: make([]*draw.Doc, 0, 2*draw.InStep)}
	for i := range s.docs {
		s.docs[i].Counts, s.docs[i].Weights = space[(2*i+1)*span:][:t.topics], space[(2*i+2)*span:][:span]
	}
	return s
}

func (s *sparseSweeper) size() int { return draw.InStep }

func (s *sparseSweeper) enter(docs []groupDoc) {
	t := s.table
	if s.version != t.version {
		s.version = t.version
		for i := range s.docs {
			copy(s.docs[i].Weights, t.Prior)
		}
	}
	s.active = s.active[:0]
	for i := range docs {
		doc := &s.docs[i]
		doc.Words, doc.Topics = docs[i].words, docs[i].topics
		counts, weights, prior, floor := doc.Counts, doc.Weights, t.Prior, t.Floor
		sum := t.priorFloor[t.topics-1]
		for _, k := range doc.Topics {
			n := counts[k] + 1
			counts[k], weights[k] = n, n+prior[k]
			sum += floor[k]
		}
		doc.Floor = sum
		s.active = append(s.active, doc)
	}
}

func (s *sparseSweeper) sweep(keys []random.Key) {
	t, docs := s.table, s.active
	for i, doc := range docs {
		doc.At, doc.Random = 0, uint64(keys[i])
	}
	for len(docs) > 0 {
		stopped := t.loops.Sparse(&t.SparseTable, docs, s.sums)
		for floors := stopped >> draw.InStep; floors != 0; floors &= floors - 1 {
			doc := docs[bits.TrailingZeros64(floors)]
			doc.Add(&t.SparseTable, t.drawFloor(doc))
		}
		for len(docs) > 0 && docs[len(docs)-1].At == len(docs[len(docs)-1].Words) {
			docs = docs[:len(docs)-1]
		}
	}
}

func (s *sparseSweeper) addCounts(i int, sums []float32) {
	doc := s.active[i]
	if len(doc.Topics) < len(sums) {
		for _, k := range doc.Topics {
			sums[k]++
		}
		return
	}
	for k, n := range doc.Counts[:len(sums)] {
		sums[k] += n
	}
}

func (s *sparseSweeper) leave() {
	prior := s.table.Prior
	for _, doc := range s.active {
		counts, weights := doc.Counts, doc.Weights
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

// drawFloor draws the removed token's topic from (α[k] + n[k])·Floor[k]. The α
// part has running sums. The n part is the other tokens' topics, weighted by
// their Floor: by rejection, or by a scan where that is slow to accept.
func (t *sparseTable) drawFloor(doc *draw.Doc) uint16 {
	target, priorMass := float64(float64(doc.Uniform())*doc.Floor), t.priorFloor[t.topics-1]
	others := len(doc.Topics) - 1
	if target < priorMass || others == 0 {
		return uint16(firstAbove(t.priorFloor, target))
	}
	for range others/4 + 1 {
		accept := float64(doc.Uniform()) * t.maxFloor
		i := int(doc.Next() >> 32 * uint64(others) >> 32)
		if i >= doc.At {
			i++
		}
		if k := doc.Topics[i]; accept < t.Floor[k] {
			return k
		}
	}
	var last uint16
	target -= priorMass
	for i, k := range doc.Topics {
		if i != doc.At {
			if last, target = k, target-t.Floor[k]; target < 0 {
				break
			}
		}
	}
	return last
}

// firstAbove returns the first of the positive, ascending sums above target, or
// else the last. It has no branch to mispredict, as slices.BinarySearch does.
func firstAbove(sums []float64, target float64) int {
	at, goal := 0, int64(math.Float64bits(target))
	for n := len(sums); n > 1; n -= n / 2 {
		at += n / 2 &^ int((goal-int64(math.Float64bits(sums[at+n/2-1])))>>63)
	}
	return at
}
