package topic

import (
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
)

// scalars is the JSON member beside the arrays.
type scalars struct {
	Beta    float32 `json:"beta"`
	Samples int     `json:"samples"`
	Groups  []int   `json:"groups,omitempty"`
}

// The members of a kernels.WordShape. Each is there only where the shape has it.
const (
	wordsMember  = "beta_words"
	topicsMember = "beta_topics"
	cellsMember  = "beta_cells"
)

// Encode stores topics in a model file or checkpoint. The counts may be nil
// while Samples is 0.
func Encode(f *modelfile.File, spec kernels.InferenceSpec) {
	modelfile.Put(f, "alpha", spec.Priors.Doc)
	s := scalars{Beta: spec.Priors.Word, Samples: spec.Samples}
	if shape := spec.Priors.Shape; shape != nil {
		s.Groups = shape.Groups
		if shape.Words != nil {
			modelfile.Put(f, wordsMember, shape.Words)
		}
		if shape.Topics != nil {
			modelfile.Put(f, topicsMember, shape.Topics)
		}
		if c := shape.Cells; c != nil {
			modelfile.PutDense(f, cellsMember, c)
		}
	}
	f.PutJSON("topics", s)
	if spec.Counts != nil {
		EncodeCounts(f, "count", spec.Counts)
	}
}

// EncodeCounts stores counts as three members whose names start with prefix.
func EncodeCounts(f *modelfile.File, prefix string, c *kernels.TopicCounts) {
	modelfile.Put(f, prefix+"_offsets", c.Offsets)
	modelfile.Put(f, prefix+"_topics", c.Topic)
	modelfile.Put(f, prefix+"_values", c.Count)
}

// DecodeCounts is the inverse of EncodeCounts. The result has yet to be validated.
func DecodeCounts(f *modelfile.File, prefix string, topics, words int) (*kernels.TopicCounts, error) {
	c := &kernels.TopicCounts{Topics: topics}
	var errs [3]error
	c.Offsets, errs[0] = modelfile.Get[int64](f, prefix+"_offsets", words+1)
	c.Topic, errs[1] = modelfile.GetBulk[uint16](f, prefix+"_topics", -1)
	c.Count, errs[2] = modelfile.GetBulk[int64](f, prefix+"_values", -1)
	return c, errors.Join(errs[:]...)
}

// Decode is the inverse of Encode, for a model of the given shape.
func Decode(f *modelfile.File, topics, words int) (kernels.InferenceSpec, error) {
	var s scalars
	alpha, err := modelfile.Get[float32](f, "alpha", topics)
	if err := errors.Join(err, f.GetJSON("topics", &s)); err != nil {
		return kernels.InferenceSpec{}, err
	}
	spec := kernels.InferenceSpec{Samples: s.Samples, Priors: kernels.Priors{Doc: alpha, Word: s.Beta}}
	if spec.Priors.Shape, err = decodeShape(f, s.Groups, topics, words); err != nil {
		return spec, err
	}
	if s.Samples == 0 {
		return spec, spec.Priors.Validate(topics, words)
	}
	if spec.Counts, err = DecodeCounts(f, "count", topics, words); err != nil {
		return spec, err
	}
	return spec, spec.Validate()
}

func decodeShape(f *modelfile.File, groups []int, topics, words int) (_ *kernels.WordShape, err error) {
	optional := func(name string, shape ...int) (values []float32) {
		if err == nil && f.Has(name) {
			values, err = modelfile.Get[float32](f, name, shape...)
		}
		return values
	}
	s := &kernels.WordShape{Groups: groups, Words: optional(wordsMember, words), Topics: optional(topicsMember, topics)}
	if cells := optional(cellsMember, words, topics); cells != nil {
		s.Cells = &data.Dense{Rows: words, Cols: topics, Values: cells}
	}
	if s.Groups == nil && s.Words == nil && s.Topics == nil && s.Cells == nil {
		return nil, err
	}
	return s, err
}
