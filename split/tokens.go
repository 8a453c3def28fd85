package split

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// OpenTokens implements kernels.TokenBackend. A device streams what it cannot
// hold of its documents; a table that it cannot hold is cut into blocks of words.
func (b *Backend) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	validate := sync.OnceValue(spec.Validate) // It reads every token.
	blocks, err := b.wordBlocks(spec, validate)
	if err != nil {
		return nil, err
	}
	if blocks == nil && !b.spread() {
		return b.Backend.OpenTokens(spec)
	}
	if err := validate(); err != nil {
		return nil, err
	}
	docs := b.cutRows(spec.Corpus.Docs(), byEntries(spec.Corpus.Offsets))
	if blocks != nil {
		return b.openShards(spec, docs, blocks)
	}
	parts, err := b.openParts(spec, docs, spec.Corpus.Vocabulary, func(_ int, s span) *data.Corpus { return spec.Corpus.Slice(s.lo, s.hi) })
	if err != nil {
		return nil, err
	}
	return &tokenRun{tokenParts: parts, gathered: gathered{spec: spec}}, nil
}

// tokenParts is a run on each span of this rank's documents.
type tokenParts struct {
	group         *group.Group
	cut           *cut
	words, topics int
	runs          []kernels.TokenRun
	sum           countSum
	// counts is the sum over all parts of all ranks, or nil where a sweep has outdated it.
	counts *kernels.TopicCounts
}

