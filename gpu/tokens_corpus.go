//go:build gpu

package gpu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

const (
	// tokenThreads is the block size of the token kernels that have no reason for another.
	tokenThreads = 256
	// maxShortDoc is the longest document whose topic counts fit 16 bits.
	maxShortDoc = math.MaxUint16
	// A block of the sampler has up to sampleWarps warps, or as many as fit sampleShared bytes.
	sampleWarps  = 4
	sampleShared = 48 << 10
)

// warpEach returns the grid with one warp for each of n items.
func warpEach(n int) grid { return cover(n*warpSize, tokenThreads) }

// strided returns a grid that fills the GPU, for a kernel that strides over n items.
func (b *Backend) strided(n int64) grid {
	return cover(min(n, int64(b.device.Multiprocessors)*2048), tokenThreads)
}

// tokenCorpus is a corpus on the GPU, with a topic for every token.
type tokenCorpus struct {
	backend *Backend
	host    *data.Corpus

	offsets  buffer[int64]
	words    buffer[uint32]
	assigned buffer[uint16]
	// docOrder has every document, and subset holds the order of the last list of some.
	docOrder
	subset scratch[uint32]
}

// docOrder lists documents, longest first. Those before long pass maxShortDoc,
// and those from filled on are empty.
type docOrder struct {
	order        buffer[uint32]
	long, filled int64
}

func (c *tokenCorpus) plan(b *Backend, corpus *data.Corpus) []request {
	c.backend, c.host = b, corpus
	return []request{
		needReadOnly(&c.offsets, len(corpus.Offsets)), needReadOnly(&c.order, corpus.Docs()),
		needReadOnly(&c.words, len(corpus.Words)), need(&c.assigned, len(corpus.Words)),
	}
}

func (c *tokenCorpus) upload() error {
	if docs := c.host.Docs(); docs > math.MaxInt32 {
		return fmt.Errorf("there are %d documents; the limit on a GPU is %d", docs, math.MaxInt32)
	}
	var order []uint32
	order, c.long, c.filled = longestFirst(c.host, nil)
	return cmp.Or(c.order.share(order), c.offsets.share(c.host.Offsets), c.words.share(c.host.Words))
}

// ordered returns the order of the given documents, where nil is all. It is valid until the next call.
func (c *tokenCorpus) ordered(docs []int32) (o docOrder, err error) {
	if docs == nil {
		return c.docOrder, nil
	}
	var order []uint32
	order, o.long, o.filled = longestFirst(c.host, docs)
	if o.order, err = c.subset.reserve(c.backend, c.host.Docs()); err != nil {
		return o, err
	}
	return o, o.order.upload(order)
}

// close frees what the corpus allocated beyond its plan.
func (c *tokenCorpus) close() error { return c.subset.memory.free() }

// longestFirst orders the given documents, or all, by a counting sort, and counts
// those that pass maxShortDoc and those that have any tokens.
func longestFirst(corpus *data.Corpus, docs []int32) (order []uint32, long, filled int64) {
	count, doc := corpus.Docs(), func(i int) uint32 { return uint32(i) }
	if docs != nil {
		count, doc = len(docs), func(i int) uint32 { return uint32(docs[i]) }
	}
	length := func(d uint32) int64 { return corpus.Offsets[d+1] - corpus.Offsets[d] }
	next := make([]int64, min(len(corpus.Words), maxShortDoc+1)+1) // by length; the last also takes all longer
	class := func(d uint32) int64 { return min(length(d), maxShortDoc+1) }
	order = make([]uint32, count)
	for i := range count {
		next[class(doc(i))]++
	}
	var placed int64
	for n, docs := range slices.Backward(next) {
		next[n], placed = placed, placed+docs
		if n > maxShortDoc {
			long = docs
		}
	}
	filled = next[0]
	for i := range count {
		d := doc(i)
		order[next[class(d)]] = d
		next[class(d)]++
	}
	slices.SortStableFunc(order[:long], func(a, b uint32) int { return cmp.Compare(length(b), length(a)) })
	return order, long, filled
}

// docKeys says where documents' draws come from: own[d].At(sweep) in inference,
// and shared.At(firstDoc + d) in training.
type docKeys struct {
	own      buffer[uint64]
	shared   random.Key
	firstDoc int64
}

// sampling describes one launch of the token kernel.
type sampling struct {
	keys docKeys
	// docs, unless nil, lists the only documents to redraw.
	docs    []int32
	variant samplerVariant
	// Each of the sweeps after the first burn adds its counts to docTopic.
	burn, sweeps int
	docTopic     buffer[int64]
	// wordTopic, unless empty, follows the tokens that change topic.
	wordTopic buffer[uint32]
}

// sample redraws the tokens' topics.
func (c *tokenCorpus) sample(t *topicTable, s sampling) error {
	o, err := c.ordered(s.docs)
	if err != nil {
		return err
	}
	if s.variant.long == s.variant.short {
		o.long = 0
	}
	if err := c.launch(s.variant.long, o.order.slice(0, o.long), t, s); err != nil {
		return err
	}
	return c.launch(s.variant.short, o.order.slice(o.long, o.filled), t, s)
}

func (c *tokenCorpus) launch(k samplerKernel, order buffer[uint32], t *topicTable, s sampling) error {
	if order.length == 0 {
		return nil
	}
	warps := min(max(sampleShared/k.sharedPerWarp, 1), sampleWarps)
	g := cover(order.length*int64(k.lanes), warps*warpSize)
	g.shared = warps * k.sharedPerWarp
	return c.backend.launch(k.name, g, append([]any{
		order, int(order.length), c.offsets, c.words, c.assigned,
		t.cells, t.lessOwn, t.topicInfo, t.heads, t.wordInfo, t.alias, t.topics, t.smoothing, t.ownCount, float32(t.alphaSum), t.rounds,
		s.keys.own, s.keys.shared, s.keys.firstDoc, s.burn, s.sweeps, s.wordTopic, s.docTopic,
	}, s.variant.args...)...)
}
