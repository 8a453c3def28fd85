package multiview

import "github.com/gpufit/gpufit/data"

// span is a view's words, [lo, hi).
type span struct{ lo, hi int }

func (s span) width() int { return s.hi - s.lo }

func (s span) has(word uint32) bool { return uint(int(word)-s.lo) < uint(s.width()) }

// count returns how many of a document's tokens are in the view.
func (s span) count(doc []uint32) (n int) {
	for _, w := range doc {
		if s.has(w) {
			n++
		}
	}
	return n
}

// only returns the view's tokens, with its words numbered from 0.
func (s span) only(corpus *data.Corpus) *data.Corpus {
	out := keep(corpus, s.has)
	for i := range out.Words {
		out.Words[i] -= uint32(s.lo)
	}
	out.Vocabulary = s.width()
	return out
}

// hide returns the other views' tokens.
func (s span) hide(corpus *data.Corpus) *data.Corpus {
	return keep(corpus, func(w uint32) bool { return !s.has(w) })
}

func keep(corpus *data.Corpus, wanted func(word uint32) bool) *data.Corpus {
	out := &data.Corpus{Offsets: make([]int64, corpus.Docs()+1), Vocabulary: corpus.Vocabulary}
	for d := range corpus.Docs() {
		for _, w := range corpus.Doc(d) {
			if wanted(w) {
				out.Words = append(out.Words, w)
			}
		}
		out.Offsets[d+1] = int64(len(out.Words))
	}
	return out
}
