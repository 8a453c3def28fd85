package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/raw"
)

// terms reads stored words as terms: the forms of one stem are one term, and so
// are the words of a phrase. A stem has the id of its commonest form.
type terms struct {
	store   *store
	names   []string // by id
	stems   []uint32 // each word's term; nil without a stemmer
	phrases phrases
	lexicon lexicon
}

// lexicon finds terms by their keys, and numbers new ones.
type lexicon struct {
	language language
	ids      map[string]uint32
	next     uint32
}

// id returns the term that word is a form of, which is new if there is none.
func (l *lexicon) id(word string) uint32 {
	key := l.language.key(word)
	if _, ok := l.ids[key]; !ok {
		l.ids[key] = l.next
		l.next++
	}
	return l.ids[key]
}

// settleTerms returns the terms of the documents so far, and the complete
// settings that give the same terms for new text.
func (b *Builder) settleTerms() (*terms, data.Tokenizer, error) {
	t, settings := &terms{store: &b.store, names: b.words.words()}, b.rules.Tokenizer
	if settings.Stem == "" && len(settings.Phrases) == 0 && !b.opts.FindPhrases {
		return t, settings, nil
	}
	if err := t.mergeStems(b.rules.language, b.opts.Threads); err != nil {
		return nil, settings, err
	}
	t.addPhrases(settings.Phrases)
	if b.opts.FindPhrases {
		fewest, _ := b.opts.Limits.bounds(b.store.docs)
		phrases, err := t.findPhrases(settings.Phrases, max(fewest, minPhraseDocs))
		if err != nil {
			return nil, settings, err
		}
		settings.Phrases = phrases
	}
	return t, settings, t.namePhrases()
}

// mergeStems fills the lexicon, and maps each word to its stem's commonest form.
func (t *terms) mergeStems(l language, threads int) error {
	counts, err := t.count()
	if err != nil {
		return err
	}
	keys := make([]string, len(t.names))
	parallel.Ranges(threads, len(keys), 1024, func(_, lo, hi int) {
		for id := lo; id < hi; id++ {
			keys[id] = l.key(t.names[id])
		}
	})
	t.lexicon = lexicon{language: l, ids: make(map[string]uint32, len(keys)), next: uint32(len(keys))}
	form := func(id uint32) spelling { return spelling{t.names[id], counts.words[id].total} }
	for id, key := range keys {
		if best, ok := t.lexicon.ids[key]; !ok || form(uint32(id)).beats(form(best)) {
			t.lexicon.ids[key] = uint32(id)
		}
	}
	if l.stem != nil {
		t.stems = make([]uint32, len(keys))
		for id, key := range keys {
			t.stems[id] = t.lexicon.ids[key]
		}
	}
	return nil
}

// spelling is one way to write a term, and how often it is used.
type spelling struct {
	text string
	uses float64
}

func (s spelling) beats(other spelling) bool {
	return cmp.Or(cmp.Compare(other.uses, s.uses), cmp.Compare(len(s.text), len(other.text)), cmp.Compare(s.text, other.text)) < 0
}

func (t *terms) addPhrases(list []string) {
	name := func(word string) uint32 {
		id := t.lexicon.id(word)
		if int(id) == len(t.names) {
			t.names = append(t.names, word)
		}
		return id
	}
	for _, phrase := range list {
		t.phrases.add(phrase, name)
	}
}

// namePhrases gives each phrase of stems its commonest spelling, so that
// "united_states" does not show as "unit_state".
func (t *terms) namePhrases() error {
	if t.stems == nil || t.phrases.empty() {
		return nil
	}
	type use struct {
		term  uint32
		words string // the bytes of their ids
	}
	uses := map[use]float64{}
	var stems []uint32
	err := t.store.each(func(doc []uint32) error {
		stems = t.stem(append(stems[:0], doc...))
		for i := 0; i < len(doc); {
			term, n := t.phrases.match(stems[i:])
			if n > 1 {
				uses[use{term, string(raw.Bytes(doc[i : i+n]))}]++
			}
			i += n
		}
		return nil
	})
	best := map[uint32]spelling{}
	for u, n := range uses {
		ids := make([]uint32, len(u.words)/4)
		copy(raw.Bytes(ids), u.words)
		words := make([]string, len(ids))
		for i, id := range ids {
			words[i] = t.names[id]
		}
		if s := (spelling{strings.Join(words, phraseJoint), n}); s.beats(best[u.term]) {
			best[u.term] = s
		}
	}
	for term, s := range best {
		t.names[term] = s.text
	}
	return err
}

// stem replaces words by their stems' terms, in place.
func (t *terms) stem(doc []uint32) []uint32 {
	if t.stems != nil {
		for i, id := range doc {
			doc[i] = t.stems[id]
		}
	}
	return doc
}

// each calls visit with a scratch copy of every document's terms and gaps.
func (t *terms) each(visit func(doc []uint32) error) error {
	return t.store.each(func(doc []uint32) error { return visit(t.phrases.join(t.stem(doc))) })
}

func (t *terms) count() (*frequencies, error) {
	f := newFrequencies(len(t.names))
	err := t.each(func(doc []uint32) error {
		f.addTokens(slices.DeleteFunc(doc, func(id uint32) bool { return id == gap }))
		return nil
	})
	return f, err
}
