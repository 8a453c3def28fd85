package text

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// phraseJoint joins the words of a phrase in the vocabulary.
const phraseJoint = "_"

func asWord(phrase string) string { return strings.ReplaceAll(phrase, " ", phraseJoint) }

const (
	// Each round joins pairs of words or of earlier phrases.
	phraseRounds = 2
	// A pair must be in this many documents, and in as many as MinDF asks.
	minPhraseDocs = 5
	// minPhraseScore is the least normalised pointwise mutual information of a
	// pair: 0 for independent words, 1 for words never seen apart.
	minPhraseScore = 0.5
	// maxPairs bounds the pairs counted at once; the rarest make room.
	maxPairs = 1 << 21
)

// phrases is a trie of runs of terms. The zero value is empty.
type phrases struct {
	edges  map[[2]uint32]uint32 // from a node, by a term, to a node; the root is 0
	ends   map[uint32]uint32    // the phrase that ends at a node
	starts []bool               // by term: whether the root has that edge
	words  map[uint32]string    // by a phrase's term: its words
}

func (p *phrases) empty() bool { return p.edges == nil }

// add records a phrase, numbering it and its words with id.
func (p *phrases) add(phrase string, id func(word string) uint32) {
	if p.empty() {
		*p = phrases{edges: map[[2]uint32]uint32{}, ends: map[uint32]uint32{}, words: map[uint32]string{}}
	}
	node := uint32(0)
	for word := range strings.SplitSeq(phrase, " ") {
		edge := [2]uint32{node, id(word)}
		if node == 0 {
			p.starts = append(p.starts, make([]bool, max(int(edge[1])+1-len(p.starts), 0))...)
			p.starts[edge[1]] = true
		}
		if p.edges[edge] == 0 {
			p.edges[edge] = uint32(len(p.edges) + 1)
		}
		node = p.edges[edge]
	}
	p.ends[node] = id(asWord(phrase))
	p.words[p.ends[node]] = phrase
}

// match returns the longest phrase that doc starts with and its length, or else
// the first term and 1.
func (p *phrases) match(doc []uint32) (term uint32, n int) {
	term, n = doc[0], 1
	if int(term) >= len(p.starts) || !p.starts[term] {
		return term, n
	}
	node := uint32(0)
	for i, next := range doc {
		if node = p.edges[[2]uint32{node, next}]; node == 0 {
			break
		}
		if phrase, ok := p.ends[node]; ok {
			term, n = phrase, i+1
		}
	}
	return term, n
}

// join replaces each phrase by its term, in place, from left to right.
func (p *phrases) join(doc []uint32) []uint32 {
	if p.empty() {
		return doc
	}
	out := doc[:0]
	for len(doc) > 0 {
		term, n := p.match(doc)
		out, doc = append(out, term), doc[n:]
	}
	return out
}

// findPhrases adds the phrases that are in minDocs documents or more to the
// given ones, and returns them all, sorted.
func (t *terms) findPhrases(given []string, minDocs uint32) ([]string, error) {
	var found []string
	for range phraseRounds {
		pairs, err := t.collocations(minDocs)
		if err != nil {
			return nil, err
		}
		t.addPhrases(pairs)
		found = append(found, pairs...)
	}
	// A phrase that lost most of its uses to a longer or an overlapping one would
	// be pruned, and take its words with it.
	counts, err := t.count()
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(phrase string) bool { return counts.words[t.lexicon.id(asWord(phrase))].docs < minDocs })
	all := slices.Compact(slices.Sorted(slices.Values(append(found, given...))))
	t.phrases = phrases{}
	t.addPhrases(all)
	return all, nil
}

// collocations returns, sorted, the adjacent pairs of terms that make phrases.
// The score is that of Bouma (2009): log(p(a,b) / p(a)p(b)) / −log p(a,b).
func (t *terms) collocations(minDocs uint32) ([]string, error) {
	counts, err := t.count()
	if err != nil {
		return nil, err
	}
	pairs, err := t.countPairs(func(id uint32) bool { return counts.words[id].docs >= minDocs }, maxPairs)
	if err != nil {
		return nil, err
	}
	var tokens float64
	for _, f := range counts.words {
		tokens += f.total
	}
	words := func(id uint32) string {
		if phrase, ok := t.phrases.words[id]; ok {
			return phrase
		}
		return t.names[id]
	}
	var found []string
	for pair, f := range pairs {
		a, b := uint32(pair>>32), uint32(pair)
		chance := counts.words[a].total * counts.words[b].total / tokens
		if f.docs >= minDocs && math.Log(f.total/chance) >= minPhraseScore*math.Log(tokens/f.total) {
			found = append(found, words(a)+" "+words(b))
		}
	}
	slices.Sort(found)
	return found, nil
}

// countPairs counts adjacent pairs of different eligible terms, holding at most
// limit of them. Past that, counts of rare pairs can be too low.
func (t *terms) countPairs(eligible func(id uint32) bool, limit int) (map[uint64]frequency, error) {
	pairs, row := map[uint64]frequency{}, uint32(0)
	err := t.each(func(doc []uint32) error {
		row++
		for i := 1; i < len(doc); i++ {
			a, b := doc[i-1], doc[i]
			if a == b || !eligible(a) || !eligible(b) {
				continue
			}
			pair := uint64(a)<<32 | uint64(b)
			f := pairs[pair]
			f.add(row, 1)
			if pairs[pair] = f; len(pairs) < limit {
				continue
			}
			for floor := uint32(1); len(pairs) > limit/2; floor *= 2 {
				maps.DeleteFunc(pairs, func(_ uint64, f frequency) bool { return f.docs <= floor })
			}
		}
		return nil
	})
	return pairs, err
}
