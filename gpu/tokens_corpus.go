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
	// order lists the documents, longest first. Those before long pass
	// maxShortDoc, and those from filled on are empty.
	order        buffer[uint32]
	long, filled int64
}

func (c *tokenCorpus) plan(b *Backend, corpus *data.Corpus) []request {
	c.backend, c.host = b, corpus
	return []request{
		need(&c.offsets, len(corpus.Offsets)), need(&c.order, corpus.Docs()),
		need(&c.words, len(corpus.Words)), need(&c.assigned, len(corpus.Words)),
	}
}

func (c *tokenCorpus) upload() error {
	if docs := c.host.Docs(); docs > math.MaxInt32 {
		return fmt.Errorf("there are %d documents; the limit on a GPU is %d", docs, math.MaxInt32)
	}
	var order []uint32
	order, c.long, c.filled = longestFirst(c.host)
	return cmp.Or(c.order.upload(order), c.offsets.upload(c.host.Offsets), c.words.upload(c.host.Words))
}

// longestFirst orders the documents by a counting sort, and counts those that
// pass maxShortDoc and those that have any tokens.
func longestFirst(corpus *data.Corpus) (order []uint32, long, filled int64) {
	length := func(d uint32) int64 { return corpus.Offsets[d+1] - corpus.Offsets[d] }
	next := make([]int64, min(len(corpus.Words), maxShortDoc+1)+1) // by length; the last also takes all longer
	class := func(d uint32) int64 { return min(length(d), maxShortDoc+1) }
	order = make([]uint32, corpus.Docs())
	for d := range uint32(len(order)) {
		next[class(d)]++
	}
	var placed int64
	for n, docs := range slices.Backward(next) {
		next[n], placed = placed, placed+docs
		if n > maxShortDoc {
			long = docs
		}
	}
	filled = next[0]
	for d := range uint32(len(order)) {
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
	// Each of the sweeps after the first burn adds its counts to docTopic.
	burn, sweeps int
	docTopic     buffer[int64]
	// wordTopic, unless empty, follows the tokens that change topic.
	wordTopic buffer[uint32]
}

// sample redraws every token's topic.
func (c *tokenCorpus) sample(t *topicTable, s sampling) error {
	for _, part := range []struct {
		order      buffer[uint32]
		kernel     string
		countBytes int
	}{
		{c.order.slice(0, c.long), t.sampler.name + "_long", 4},
		{c.order.slice(c.long, c.filled), t.sampler.name, 2},
	} {
		if part.order.length == 0 {
			continue
		}
		perWarp := t.slots() * warpSize * part.countBytes
		warps := min(max(sampleShared/perWarp, 1), sampleWarps)
		g := cover(part.order.length*int64(t.sampler.lanes), warps*warpSize)
		g.shared = warps * perWarp
		err := c.backend.launch("tokens_sample."+part.kernel, g,
			part.order, int(part.order.length), c.offsets, c.words, c.assigned,
			t.cells, t.topicInfo, t.heads, t.wordInfo, t.alias, t.topics, t.smoothing, t.ownCount, float32(t.alphaSum), t.rounds,
			s.keys.own, s.keys.shared, s.keys.firstDoc, s.burn, s.sweeps, s.wordTopic, s.docTopic)
		if err != nil {
			return err
		}
	}
	return nil
}
