package data

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/gpufit/gpufit/internal/memory"
)

// MaxDocTokens is the longest document, and so also the largest single count.
const MaxDocTokens = 1 << 24

// Tokens returns the set as a corpus. A matrix must hold whole, non-negative
// counts, and each becomes that many tokens.
func (s *Set) Tokens() (*Corpus, error) {
	if s.Corpus != nil {
		return s.Corpus, nil
	}
	m := s.Counts()
	c := &Corpus{Offsets: make([]int64, m.Rows()+1), Vocabulary: m.Cols}
	for r := range m.Rows() {
		index, values := m.Row(r)
		length := 0.0
		for i, v := range values {
			if v < 0 || float64(v) != math.Trunc(float64(v)) {
				return nil, fmt.Errorf("row %s, column %s is %v: this model needs whole, non-negative counts", s.ID(r), s.Schema.Column(int(index[i])), v)
			}
			length += float64(v)
		}
		if length > MaxDocTokens {
			return nil, fmt.Errorf("row %s has %.0f tokens; the limit is %d", s.ID(r), length, MaxDocTokens)
		}
		c.Offsets[r+1] = c.Offsets[r] + int64(length)
	}
	tokens := c.Offsets[m.Rows()]
	if err := memory.Check(fmt.Sprintf("the %d tokens that the counts stand for", tokens), 4*tokens); err != nil {
		return nil, err
	}
	c.Words = make([]uint32, 0, tokens)
	for i, v := range m.Values {
		for range int(v) {
			c.Words = append(c.Words, m.Index[i])
		}
	}
	return c, nil
}

// Counts returns the set as a sparse matrix: word counts for a corpus, and the
// non-zero values for a matrix.
func (s *Set) Counts() *Sparse {
	if s.Sparse != nil {
		return s.Sparse
	}
	m := &Sparse{Cols: s.Cols(), Offsets: make([]int64, 1, s.Rows()+1)}
	if s.Corpus != nil { // Pages that are never written cost nothing.
		m.Index, m.Values = make([]uint32, 0, len(s.Corpus.Words)), make([]float32, 0, len(s.Corpus.Words))
	}
	var counter wordCounter
	for r := range s.Rows() {
		if s.Corpus != nil {
			counter.appendCounts(m, s.Corpus.Doc(r))
		} else {
			m.appendNonZeros(s.Dense.Row(r))
		}
		m.Offsets = append(m.Offsets, int64(len(m.Index)))
	}
	return m
}

// wordCounter is scratch space for counting documents' words.
type wordCounter struct {
	sorted []uint32
	// counts and the bits of seen are by word, and zero between documents.
	counts []uint32
	seen   []uint64
}

// appendCounts adds a document's words to m in order. It sorts a document that
// is very short beside the vocabulary, and otherwise scans a bit for each word.
func (c *wordCounter) appendCounts(m *Sparse, doc []uint32) {
	if slices.IsSorted(doc) { // as a bag of words usually is
		m.appendRuns(doc)
		return
	}
	if len(doc) < m.Cols/2048 {
		c.sorted = append(c.sorted[:0], doc...)
		slices.Sort(c.sorted)
		m.appendRuns(c.sorted)
		return
	}
	if c.counts == nil {
		c.counts, c.seen = make([]uint32, m.Cols), make([]uint64, (m.Cols+63)/64)
	}
	for _, w := range doc {
		c.counts[w]++
		c.seen[w/64] |= 1 << (w % 64)
	}
	for i, set := range c.seen {
		for ; set != 0; set &= set - 1 {
			w := 64*i + bits.TrailingZeros64(set)
			m.Index, m.Values = append(m.Index, uint32(w)), append(m.Values, float32(c.counts[w]))
			c.counts[w] = 0
		}
	}
	clear(c.seen)
}

func (m *Sparse) appendRuns(sorted []uint32) {
	for i, w := range sorted {
		if i > 0 && w == sorted[i-1] {
			m.Values[len(m.Values)-1]++
		} else {
			m.Index, m.Values = append(m.Index, w), append(m.Values, 1)
		}
	}
}

func (m *Sparse) appendNonZeros(row []float32) {
	for c, v := range row {
		if v != 0 {
			m.Index, m.Values = append(m.Index, uint32(c)), append(m.Values, v)
		}
	}
}
