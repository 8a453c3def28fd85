//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// tokenRun implements kernels.TokenRun. docs/cuda-tokens.md describes its kernels.
type tokenRun struct {
	backend *Backend
	spec    kernels.TokenSpec
	memory  *memory

	corpus tokenCorpus
	table  topicTable
	terms  tokenTerms
	// valid is the last sweep's priors.
	valid kernels.Priors
	// counts is words × topics. A sweep reads the table's copy of it, and moves
	// each token that changes topic, so it always matches the assignments.
	counts      buffer[uint32]
	docs, cells valueTally
}

// OpenTokens implements kernels.TokenBackend. It allocates all that plain LDA
// needs. Terms and shapes get their memory in the first sweep that has them.
func (b *Backend) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if err := checkFrequencies(spec.Corpus, math.MaxUint32); err != nil {
		return nil, err
	}
	r := &tokenRun{backend: b, spec: spec}
	var err error
	if r.memory, err = b.allocate(r.plan()...); err != nil {
		return nil, err
	}
	if err := r.start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// TokenRowBytes implements kernels.TokenBackend: the counts, the table and the word's head.
func (b *Backend) TokenRowBytes(spec kernels.TokenSpec, _ int64) int64 {
	return 8*int64(spec.Topics) + 4*int64(samplerFor(spec.Topics).lanes*headEntries) + 16
}

// checkFrequencies refuses a corpus in which a word, and so perhaps a count, passes the limit.
func checkFrequencies(corpus *data.Corpus, limit int64) error {
	if int64(len(corpus.Words)) <= limit {
		return nil
	}
	frequency := make([]int64, corpus.Vocabulary)
	for _, w := range corpus.Words {
		frequency[w]++
	}
	if most := slices.Max(frequency); most > limit {
		return fmt.Errorf("word %d occurs %d times; the limit on a GPU is %d", slices.Index(frequency, most), most, limit)
	}
	return nil
}

func (r *tokenRun) plan() []request {
	corpus, topics := r.spec.Corpus, r.spec.Topics
	tokens := int64(len(corpus.Words))
	return slices.Concat(
		r.corpus.plan(r.backend, corpus),
		r.table.plan(r.backend, corpus.Vocabulary, topics),
		r.docs.plan(topics, max(docBins/topics, minDocBins), tokens),
		r.cells.plan(1, cellBins, tokens),
		[]request{need(&r.counts, r.table.size())},
	)
}

func (r *tokenRun) start() error {
	if err := r.corpus.upload(); err != nil {
		return err
	}
	c, docs := &r.corpus, r.spec.Corpus.Docs()
	err := r.backend.launch("tokens_count.start_topics", warpEach(docs), c.offsets, docs, r.spec.Topics, r.spec.StartKey(), r.spec.FirstDoc, c.assigned)
	if err != nil {
		return err
	}
	return r.recount()
}

// recount builds the counts from the assignments.
func (r *tokenRun) recount() error {
	if err := r.counts.zero(); err != nil {
		return err
	}
	tokens := r.corpus.words.length
	err := r.backend.launch("tokens_count.count_tokens", r.backend.strided(tokens), r.corpus.words, r.corpus.assigned, tokens, r.spec.Topics, r.counts)
	if err != nil {
		return err
	}
	return r.backend.wait()
}

// Sweep implements kernels.TokenRun.
func (r *tokenRun) Sweep(s kernels.Sweep) error {
	if err := r.validate(s); err != nil {
		return err
	}
	if err := r.buildTable(s); err != nil {
		return err
	}
	s.Responses = responsesOf(s.Responses, s.Docs)
	variant, err := r.terms.upload(&r.table, s.Terms)
	if err != nil {
		return err
	}
	keys := docKeys{shared: r.spec.SweepKey(s.Iteration), firstDoc: r.spec.FirstDoc}
	if err := r.corpus.sample(&r.table, sampling{keys: keys, docs: s.Docs, variant: variant, burn: 1, sweeps: 1, wordTopic: r.counts}); err != nil {
		return err
	}
	return r.backend.wait()
}

// validate checks a shape only when it is new: reading its cells would take longer than the sweep.
func (r *tokenRun) validate(s kernels.Sweep) error {
	priors := s.Priors
	if priors.Shape == r.valid.Shape && priors.Word == r.valid.Word {
		s.Priors.Shape = nil
	}
	if err := s.Validate(r.spec); err != nil {
		return err
	}
	r.valid = priors
	_, err := ownDocFactor(s.DocPrior)
	return err
}

func (r *tokenRun) buildTable(s kernels.Sweep) error {
	if s.KeepTable {
		if !r.table.built {
			return errors.New("there is no table to keep")
		}
		return nil
	}
	counts := r.counts
	if s.Counts != nil {
		if err := r.table.load(s.Counts); err != nil {
			return err
		}
		counts = buffer[uint32]{}
	}
	if s.Table == kernels.TableDrawn {
		return r.table.draw(counts, s.Priors, r.spec.TableKey(s.Iteration))
	}
	return r.table.average(counts, s.Priors, true)
}

// Counts implements kernels.TokenRun.
func (r *tokenRun) Counts() (*kernels.TopicCounts, error) { return r.table.rows.download(r.counts) }

// Assignments implements kernels.TokenRun.
func (r *tokenRun) Assignments() ([]uint16, error) {
	z := make([]uint16, r.corpus.assigned.length)
	if err := r.corpus.assigned.download(z); err != nil {
		return nil, err
	}
	return z, nil
}

// Assign implements kernels.TokenRun.
func (r *tokenRun) Assign(z []uint16) error {
	if err := r.spec.ValidateAssignments(z); err != nil {
		return err
	}
	if err := r.corpus.assigned.upload(z); err != nil {
		return err
	}
	return r.recount()
}

// Close implements kernels.TokenRun.
func (r *tokenRun) Close() error {
	return errors.Join(r.memory.free(), r.table.close(), r.corpus.close(), r.terms.close())
}
