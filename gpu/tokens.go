//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	hostmemory "github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// tokenRun implements kernels.TokenRun. docs/cuda-tokens.md describes its kernels.
type tokenRun struct {
	backend *Backend
	spec    kernels.TokenSpec
	memory  *memory

	// parts is the whole corpus, or its chunks in a run that streams, which has a pager.
	parts []*tokenPart
	pager *pager
	// gathered is where a run that streams returns its assignments.
	gathered []uint16

	table topicTable
	terms tokenTerms
	// valid is the last sweep's priors.
	valid kernels.Priors
	// counts is words × topics. A sweep reads the table's copy of it, and moves
	// each token that changes topic, so it always matches the assignments.
	counts      buffer[uint32]
	docs, cells valueTally
}

// OpenTokens implements kernels.TokenBackend. It allocates all that plain LDA
// needs. Terms and shapes get their memory in the first sweep that has them.
// Documents that do not fit beside the table stream.
func (b *Backend) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if err := checkFrequencies(spec.Corpus, math.MaxUint32); err != nil {
		return nil, err
	}
	r := &tokenRun{backend: b, spec: spec}
	err := r.reside()
	if errors.Is(err, kernels.ErrNoRoom) {
		err = r.stream()
	}
	if err == nil {
		err = r.start()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// TokenRowBytes implements kernels.TokenBackend: the counts, the table, the
// word's head, and its share of the staging and of the columns' partial sums.
// A shape's Cells are not counted.
func (b *Backend) TokenRowBytes(spec kernels.TokenSpec, _ int64) int64 {
	words, topics := max(spec.Corpus.Vocabulary, 1), spec.Topics
	slabs := ceilDiv(words, slabWords(words, topics))
	bytes := 8*topics + 8 + ceilDiv(10*stagingFor(words, topics)+slabs*(8*topics+32), words)
	if sampler := samplerFor(topics); sampler.heads {
		bytes += 4*sampler.lanes*headEntries + 8
	}
	if spec.Shaped { // more partial sums, and the weights less a token's own count
		bytes += 4 + 4*topics + ceilDiv(slabs*(8*topics+32), words)
	}
	return int64(bytes)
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

// plan lists all but the documents.
func (r *tokenRun) plan() []request {
	corpus, topics := r.spec.Corpus, r.spec.Topics
	tokens := int64(len(corpus.Words))
	return slices.Concat(
		r.table.plan(r.backend, corpus.Vocabulary, topics),
		r.docs.plan(topics, max(docBins/topics, minDocBins), tokens),
		r.cells.plan(1, cellBins, tokens),
		[]request{need(&r.counts, r.table.size())},
	)
}

func (r *tokenRun) start() error {
	if err := r.eachPart((*tokenPart).upload); err != nil {
		return err
	}
	return r.reassign(func(p *tokenPart) error {
		docs := p.hi - p.lo
		return r.backend.launch("tokens_count.start_topics", warpEach(docs), p.offsets, docs, r.spec.Topics, r.spec.StartKey(), r.spec.FirstDoc+int64(p.lo), p.assigned)
	})
}

// reassign has assign set each part's topics, and builds the counts from them.
func (r *tokenRun) reassign(assign func(*tokenPart) error) error {
	if err := r.counts.zero(); err != nil {
		return err
	}
	err := r.eachPart(func(p *tokenPart) error {
		if err := assign(p); err != nil {
			return err
		}
		tokens := p.words.length
		return r.backend.launch("tokens_count.count_tokens", r.backend.strided(tokens), p.words, p.assigned.input(), tokens, r.spec.Topics, r.counts)
	})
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
	prior, err := ownDocFactor(s.DocPrior)
	if err != nil {
		return err
	}
	if err := r.buildTable(s); err != nil {
		return err
	}
	err = r.eachPart(func(p *tokenPart) error {
		if r.pager == nil {
			return r.sweepPart(p, s)
		}
		if own := p.within(s, prior); own.Docs == nil || len(own.Docs) > 0 {
			return r.sweepPart(p, own)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.backend.wait()
}

// sweepPart redraws a part's tokens, given the sweep as that part sees it.
func (r *tokenRun) sweepPart(p *tokenPart, s kernels.Sweep) error {
	s.Responses = responsesOf(s.Responses, s.Docs)
	variant, err := r.terms.upload(&r.table, s.Terms)
	if err != nil {
		return err
	}
	keys := docKeys{shared: r.spec.SweepKey(s.Iteration), firstDoc: r.spec.FirstDoc + int64(p.lo)}
	return p.sample(&r.table, sampling{keys: keys, docs: s.Docs, variant: variant, burn: 1, sweeps: 1, wordTopic: r.counts})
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
	if r.pager != nil && s.Responses != nil && !slices.IsSorted(s.Responses.Offsets) { // Chunks are cut by them all.
		return errors.New("the responses' offsets are out of order")
	}
	r.valid = priors
	return nil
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
func (r *tokenRun) Assignments() (z []uint16, err error) {
	switch tokens := len(r.spec.Corpus.Words); {
	case r.pager == nil:
		z = make([]uint16, tokens)
	case r.gathered == nil:
		if r.gathered, err = hostmemory.Bulk[uint16](int64(tokens)); err != nil {
			return nil, err
		}
		fallthrough
	default:
		z = r.gathered
	}
	if err := r.eachPart(func(p *tokenPart) error { return p.assigned.download(r.of(z, p)) }); err != nil {
		return nil, err
	}
	return z, nil
}

// Assign implements kernels.TokenRun.
func (r *tokenRun) Assign(z []uint16) error {
	if err := r.spec.ValidateAssignments(z); err != nil {
		return err
	}
	return r.reassign(func(p *tokenPart) error { return p.assigned.upload(r.of(z, p)) })
}

// Close implements kernels.TokenRun.
func (r *tokenRun) Close() error {
	hostmemory.Release(r.gathered)
	r.gathered = nil
	return errors.Join(r.closeParts(), r.memory.free(), r.table.close(), r.terms.close())
}
