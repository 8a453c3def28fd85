package data

import (
	"errors"
	"fmt"
)

// Corpus holds documents as runs of word ids. Document d is
// Words[Offsets[d]:Offsets[d+1]], in reading order for text and in ascending
// word order for a bag of words. A document may be empty.
type Corpus struct {
	// Offsets has one entry more than there are documents, and starts at 0.
	Offsets []int64
	// Words may be mapped from a file: treat it as read-only.
	Words []uint32
	// Vocabulary is the number of words; every id is below it.
	Vocabulary int
}

// NewCorpus packs documents of word ids into a Corpus.
func NewCorpus(vocabulary int, docs ...[]uint32) *Corpus {
	c := &Corpus{Offsets: make([]int64, 1, len(docs)+1), Vocabulary: vocabulary}
	for _, doc := range docs {
		c.Append(doc)
	}
	return c
}

// Append adds a copy of doc as the last document.
func (c *Corpus) Append(doc []uint32) {
	c.Words = append(c.Words, doc...)
	c.Offsets = append(c.Offsets, int64(len(c.Words)))
}

// Docs returns the number of documents.
func (c *Corpus) Docs() int { return max(len(c.Offsets)-1, 0) }

// Doc returns the word ids of document d, without copying them.
func (c *Corpus) Doc(d int) []uint32 { return c.Words[c.Offsets[d]:c.Offsets[d+1]] }

// Slice returns documents [lo, hi), sharing their words with c.
func (c *Corpus) Slice(lo, hi int) *Corpus {
	first, end := c.Offsets[lo], c.Offsets[hi]
	return &Corpus{Offsets: rebase(c.Offsets[lo : hi+1]), Words: c.Words[first:end:end], Vocabulary: c.Vocabulary}
}

// Validate checks the offsets and the range of every word id.
func (c *Corpus) Validate() error {
	if err := validateRows(c.Offsets, c.Words, c.Vocabulary); err != nil {
		return fmt.Errorf("invalid corpus: %w", err)
	}
	return nil
}

// validateRows checks the row structure that Corpus and Sparse share.
func validateRows(offsets []int64, ids []uint32, width int) error {
	if len(offsets) == 0 || offsets[0] != 0 {
		return errors.New("offsets must start with 0")
	}
	for r := 1; r < len(offsets); r++ {
		if offsets[r] < offsets[r-1] {
			return fmt.Errorf("row %d ends before it starts", r-1)
		}
	}
	if end := offsets[len(offsets)-1]; end != int64(len(ids)) {
		return fmt.Errorf("offsets end at %d, but there are %d entries", end, len(ids))
	}
	for i, id := range ids {
		if int64(id) >= int64(width) {
			return fmt.Errorf("entry %d has id %d, but there are only %d columns", i, id, width)
		}
	}
	return nil
}

// rebase returns a copy of offsets that starts at 0.
func rebase(offsets []int64) []int64 {
	out := make([]int64, len(offsets))
	for i, o := range offsets {
		out[i] = o - offsets[0]
	}
	return out
}
