//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/kernels"
)

// inference implements kernels.Inference. Queries only read its table, and
// each has buffers of its own, so they may overlap.
type inference struct {
	spec   kernels.InferenceSpec
	memory *memory
	table  topicTable
}

// OpenInference implements kernels.TokenBackend.
func (b *Backend) OpenInference(spec kernels.InferenceSpec) (kernels.Inference, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	in := &inference{spec: spec}
	var err error
	if in.memory, err = b.allocate(in.table.plan(b, spec.Counts.Words(), spec.Counts.Topics)...); err != nil {
		return nil, err
	}
	if err := in.buildTable(); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *inference) buildTable() error {
	t, priors := &in.table, in.spec.Priors
	if err := t.load(in.spec.Counts); err != nil {
		return err
	}
	priors.Word = in.spec.Smoothing()
	// The shape is in the cells from then on.
	return cmp.Or(t.average(buffer[uint32]{}, priors, false), t.backend.wait(), t.close())
}

// Infer implements kernels.Inference.
func (in *inference) Infer(q kernels.Query) (err error) {
	if err := q.Validate(in.spec); err != nil {
		return err
	}
	if q.Samples > math.MaxInt32-q.Burn {
		return fmt.Errorf("inference on a GPU makes at most %d sweeps", math.MaxInt32)
	}
	prior, err1 := in.table.docPrior(q.Terms)
	means, err2 := ownDocFactor(q.DocCounts)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	var (
		t, b, docs = &in.table, in.table.backend, q.Corpus.Docs()
		s          = sampling{burn: q.Burn, sweeps: q.Burn + q.Samples}
		corpus     tokenCorpus
		terms      tokenTerms
		mixtures   buffer[float32]
	)
	mem, err := b.allocate(append(corpus.plan(b, q.Corpus),
		need(&s.keys.own, docs), need(&s.docTopic, docs*t.topics), need(&mixtures, len(q.Mixtures)))...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mem.free(), terms.close()) }()
	if s.variant, err = terms.upload(t, q.Terms); err != nil {
		return err
	}

	keys := make([]uint64, docs)
	for d, key := range q.Keys {
		keys[d] = uint64(key)
	}
	if err := cmp.Or(corpus.upload(), s.keys.own.upload(keys), s.docTopic.zero(), corpus.assigned.upload(q.Topics)); err != nil {
		return err
	}
	if err := corpus.sample(t, s); err != nil {
		return err
	}
	err = b.launch("tokens_count.average_mixtures", warpEach(docs), s.docTopic, corpus.offsets, docs, t.topics, q.Samples,
		prior.values, prior.stride, mixtures, means.values, means.stride)
	if err != nil {
		return err
	}
	return cmp.Or(mixtures.download(q.Mixtures), corpus.assigned.download(q.Topics))
}

// Close implements kernels.Inference.
func (in *inference) Close() error { return errors.Join(in.memory.free(), in.table.close()) }
