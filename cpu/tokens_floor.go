package cpu

import (
	"math"

	"github.com/gpufit/gpufit/cpu/internal/draw"
)

// maxRejections is how often a token goes back to the sparse loop before it is
// drawn from all of its weights.
const maxRejections = 4

// settle deals with a removed token that the sparse loop left to its caller.
// Under Cells, Groups or Burst the loop's floor is only a bound on the true one,
// and a draw from it may be rejected. The token then starts again.
func (s *sparseSweeper) settle(doc *sparseDoc) {
	t, bursty := s.table, s.kind == draw.SparseBursty
	if bursty && doc.Long() {
		s.drawRun(&doc.Doc, len(doc.Words))
		return
	}
	k := t.drawFloor(doc, s.kind != draw.SparseUncounted)
	if !bursty && !t.weights.bounded() || s.accepts(&doc.Doc, k) {
		s.kind.Add(&t.SparseTable, &doc.Doc, k)
		return
	}
	if doc.rejectedAt != doc.At {
		doc.rejectedAt, doc.rejected = doc.At, 0
	}
	switch doc.rejected++; {
	case doc.rejected < maxRejections:
		s.kind.Count(&t.SparseTable, &doc.Doc, doc.Topics[doc.At], 1)
	case bursty:
		s.drawRun(&doc.Doc, doc.At+1)
	default:
		t.expand(s.row, doc.Words[doc.At])
		s.kind.Add(&t.SparseTable, &doc.Doc, s.drawWhole(&doc.Doc))
	}
}

// accepts is true in the ratio of topic k's true floor to its bound.
func (s *sparseSweeper) accepts(doc *draw.Doc, k uint16) bool {
	t, word := s.table, doc.Words[doc.At]
	truth, bound := float64(t.weights.floorAt(int(word), int(k))), float64(t.Shapes[word].Scale)*t.Floor[k]
	if s.kind == draw.SparseBursty {
		truth, bound = truth*float64(doc.Burst[k]), bound*float64(doc.Counts[k]+doc.Burst[k])
	}
	return float64(doc.Uniform())*bound < truth
}

// drawWhole draws the removed token's topic from the word's weights in s.row,
// and the word's other tokens in s.repeats.
func (s *sparseSweeper) drawWhole(doc *draw.Doc) uint16 {
	t, old, word := s.table, doc.Topics[doc.At], doc.Words[doc.At]
	whole := s.row[old]
	s.row[old] = t.listed(word, old) - s.kind.Own(&t.SparseTable, doc) + t.weights.floorAt(int(word), int(old))
	s.whole = s.whole[:0]
	sum := 0.0
	for k, w := range s.row {
		sum += float64(float64(doc.Weights[k])*float64(w)) + float64(float64(doc.Shares[k])*float64(s.repeats[k]))
		s.whole = append(s.whole, sum)
	}
	s.row[old] = whole
	return uint16(firstAbove(s.whole, float64(doc.Uniform())*sum))
}

// listed returns the weight of topic k in a word's row, or 0.
func (t *sparseTable) listed(word uint32, k uint16) float32 {
	blocks := t.Row(word)
	at := uint(0)
	for n := uint(len(blocks)) * draw.BlockSize; n > 1; n -= n / 2 {
		i := at + n/2
		at += n / 2 &^ uint((int(k)-int(blocks[i/draw.BlockSize].Topic[i%draw.BlockSize]))>>63)
	}
	if b := &blocks[at/draw.BlockSize]; b.Topic[at%draw.BlockSize] == k {
		return b.Weight[at%draw.BlockSize]
	}
	return 0
}

// drawFloor draws the removed token's topic from (α[k] + n[k])·Floor[k]. The α
// part has running sums. The n part is the other tokens' topics, weighted by
// their Floor: by rejection, or by a scan where that is slow to accept.
func (t *sparseTable) drawFloor(doc *sparseDoc, counted bool) uint16 {
	target, priorMass := float64(float64(doc.Uniform())*doc.Floor), doc.priorFloor[t.topics-1]
	others := len(doc.Topics) - 1
	if target < priorMass || others == 0 || !counted {
		return uint16(firstAbove(doc.priorFloor, target))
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