func (b *Backend) openParts(spec kernels.TokenSpec, c *cut, words int, corpus func(i int, s span) *data.Corpus) (*tokenParts, error) {
	ranks := b.options.Group
	p := &tokenParts{
		group: ranks, cut: c, words: words, topics: spec.Topics,
		runs: make([]kernels.TokenRun, len(c.spans)), sum: countSum{group: ranks, threads: b.Threads()},
	}
	err := c.each(func(i int, s span) (err error) {
		part := spec
		part.Corpus, part.FirstDoc = corpus(i, s), spec.FirstDoc+int64(s.lo)
		p.runs[i], err = b.devices[s.device].OpenTokens(part)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// total returns the whole corpus's counts, which are valid until the next sweep.
func (p *tokenParts) total() (*kernels.TopicCounts, error) {
	if p.counts != nil {
		return p.counts, nil
	}
	terms := make([]*kernels.TopicCounts, len(p.runs))
	err := p.cut.each(func(i int, _ span) (err error) {
		terms[i], err = p.runs[i].Counts()
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(terms) == 0 {
		terms = append(terms, kernels.NoCounts(p.words, p.topics))
	}
	own, err := sumCounts(p.sum.threads, terms)
	if err != nil {
		return nil, err
	}
	p.counts, err = p.sum.update(own)
	return p.counts, err
}

// sweep gives every part the whole corpus's counts and its own terms.
func (p *tokenParts) sweep(s kernels.Sweep) (err error) {
	if s.Counts == nil && !s.KeepTable {
		if s.Counts, err = p.total(); err != nil {
			return err
		}
	}
	var priors []kernels.Factor
	if s.DocPrior != nil {
		if priors, err = partsOf(s.DocPrior, p.cut); err != nil {
			return err
		}
	}
	p.counts = nil
	return p.cut.each(func(i int, docs span) error {
		own := s
		own.Docs, own.Responses = kernels.DocsWithin(s.Docs, docs.lo, docs.hi), s.Responses.Slice(docs.lo, docs.hi)
		if priors != nil {
			own.DocPrior = priors[i]
		}
		return p.runs[i].Sweep(own)
	})
}

// docHistograms returns the whole corpus's kernels.TokenHistograms.DocTopic.
func (p *tokenParts) docHistograms() ([]kernels.Histogram, error) {
	bins := make([][]int64, len(p.runs)) // each as its topic, its value and its times
	err := p.cut.each(func(i int, _ span) error {
		h, err := p.runs[i].Histograms()
		for k := 0; err == nil && k < p.topics; k++ {
			for _, bin := range h.DocTopic[k] {
				bins[i] = append(bins[i], int64(k), bin.Value, bin.Times)
			}
		}
		return err
	})
	if err == nil {
		bins, err = group.Gather(p.group, "histograms", slices.Concat(bins...))
	}
	byTopic := make([]kernels.Histogram, p.topics)
	for bin := range slices.Chunk(slices.Concat(bins...), 3) {
		byTopic[bin[0]] = append(byTopic[bin[0]], kernels.Bin{Value: bin[1], Times: bin[2]})
	}
	for k, h := range byTopic {
		byTopic[k] = mergeBins(h)
	}
	return byTopic, err
}

// mergeBins orders bins by value, and joins those of one value.
func mergeBins(bins kernels.Histogram) (merged kernels.Histogram) {
	slices.SortFunc(bins, func(a, b kernels.Bin) int { return cmp.Compare(a.Value, b.Value) })
	for _, bin := range bins {
		if last := len(merged) - 1; last >= 0 && merged[last].Value == bin.Value {
			merged[last].Times += bin.Times
		} else {
			merged = append(merged, bin)
		}
	}
	return merged
}

func (p *tokenParts) docCounts(out kernels.Factor) error {
	parts, err := partsOf(out, p.cut)
	if err != nil {
		return err
	}
	return p.cut.each(func(i int, _ span) error { return p.runs[i].DocCounts(parts[i]) })
}

func (p *tokenParts) close() error {
	var runs kernels.Closers
	for _, run := range p.runs {
		runs.Add(run)
	}
	p.sum.release()
	return runs.Close()
}

// gathered is room for the whole corpus's assignments, made when they are first asked for.
type gathered struct {
	spec kernels.TokenSpec
	z    []uint16
}

// of returns a span's part of assignments z of the whole corpus.
func (g *gathered) of(z []uint16, s span) []uint16 {
	return z[g.spec.Corpus.Offsets[s.lo]:g.spec.Corpus.Offsets[s.hi]]
}

// gather returns every rank's assignments, given those of each span of this one.
func (g *gathered) gather(ranks *group.Group, c *cut, own func(i int) ([]uint16, error)) (_ []uint16, err error) {
	if g.z == nil {
		if g.z, err = memory.Bulk[uint16](int64(len(g.spec.Corpus.Words))); err != nil {
			return nil, err
		}
	}
	err = c.each(func(i int, s span) error {
		z, err := own(i)
		copy(g.of(g.z, s), z)
		return err
	})
	if err != nil {
		return nil, err
	}
	return g.z, group.Fill(ranks, "assignments", g.z, c.bounds(func(d int) int64 { return g.spec.Corpus.Offsets[d] }))
}

// tokenRun implements kernels.TokenRun on several devices. It draws what one would.
type tokenRun struct {
	*tokenParts
	gathered
}

func (r *tokenRun) Sweep(s kernels.Sweep) error {
	if err := s.Validate(r.spec); err != nil {
		return err
	}
	return r.sweep(s)
}

func (r *tokenRun) Counts() (*kernels.TopicCounts, error) {
	total, err := r.total()
	if err != nil {
		return nil, err
	}
	return &kernels.TopicCounts{Topics: r.topics, Offsets: slices.Clone(total.Offsets), Topic: slices.Clone(total.Topic), Count: slices.Clone(total.Count)}, nil
}

func (r *tokenRun) DocCounts(out kernels.Factor) error {
	if err := kernels.ValidateDocFactor(out, r.spec.Corpus, r.topics); err != nil {
		return err
	}
	return r.docCounts(out)
}

func (r *tokenRun) Histograms() (*kernels.TokenHistograms, error) {
	total, err := r.total()
	if err != nil {
		return nil, err
	}
	docs, err := r.docHistograms()
	return &kernels.TokenHistograms{DocTopic: docs, WordTopic: kernels.HistogramOf(total.Count)}, err
}

func (r *tokenRun) Assignments() ([]uint16, error) {
	return r.gather(r.group, r.cut, func(i int) ([]uint16, error) { return r.runs[i].Assignments() })
}

func (r *tokenRun) Assign(z []uint16) error {
	if err := r.spec.ValidateAssignments(z); err != nil {
		return err
	}
	r.counts = nil
	return r.cut.each(func(i int, s span) error { return r.runs[i].Assign(r.of(z, s)) })
}

func (r *tokenRun) Close() error {
	memory.Release(r.z)
	r.z = nil
	return r.close()
}
