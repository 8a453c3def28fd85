package kernels

import (
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// InferenceSpec holds fitted topics. With c the counts divided by Samples and
// t their totals by topic, the token kernel's table is
//
//	W[w,k] = (c[w,k] + β) / (t[k] + V·β)
//
// with β, V·β and t as the priors' Shape says, where they have one.
type InferenceSpec struct {
	// Counts is the sum of the counts of Samples sweeps.
	Counts  *TopicCounts
	Samples int
	Priors  Priors
}

// Smoothing is β on the scale of Counts.
func (s InferenceSpec) Smoothing() float32 { return s.Priors.Word * float32(s.Samples) }

// Validate checks the spec.
func (s InferenceSpec) Validate() error {
	if s.Counts == nil || s.Samples < 1 {
		return errors.New("inference needs the counts of at least one sweep")
	}
	if err := s.Counts.Validate(); err != nil {
		return err
	}
	return s.Priors.Validate(s.Counts.Topics, s.Counts.Words())
}

// Inference is a set of fitted topics on a backend. Infer may be called
// concurrently.
type Inference interface {
	// Infer runs the token kernel on new documents and fills q's results.
	Infer(q Query) error
	// Close frees the topics.
	Close() error
}

// Query asks for the topic mixtures of documents. Sweep s (from 1) of document d
// draws from Keys[d].At(s), so its result does not depend on the others.
type Query struct {
	Corpus *data.Corpus
	Keys   []random.Key
	// Burn sweeps are discarded, and the next Samples are averaged.
	Burn, Samples int
	// Terms has no Responses. Under Burst no token is marked as a Repeat.
	Terms

	// Mixtures receives documents × topics values: (A[d,k] + the mean of n[k]
	// after each sampled sweep) / (ΣA[d,·] + the document's length). It may be
	// nil where there are DocCounts.
	Mixtures []float32
	// DocCounts, unless nil, is documents × topics and receives that mean of n.
	DocCounts Factor
	// Topics holds each token's first topic, and receives its last.
	Topics []uint16
}

// Validate checks a query on the topics of spec.
func (q Query) Validate(spec InferenceSpec) error {
	if err := validateCorpus(q.Corpus); err != nil {
		return err
	}
	docs, topics := q.Corpus.Docs(), spec.Counts.Topics
	switch {
	case q.Corpus.Vocabulary != spec.Counts.Words():
		return fmt.Errorf("the documents have a vocabulary of %d words, but the topics have %d", q.Corpus.Vocabulary, spec.Counts.Words())
	case q.Burn < 0 || q.Samples < 1:
		return fmt.Errorf("inference cannot discard %d sweeps and average %d", q.Burn, q.Samples)
	case len(q.Keys) != docs:
		return fmt.Errorf("there are %d keys for %d documents", len(q.Keys), docs)
	case q.Responses != nil:
		return errors.New("inference reads no responses")
	case len(q.Mixtures) != docs*topics && (q.Mixtures != nil || q.DocCounts == nil):
		return fmt.Errorf("%d values cannot hold %d mixtures of %d topics", len(q.Mixtures), docs, topics)
	}
	if q.DocCounts != nil {
		if err := ValidateDocFactor(q.DocCounts, q.Corpus, topics); err != nil {
			return err
		}
	}
	if err := q.Terms.Validate(q.Corpus, topics); err != nil {
		return err
	}
	if q.Burst != nil {
		if err := validateNeighbours(q.Corpus); err != nil {
			return err
		}
	}
	return TokenSpec{Corpus: q.Corpus, Topics: topics}.ValidateAssignments(q.Topics)
}
