// Package synth generates data with known structure, for benchmarks and tests.
// The result depends on the seed and not on the number of threads.
package synth

import (
	"cmp"
	"math"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// MaxValues is the most tokens, or rows × columns, that can be generated.
const MaxValues = 1 << 32

// MaxTopics is the most true topics.
const MaxTopics = 10_000

// Text describes a corpus. A zero field takes its default.
type Text struct {
	// Tokens is exact. The default is 200 a document, or two million.
	Tokens int64
	// Docs defaults to one for each 200 tokens.
	Docs int
	// Words is the size of the vocabulary; the default is 20,000.
	Words int
	// Topics is the number of true topics; the default is 50.
	Topics int
	Seed   uint64
}

const (
	meanLength    = 200
	lengthSpread  = 0.9 // the standard deviation of a document's log length
	concentration = 1.5 // the sum of the Dirichlet prior on a document's topics
	zipfShift     = 20  // flattens the head, as a stop list does
	maxRows       = 1 << 30
	maxWords      = 1 << 24
)

// Resolve checks the sizes and fills in the defaults.
func (t *Text) Resolve() error {
	t.Tokens = cmp.Or(t.Tokens, int64(cmp.Or(t.Docs, 10_000))*meanLength)
	t.Docs = cmp.Or(t.Docs, int(max(t.Tokens/meanLength, 1)))
	t.Words, t.Topics = cmp.Or(t.Words, 20_000), cmp.Or(t.Topics, 50)
	return cmp.Or(
		within("documents", int64(t.Docs), maxRows), within("words", int64(t.Words), maxWords), within("topics", int64(t.Topics), MaxTopics),
		within("tokens", t.Tokens, min(MaxValues, int64(t.Docs)*data.MaxDocTokens/128)),
	)
}

func within(what string, n, limit int64) error {
	return num.CheckCount(what, n, 1, limit)
}

// Corpus draws documents from an LDA model. Word w is named "w<w>" and has a
// frequency near 1/(w+20), Zipf's law; common words belong to many topics and
// rare ones to few. Lengths are log-normal. A document's label is the topic of
// most of its tokens.
func Corpus(t Text) (*data.Set, error) {
	if err := t.Resolve(); err != nil {
		return nil, err
	}
	topics := t.drawTopics()
	corpus := &data.Corpus{Offsets: t.drawOffsets(), Words: make([]uint32, t.Tokens), Vocabulary: t.Words}
	labels, names := make([]string, t.Docs), numbered("", t.Topics)
	base := random.New(t.Seed, "synthetic documents")
	parallel.Ranges(0, t.Docs, 256, func(_, lo, hi int) {
		var u urn
		for d := lo; d < hi; d++ {
			labels[d] = names[u.fill(corpus.Doc(d), topics, base.At(int64(d)))]
		}
	})
	return &data.Set{Corpus: corpus, Labels: labels, Schema: data.Schema{Columns: numbered("w", t.Words), Width: t.Words}}, nil
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// drawOffsets shares the tokens among the documents: one each where there are
// enough, and the rest in proportion to log-normal draws.
func (t Text) drawOffsets() []int64 {
	r := random.New(t.Seed, "synthetic lengths").Rand()
	running, total := make([]float64, t.Docs), 0.0
	for d := range running {
		total += math.Exp(lengthSpread * r.NormFloat64())
		running[d] = total
	}
	each := min(t.Tokens/int64(t.Docs), 1)
	shared := float64(t.Tokens - each*int64(t.Docs))
	offsets := make([]int64, t.Docs+1)
	for d, sum := range running {
		offsets[d+1] = each*int64(d+1) + int64(sum/total*shared)
	}
	return offsets
}

// drawTopics splits each word's Zipf frequency among some topics at random.
func (t Text) drawTopics() []sampler {
	topics := make([]sampler, t.Topics)
	r := random.New(t.Seed, "synthetic topics").Rand()
	var parts []float64
	for w := range t.Words {
		frequency, total := 1/float64(w+zipfShift), 0.0
		parts = parts[:0]
		for range 2 + int(zipfShift*frequency*float64(t.Topics)) {
			part := math.Pow(r.ExpFloat64(), 3)
			parts, total = append(parts, part), total+part
		}
		for _, part := range parts {
			topics[r.IntN(t.Topics)].add(w, frequency*part/total)
		}
	}
	for k := range topics {
		if topics[k] == nil {
			topics[k].add(k%t.Words, 1)
		}
		topics[k].finish()
	}
	return topics
}

// urn draws a document's topics from Pólya's urn, which is the same as drawing
// them from a mixture with a Dirichlet prior, at a cost free of their number.
type urn struct {
	drawn  []uint16
	counts []int
}

// fill draws the words of doc and returns its leading topic.
func (u *urn) fill(doc []uint32, topics []sampler, key random.Key) (leader int) {
	if u.drawn = u.drawn[:0]; u.counts == nil {
		u.counts = make([]int, len(topics))
	}
	clear(u.counts)
	stream := random.Stream{Key: key}
	for i := range doc {
		var k int
		if at := random.Key(stream.Uint64()).Float() * (float64(i) + concentration); at < float64(i) {
			k = int(u.drawn[int(at)])
		} else {
			k = random.Key(stream.Uint64()).Below(len(topics))
		}
		u.drawn = append(u.drawn, uint16(k))
		if u.counts[k]++; u.counts[k] > u.counts[leader] {
			leader = k
		}
		doc[i] = topics[k].draw(random.Key(stream.Uint64()))
	}
	return leader
}

// sampler draws words in constant time, by Walker's alias method.
type sampler []slot

type slot struct {
	word, alias uint32
	// keep is the chance of word rather than alias; before finish, word's weight.
	keep float32
}

func (s *sampler) add(word int, weight float64) {
	*s = append(*s, slot{uint32(word), uint32(word), max(float32(weight), 1e-30)})
}

func (s sampler) finish() {
	weights := make([]float32, len(s))
	for i, e := range s {
		weights[i] = e.keep
	}
	for i, column := range random.AliasTable(weights) {
		s[i].keep, s[i].alias = float32(column.Keep), s[column.Other].word
	}
}

func (s sampler) draw(key random.Key) uint32 {
	e := s[key.Below(len(s))]
	if float32(key&(1<<24-1)) < e.keep*(1<<24) {
		return e.word
	}
	return e.alias
}
