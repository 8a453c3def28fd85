package kernels

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// Limits of the token kernel. Within the priors' range no product in a draw
// leaves float32's.
const (
	MaxTopics = 10000
	MinPrior  = 1e-6
	MaxPrior  = 1e6
)

// TokenBackend runs the token kernel. It visits each document's tokens in
// order, removes the token from the document's topic counts n, draws its topic
// from
//
//	p(k) ∝ (α[k] + n[k]) · W[word, k]
//
// and adds it back; Terms add to that. The table W is frozen for a sweep, so documents are
// independent. Backends agree in distribution, not draw for draw; each gives
// the same draws for the same input every time, however the work is divided.
type TokenBackend interface {
	// OpenTokens uploads a corpus for training, and gives each token the topic
	// that spec.StartTopic names.
	OpenTokens(spec TokenSpec) (TokenRun, error)
	// OpenInference uploads fitted topics, to apply them to new documents.
	OpenInference(spec InferenceSpec) (Inference, error)
	// TokenRowBytes returns about the most memory that a run's counts and table
	// take for one word with so many tokens.
	TokenRowBytes(spec TokenSpec, tokens int64) int64
}

// TokenSpec describes a training run. The run may keep using Corpus.
type TokenSpec struct {
	Corpus *data.Corpus
	Topics int
	Seed   uint64
	// FirstDoc is the number of Corpus's first document where it is a part of
	// a larger corpus. Draws derive from document numbers, so the parts draw
	// what the whole would.
	FirstDoc int64
	// Table is the kind that the sweeps will use. It guides the planning of memory alone.
	Table Table
	// Shaped says that their priors will have a Shape. It too only guides that planning.
	Shaped bool
	// Bursty says that every sweep has a Terms.Burst, and that the assignments
	// carry Repeat. None does at the start.
	Bursty bool
}

// StartKey is the key of the first assignments: token i of the whole corpus's
// document d starts in topic StartKey().At(d).At(i).Below(Topics).
func (s TokenSpec) StartKey() random.Key { return random.New(s.Seed, "start topics") }

// StartTopic returns the first topic of token i of Corpus's document d.
func (s TokenSpec) StartTopic(d, i int) uint16 {
	return uint16(s.StartKey().At(s.FirstDoc + int64(d)).At(int64(i)).Below(s.Topics))
}

// StartTopics fills z with the first topics of Corpus's document d.
func (s TokenSpec) StartTopics(d int, z []uint16) {
	key := s.StartKey().At(s.FirstDoc + int64(d))
	for i := range z {
		z[i] = uint16(key.At(int64(i)).Below(s.Topics))
	}
}

// SweepKey is the key of a sweep's draws: those of the whole corpus's document
// d derive from SweepKey(iteration).At(d).
func (s TokenSpec) SweepKey(iteration int) random.Key {
	return random.New(s.Seed, "sweep").At(int64(iteration))
}

// TableKey is the key of the table that a TableDrawn sweep draws.
func (s TokenSpec) TableKey(iteration int) random.Key {
	return random.New(s.Seed, "table").At(int64(iteration))
}

// Validate checks the spec.
func (s TokenSpec) Validate() error {
	if err := ValidateTopics(s.Topics); err != nil {
		return err
	}
	if err := validateCorpus(s.Corpus); err != nil || !s.Bursty {
		return err
	}
	return validateNeighbours(s.Corpus)
}

// ValidateAssignments checks that z holds one topic for every token.
func (s TokenSpec) ValidateAssignments(z []uint16) error {
	if len(z) != len(s.Corpus.Words) {
		return fmt.Errorf("there are %d topic assignments for %d tokens", len(z), len(s.Corpus.Words))
	}
	for i, k := range z {
		if s.Bursty {
			k &^= Repeat
		}
		if int(k) >= s.Topics {
			return fmt.Errorf("token %d has topic %d, but there are only %d topics", i, k, s.Topics)
		}
	}
	return nil
}

