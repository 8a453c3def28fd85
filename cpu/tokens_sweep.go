package cpu

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/data"
)

// batchTokens is about how much of a sweep a worker takes at a time.
const batchTokens = 2048

// docRange is documents [lo, hi).
type docRange struct{ lo, hi int }

// docBatches cuts a corpus into runs of documents with about the given number
// of tokens. Those that a long document made much larger come first, so that
// no worker is left alone with one at the end.
func docBatches(corpus *data.Corpus, tokens int64) []docRange {
	var batches []docRange
	for lo, d := 0, 1; d <= corpus.Docs(); d++ {
		if corpus.Offsets[d]-corpus.Offsets[lo] >= tokens || d == corpus.Docs() {
			batches, lo = append(batches, docRange{lo, d}), d
		}
	}
	size := func(b docRange) int64 { return max((corpus.Offsets[b.hi]-corpus.Offsets[b.lo])/tokens, 1) }
	slices.SortStableFunc(batches, func(a, b docRange) int { return cmp.Compare(size(b), size(a)) })
	return batches
}

// docQueue deals batches out to workers.
type docQueue struct {
	corpus  *data.Corpus
	batches []docRange
	taken   atomic.Int64
}

// reader returns one worker's source of documents. It skips empty ones.
func (q *docQueue) reader() func() (d int, ok bool) {
	var batch docRange
	return func() (int, bool) {
		for {
			for batch.lo < batch.hi {
				if batch.lo++; len(q.corpus.Doc(batch.lo-1)) > 0 {
					return batch.lo - 1, true
				}
			}
			next := int(q.taken.Add(1)) - 1
			if next >= len(q.batches) {
				return 0, false
			}
			batch = q.batches[next]
		}
	}
}

// sweeper is one worker's documents in step. Between documents every Counts is
// zero and, within a run on a sparse table, every Weights is α.
type sweeper struct {
	table *tokenTable
	docs  [draw.InStep]draw.Doc
	sums  []float32
}

func newSweeper(t *tokenTable) *sweeper {
	// One line more than a row holds the padding topic's weight, and keeps the
	// rows from all falling in the same cache sets.
	span := t.Stride + draw.DenseLanes
	space := largeSlice[float32]((2*draw.InStep + 1) * span)
	s := &sweeper{table: t, sums: space[:span]}
	for i := range s.docs {
		s.docs[i].Counts, s.docs[i].Weights = space[(2*i+1)*span:][:t.Stride], space[(2*i+2)*span:][:span]
	}
	return s
}

// run sweeps documents until there are none left. load sets the Words, Topics
// and Random of the document in a slot, or returns false. again, unless nil, is
// called after each sweep of a document; it may set Random and ask for another.
func (s *sweeper) run(load, again func(slot int, doc *draw.Doc) bool) {
	loop := s.table.loops.Dense
	if s.table.sparse {
		loop = s.table.loops.Sparse
	}
	var docs [draw.InStep]*draw.Doc
	var slots [draw.InStep]int
	active := 0
	for ; active < draw.InStep && load(active, &s.docs[active]); active++ {
		docs[active], slots[active] = &s.docs[active], active
		copy(docs[active].Weights, s.table.Prior)
		s.enter(docs[active])
	}
	for active > 0 {
		stopped := loop(s.table.Table, docs[:active], s.sums)
		for floors := stopped >> draw.InStep; floors != 0; floors &= floors - 1 {
			i := bits.TrailingZeros64(floors)
			docs[i].Add(s.table.Table, s.drawFloor(docs[i]))
			if docs[i].At == len(docs[i].Words) {
				stopped |= 1 << i
			}
		}
		for finished := uint8(stopped); finished != 0; {
			i := bits.Len8(finished) - 1 // the last first, so that filling a gap moves none of the rest
			finished &^= 1 << i
			doc := docs[i]
			doc.At = 0
			if again != nil && again(slots[i], doc) {
				continue
			}
			s.leave(doc)
			if load(slots[i], doc) {
				s.enter(doc)
			} else {
				active--
				docs[i], slots[i] = docs[active], slots[active]
			}
		}
	}
}

// enter counts a new document's topics.
func (s *sweeper) enter(doc *draw.Doc) {
	t, counts, weights := s.table, doc.Counts, doc.Weights
	if !t.sparse {
		for _, k := range doc.Topics {
			counts[k]++
		}
		return
	}
	sum, prior, floor := t.priorFloor[t.topics-1], t.Prior, t.Floor
	for _, k := range doc.Topics {
		n := counts[k] + 1
		counts[k], weights[k] = n, n+prior[k]
		sum += floor[k]
	}
	doc.Floor = sum
}

// leave undoes a finished document's counts.
func (s *sweeper) leave(doc *draw.Doc) {
	counts, weights, prior := doc.Counts, doc.Weights, s.table.Prior
	if len(counts) < draw.DenseLanes*len(doc.Topics) {
		clear(counts)
		copy(weights, prior)
		return
	}
	for _, k := range doc.Topics {
		counts[k], weights[k] = 0, prior[k]
	}
}

// drawFloor draws the removed token's topic from (α[k] + n[k])·Floor[k]. The α
// part has running sums. The n part is the other tokens' topics, weighted by
// their Floor: by rejection, or by a scan where that is slow to accept.
func (s *sweeper) drawFloor(doc *draw.Doc) uint16 {
	t := s.table
	target, priorMass := float64(float64(doc.Uniform())*doc.Floor), t.priorFloor[t.topics-1]
	others := len(doc.Topics) - 1
	if target < priorMass || others == 0 {
		return uint16(firstAbove(t.priorFloor, target))
	}
	for range others/4 + 1 {
		accept := float64(doc.Uniform()) * t.maxFloor
		doc.Uniform()
		i := int(doc.Random >> 32 * uint64(others) >> 32)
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
