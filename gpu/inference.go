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
	t := &in.table
	if err := cmp.Or(t.setAlpha(in.spec.Priors.Doc), t.load(in.spec.Counts)); err != nil {
		return err
	}
	return cmp.Or(t.average(buffer[uint32]{}, in.spec.Smoothing(), 0), t.backend.wait())
}

// Infer implements kernels.Inference.
func (in *inference) Infer(q kernels.Query) (err error) {
	if err := q.Validate(in.spec); err != nil {
		return err
	}
	if q.Samples > math.MaxInt32-q.Burn {
		return fmt.Errorf("inference on a GPU makes at most %d sweeps", math.MaxInt32)
	}
	var (
		t, b, docs = &in.table, in.table.backend, q.Corpus.Docs()
		s          = sampling{burn: q.Burn, sweeps: q.Burn + q.Samples}
		corpus     tokenCorpus
		mixtures   buffer[float32]
	)
	mem, err := b.allocate(append(corpus.plan(b, q.Corpus),
		need(&s.keys.own, docs), need(&s.docTopic, len(q.Mixtures)), need(&mixtures, len(q.Mixtures)))...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mem.free()) }()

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
	err = b.launch("tokens_count.average_mixtures", warpEach(docs), s.docTopic, corpus.offsets, docs, t.topics, q.Samples, t.topicInfo, t.alphaSum, mixtures)
	if err != nil {
		return err
	}
	return cmp.Or(mixtures.download(q.Mixtures), corpus.assigned.download(q.Topics))
}

// Close implements kernels.Inference.
func (in *inference) Close() error { return in.memory.free() }