// TokenRun is a corpus on a backend, with a topic for every token. The
// assignments are its whole state.
type TokenRun interface {
	// Sweep builds the table from the counts and redraws every token's topic.
	Sweep(s Sweep) error
	// Counts returns how often each word has each topic. The table is the
	// caller's, to keep or to Release.
	Counts() (*TopicCounts, error)
	// DocCounts sets out, which is documents × topics, to each document's topic counts.
	DocCounts(out Factor) error
	// Histograms summarises the current counts.
	Histograms() (*TokenHistograms, error)
	// Assignments returns each token's topic. The slice may be the run's own:
	// it is read-only, and valid until the next Sweep, Assign or Close.
	Assignments() ([]uint16, error)
	// Assign replaces each token's topic.
	Assign(z []uint16) error
	// Close frees the run.
	Close() error
}

// Table says how a sweep gets W from the word-topic counts c, their totals by
// topic t, the vocabulary size V and the prior β.
type Table int

const (
	// TableMean is the posterior mean of φ, less the token's own count:
	//
	//	W[w,k] = (c[w,k] − [k is the token's topic before the draw] + β) / (t[k] + V·β)
	//
	// Left in, that count would pull each token towards the topic it has, and
	// learned priors would collapse.
	TableMean Table = iota
	// TableDrawn draws each topic's column of W from Dirichlet(c[·,k] + β),
	// which makes the sweep an exact Gibbs step.
	TableDrawn
)

// Sweep holds the settings of one pass.
type Sweep struct {
	Iteration int
	Priors    Priors
	Table     Table
	// Counts replaces the run's own counts where the run holds only a part of
	// the corpus. It is the sum of every part's Counts, this run's included.
	Counts *TopicCounts
	Terms
	// Docs, unless nil, lists in ascending order the only documents to redraw.
	// An empty list redraws none, and still builds the table.
	Docs []int32
	// KeepTable builds no table: the sweep uses the last one's, and must have its
	// Priors and Table. Sweeps over disjoint Docs with one Iteration, all but the
	// first of which keep the table, draw what one sweep over them all would.
	KeepTable bool
}

// Validate checks a sweep of a run opened on spec. With KeepTable, it checks
// only the responses that Docs have, so that a small subset stays cheap.
func (s Sweep) Validate(spec TokenSpec) error {
	if s.Table != TableMean && s.Table != TableDrawn {
		return fmt.Errorf("unknown kind of table %d", s.Table)
	}
	if c := s.Counts; c != nil {
		if c.Topics != spec.Topics || c.Words() != spec.Corpus.Vocabulary {
			return fmt.Errorf("the counts are %d×%d, but the run has %d words and %d topics", c.Words(), c.Topics, spec.Corpus.Vocabulary, spec.Topics)
		}
		if err := c.Validate(); err != nil {
			return err
		}
	}
	if spec.Bursty != (s.Burst != nil) {
		return errors.New("the sweeps of a bursty run have burstiness, and no others do")
	}
	for i, d := range s.Docs {
		if d < 0 || int(d) >= spec.Corpus.Docs() || i > 0 && d <= s.Docs[i-1] {
			return fmt.Errorf("document %d is out of order or of range", d)
		}
	}
	var only []int32
	if s.KeepTable {
		only = s.Docs
	}
	if err := s.validate(spec.Corpus, spec.Topics, only); err != nil {
		return err
	}
	return s.Priors.Validate(spec.Topics, spec.Corpus.Vocabulary)
}

// DocsWithin returns those of a Sweep's Docs that lie in [lo, hi), counted from lo. Nil stays nil.
func DocsWithin(docs []int32, lo, hi int) []int32 {
	if docs == nil {
		return nil
	}
	first, _ := slices.BinarySearch(docs, int32(lo))
	own := []int32{}
	for _, d := range docs[first:] {
		if int(d) >= hi {
			break
		}
		own = append(own, d-int32(lo))
	}
	return own
}

// ValidateTopics checks a number of topics.
func ValidateTopics(topics int) error {
	return num.CheckCount("topics", topics, 1, MaxTopics)
}

func validateCorpus(c *data.Corpus) error {
	if c == nil {
		return errors.New("there is no corpus")
	}
	if err := c.Validate(); err != nil {
		return err
	}
	if c.Vocabulary < 1 {
		return errors.New("the vocabulary is empty")
	}
	for d := range c.Docs() {
		if n := len(c.Doc(d)); n > data.MaxDocTokens {
			return fmt.Errorf("document %d has %d tokens; the limit is %d", d+1, n, data.MaxDocTokens)
		}
	}
	return nil
}
