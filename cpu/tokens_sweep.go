package cpu

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// groupDoc is a document in a group that is swept in step.
type groupDoc struct {
	number int
	words  []uint32
	topics []uint16
}

// sweeper is one worker's state for a group of documents under one form of table.
type sweeper interface {
	// size is the most documents in a group.
	size() int
	// enter takes a group of non-empty documents, the longest first.
	enter(docs []groupDoc)
	// sweep redraws their topics. Document i draws from keys[i].
	sweep(keys []random.Key)
	// addCounts adds document i's topic counts to sums.
	addCounts(i int, sums []float32)
	// leave makes ready for another group under the same table.
	leave()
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
// alone with one at the end.
func docBatches(threads int, corpus *data.Corpus, tokens int) [][]int {
	length := func(d int) int { return len(corpus.Doc(d)) }
	windows := make([][][]int, (corpus.Docs()+sortWindow-1)/sortWindow)
	parallel.Ranges(threads, corpus.Docs(), sortWindow, func(_, lo, hi int) {
		// Sorting the length and the number as one integer is the quicker way.
		docs := make([]int, 0, hi-lo)
		for d := lo; d < hi; d++ {
			if length(d) > 0 {
				docs = append(docs, (data.MaxDocTokens-length(d))*sortWindow+d-lo)
			}
		}
		slices.Sort(docs)
		first, sum := 0, 0
		for i := range docs {
			docs[i] = lo + docs[i]%sortWindow
			if sum += length(docs[i]); sum >= tokens && (i+1)%maxGroup == 0 || i+1 == len(docs) {
				windows[lo/sortWindow] = append(windows[lo/sortWindow], docs[first:i+1])
				first, sum = i+1, 0
			}
		}
	})
	batches := slices.Concat(windows...)
	slices.SortStableFunc(batches, func(a, b []int) int { return cmp.Compare(length(b[0])/tokens, length(a[0])/tokens) })
	return batches
}

// eachGroup calls do on each group in a batch, once s has entered it. z holds
// the corpus's assignments.
func eachGroup(s sweeper, corpus *data.Corpus, z []uint16, batch []int, do func(docs []groupDoc, keys []random.Key)) {
	var space struct {
		docs [maxGroup]groupDoc
		keys [maxGroup]random.Key
	}
	for group := range slices.Chunk(batch, s.size()) {
		docs := space.docs[:len(group)]
		for i, d := range group {
			docs[i] = groupDoc{number: d, words: corpus.Doc(d), topics: z[corpus.Offsets[d]:corpus.Offsets[d+1]]}
		}
		s.enter(docs)
		do(docs, space.keys[:len(group)])
		s.leave()
	}
}
