// Package topic holds what the Gibbs topic models share: fitted word-topic
// counts, inference and scoring with them, and the updates of Dirichlet priors.
package topic

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Topics are fitted word-topic counts with their priors. They are safe for
// concurrent use, and their fields must not change.
type Topics struct {
	kernels.InferenceSpec

	usualOnce sync.Once
	usual     []uint16

	mu     sync.Mutex
	opened map[kernels.Backend]kernels.Inference
}

// on returns the topics on a backend, uploading them the first time. They stay
// there until Release, or until the backend is closed.
func (t *Topics) on(backend kernels.Backend) (kernels.Inference, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if inference, ok := t.opened[backend]; ok {
		return inference, nil
	}
	inference, err := backend.OpenInference(t.InferenceSpec)
	if err != nil {
		return nil, err
	}
	if t.opened == nil {
		t.opened = map[kernels.Backend]kernels.Inference{}
	}
	t.opened[backend] = inference
	return inference, nil
}

// Release frees the topics on every backend. A later use uploads them again.
func (t *Topics) Release() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, inference := range t.opened {
		err = errors.Join(err, inference.Close())
	}
	t.opened = nil
	return err
}

// scales returns 1/(t[k] + V·β) for each topic, on the scale of the counts.
func (t *Topics) scales() []float64 {
	scales := make([]float64, t.Counts.Topics)
	for k, total := range t.Counts.Totals() {
		scales[k] = 1 / (float64(total) + float64(t.Counts.Words())*float64(t.Smoothing()))
	}
	return scales
}

// CheckRoom returns an error if the result of Probabilities would not fit in memory.
func CheckRoom(topics, words int) error {
	if err := memory.Check(fmt.Sprintf("%d topics × %d words", topics, words), 4*int64(topics)*int64(words)); err != nil {
		return fmt.Errorf("%w; ask for fewer topics, or keep fewer words with --max-vocab", err)
	}
	return nil
}

// Probabilities returns the topics × words table φ, whose rows sum to 1.
func (t *Topics) Probabilities() *data.Dense {
	scales, smoothing := t.scales(), float64(t.Smoothing())
	phi := data.NewDense(len(scales), t.Counts.Words())
	parallel.For(0, phi.Rows, func(_, k int) {
		row, unseen := phi.Row(k), float32(smoothing*scales[k])
		for w := range row {
			row[w] = unseen
		}
	})
	parallel.Ranges(0, phi.Cols, 1024, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			topics, counts := t.Counts.Row(w)
			for i, k := range topics {
				phi.Row(int(k))[w] = float32((float64(counts[i]) + smoothing) * scales[k])
			}
		}
	})
	return phi
}

// scalars is the JSON member beside the arrays.
type scalars struct {
	Beta    float32 `json:"beta"`
	Samples int     `json:"samples"`
}

// Encode stores topics in a model file or checkpoint. The counts may be nil
// while Samples is 0.
func Encode(f *modelfile.File, spec kernels.InferenceSpec) {
	modelfile.Put(f, "alpha", spec.Priors.Doc)
	f.PutJSON("topics", scalars{spec.Priors.Word, spec.Samples})
	if c := spec.Counts; c != nil {
		modelfile.Put(f, "count_offsets", c.Offsets)
		modelfile.Put(f, "count_topics", c.Topic)
		modelfile.Put(f, "count_values", c.Count)
	}
}

// Decode is the inverse of Encode, for a model of the given shape.
func Decode(f *modelfile.File, topics, words int) (kernels.InferenceSpec, error) {
	var s scalars
	alpha, err := modelfile.Get[float32](f, "alpha", topics)
	if err := errors.Join(err, f.GetJSON("topics", &s)); err != nil {
		return kernels.InferenceSpec{}, err
	}
	spec := kernels.InferenceSpec{Samples: s.Samples, Priors: kernels.Priors{Doc: alpha, Word: s.Beta}}
	if s.Samples == 0 {
		return spec, spec.Priors.Validate(topics)
	}
	c := &kernels.TopicCounts{Topics: topics}
	var errs [3]error
	c.Offsets, errs[0] = modelfile.Get[int64](f, "count_offsets", words+1)
	c.Topic, errs[1] = modelfile.Get[uint16](f, "count_topics", -1)
	c.Count, errs[2] = modelfile.Get[int64](f, "count_values", -1)
	if err := errors.Join(errs[:]...); err != nil {
		return spec, err
	}
	spec.Counts = c
	return spec, spec.Validate()
}
