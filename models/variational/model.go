package variational

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// resolution returns the number of parts in which a token is stored: enough that
// rounding is small beside β, and few enough that no count passes the limit of a table.
func resolution(beta float32, tokens float64) int {
	return int(max(min(math.Ceil(8/float64(beta)), 1<<16, (1<<46)/tokens), 64))
}

// rounded returns expected counts as the sum of so many samples.
func rounded(expected *data.Dense, samples int) *kernels.TopicCounts {
	c := &kernels.TopicCounts{Topics: expected.Cols, Offsets: make([]int64, 1, expected.Rows+1)}
	scale, cells := float32(samples), 0
	for _, n := range expected.Values {
		if n*scale >= 0.5 {
			cells++
		}
	}
	c.Topic, c.Count = make([]uint16, 0, cells), make([]int64, 0, cells)
	for w := range expected.Rows {
		for k, n := range expected.Row(w) {
			if n *= scale; n >= 0.5 {
				c.Topic, c.Count = append(c.Topic, uint16(k)), append(c.Count, int64(float64(n)+0.5))
			}
		}
		c.Offsets = append(c.Offsets, int64(len(c.Topic)))
	}
	return c
}

func (f *fit) model(result *train.Result) (*topic.Model, error) {
	expected, err := f.run.Counts()
	if err != nil {
		return nil, err
	}
	samples := resolution(f.priors.Word, float64(len(f.corpus.Words)))
	topics := &topic.Topics{InferenceSpec: kernels.InferenceSpec{Counts: rounded(expected, samples), Samples: samples, Priors: f.priors}}
	components := topics.Probabilities()
	s := topic.NewSummarizer(f.set, f.corpus, f.Topics)
	if err := f.eachDoc(s.AddCounts); err != nil {
		return nil, err
	}
	summary := s.Summary(components)
	summary.Facts = f.facts()
	return &topic.Model{Fitted: models.NewFitted(result, components, summary), Topics: topics}, nil
}

// eachDoc visits each document's expected counts under the fitted topics.
func (f *fit) eachDoc(visit func(doc int, counts []float32)) error {
	size := min(1<<14, 1<<22/f.Topics)
	space := data.NewDense(min(size, f.corpus.Docs()), f.Topics)
	step := meanField(f.priors)
	step.Rate = 0
	for lo := 0; lo < f.corpus.Docs(); lo += size {
		docs := f.corpus.Slice(lo, min(lo+size, f.corpus.Docs()))
		if err := f.run.Load((&data.Set{Corpus: docs}).Counts()); err != nil {
			return err
		}
		step.DocCounts = space.Slice(0, docs.Docs()).Values
		if _, err := f.run.MeanField(step); err != nil {
			return err
		}
		for d := range docs.Docs() {
			visit(lo+d, space.Row(d))
		}
	}
	return nil
}

func (f *fit) facts() []models.Fact {
	if f.Earlier == nil {
		return f.FactsOf(f.priors)
	}
	start := f.Settings.Settings
	start.Alpha, start.Beta = float32(f.Earlier.Priors.DocSum())/float32(f.Topics), f.Earlier.Priors.Word
	text := fmt.Sprintf("the topics also hold %.0f tokens of an earlier model; shares and typical documents are of the new input", f.Earlier.tokens)
	return append(start.FactsOf(f.priors), models.Fact{Name: "update", Text: text})
}
