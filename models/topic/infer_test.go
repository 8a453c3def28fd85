package topic

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// batchRecorder is a backend that notes how many documents each query has.
type batchRecorder struct {
	kernels.Backend
	docs []int
}

func (r *batchRecorder) OpenInference(kernels.InferenceSpec) (kernels.Inference, error) {
	return r, nil
}

func (r *batchRecorder) Infer(q kernels.Query) error {
	r.docs = append(r.docs, q.Corpus.Docs())
	return nil
}

func TestLongDocumentsShortenABatch(t *testing.T) {
	topics := &Topics{InferenceSpec: kernels.InferenceSpec{
		Counts: &kernels.TopicCounts{Topics: 1, Offsets: []int64{0, 0}}, Samples: 1, Priors: kernels.Priors{Doc: []float32{1}, Word: 1},
	}}
	corpus := &data.Corpus{Vocabulary: 1, Words: make([]uint32, batchTokens+10), Offsets: []int64{0, 0, 5, batchTokens + 5, batchTokens + 6, batchTokens + 10, batchTokens + 10}}
	var backend batchRecorder
	if _, err := topics.Infer(t.Context(), &backend, corpus, 1, nil); err != nil || !slices.Equal(backend.docs, []int{3, 3}) {
		t.Errorf("the batches had %v documents; error %v", backend.docs, err)
	}
}
