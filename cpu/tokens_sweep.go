package cpu

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// groupDoc is a document in a group that is swept in step.
type groupDoc struct {
	number int
	words  []uint32
	topics []uint16
}

// docTerms are a pass's terms, in the forms that sweepers read.
type docTerms struct {
	kernels.Terms
	priors *factor // DocPrior
	// byTopic and spread are the responses' weights, where all documents share them.
	byTopic, spread []float32
}

func newDocTerms(terms kernels.Terms) (t *docTerms, err error) {
	t = &docTerms{Terms: terms}
	if terms.DocPrior != nil {
		t.priors, _, err = kernels.Own[*factor](terms.DocPrior, terms.DocPrior)
	}
	if r := terms.Responses; r != nil && r.Offsets == nil {
		t.byTopic, t.spread = layOutWeights(r.Weights)
	}
	return t, err
}

// prior returns document d's prior, given the one that documents share.
func (t *docTerms) prior(d int, alpha []float32) []float32 {
	if t.priors == nil {
		return alpha
	}
	return t.priors.row(d)[:len(alpha)]
}

// sweeper is one worker's state for a group of documents under one form of table.
type sweeper interface {
	// size is the most documents in a group.
	size() int
	// enter takes a group of non-empty documents, the longest first.
	enter(docs []groupDoc, terms *docTerms)
	// sweep redraws their topics. Document i draws from keys[i].
	sweep(keys []random.Key)
	// addCounts adds document i's topic counts to sums.
	addCounts(i int, sums []float32)
	// leave makes ready for another group under the same table.
	leave()
}

// addTopics is addCounts from a document's tokens, which is quicker where they are few.
func addTopics(sums []float32, topics []uint16) {
	for _, k := range topics {
		sums[k]++
	}
}

// maxGroup is the size of the largest group, and a multiple of the others.
const maxGroup = draw.Lanes

// sortWindow is how many neighbouring documents are sorted by length together:
// enough to form even groups, and few enough that a sweep reads memory roughly
// in order.
const sortWindow = 8192

// docBatches lists a corpus's non-empty documents in batches of whole groups,
// each with at least the given number of tokens and sorted from long to short.
// The batches with the longest documents come early, so that no worker is left
// alone with one at the end. Unless only is nil, it lists the documents to take.
func docBatches(threads int, corpus *data.Corpus, only []int32, tokens int) [][]int {
	batches := windowBatches(threads, corpus, only, tokens, sortWindow)
	length := func(batch []int) int { return len(corpus.Doc(batch[0])) / tokens }
	slices.SortStableFunc(batches, func(a, b []int) int { return cmp.Compare(length(b), length(a)) })
	return batches
}

// diskBatches is docBatches for a corpus that may lie on disk, which a sweep
// must read in order and a few megabytes at a time.
func diskBatches(threads int, corpus *data.Corpus, tokens int) [][]int {
	const windowTokens = 1 << 19
	window := windowTokens * corpus.Docs() / max(len(corpus.Words), 1) / maxGroup * maxGroup
	return windowBatches(threads, corpus, nil, tokens, min(max(window, 4*maxGroup), sortWindow))
}

// windowBatches sorts each window of so many documents into batches.
func windowBatches(threads int, corpus *data.Corpus, only []int32, tokens, window int) [][]int {
	count, number := corpus.Docs(), func(i int) int { return i }
	if only != nil {
		count, number = len(only), func(i int) int { return int(only[i]) }
	}
	length := func(d int) int { return len(corpus.Doc(d)) }
	windows := make([][][]int, (count+window-1)/window)
	parallel.Ranges(threads, count, window, func(_, lo, hi int) {
		// Sorting the length and the number as one integer is the quicker way.
		docs := make([]int, 0, hi-lo)
		for i := lo; i < hi; i++ {
			if n := length(number(i)); n > 0 {
				docs = append(docs, (data.MaxDocTokens-n)*sortWindow+i-lo)
			}
		}
		slices.Sort(docs)
		first, sum := 0, 0
		for i := range docs {
			docs[i] = number(lo + docs[i]%sortWindow)
			if sum += length(docs[i]); sum >= tokens && (i+1)%maxGroup == 0 || i+1 == len(docs) {
				windows[lo/window] = append(windows[lo/window], docs[first:i+1])
				first, sum = i+1, 0
			}
		}
	})
	return slices.Concat(windows...)
}

// eachGroup calls do on each group in a batch, once s has entered it. z holds
// the corpus's assignments.
func eachGroup(s sweeper, terms *docTerms, corpus *data.Corpus, z []uint16, batch []int, do func(docs []groupDoc, keys []random.Key)) {
	var space struct {
		docs [maxGroup]groupDoc
		keys [maxGroup]random.Key
	}
	for group := range slices.Chunk(batch, s.size()) {
		docs := space.docs[:len(group)]
		for i, d := range group {
			docs[i] = groupDoc{number: d, words: corpus.Doc(d), topics: z[corpus.Offsets[d]:corpus.Offsets[d+1]]}
		}
		s.enter(docs, terms)
		do(docs, space.keys[:len(group)])
		s.leave()
	}
}
