package export

import (
	"context"
	"io"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/models"
)

// leastWeight stands in for zeros, whose logarithms pyLDAvis would take.
const leastWeight = 1e-12

// distribution sets dst to weights as probabilities that sum to 1 in float64,
// which is as strictly as R's LDAvis checks them.
func distribution[T float32 | float64](dst []float64, weights []T) []float64 {
	for i, w := range weights {
		dst[i] = max(float64(w), leastWeight)
	}
	floats.Scale(1/floats.Sum(dst), dst)
	return dst
}

// pyldavisFiles are the arguments of pyLDAvis.prepare, by name. It uses the
// documents only to weigh the topics, so without an input one document that has
// all the tokens stands for the training data.
func (j Job) pyldavisFiles(ctx context.Context) []file {
	m := j.Model.Common()
	tokens := max(m.Summary.Tokens, int64(m.Summary.Rows))
	files := []file{
		{"term_frequency.npy", func(w io.Writer) error { return npy.Write(w, expectedCounts(m, tokens)) }},
		{"topic_term_dists.npy", func(w io.Writer) error { return writeTopicTerms(w, m.Components) }},
		{"vocab.json", func(w io.Writer) error { return writeNames(w, m.Schema.Width, m.Schema.Column) }},
		{"doc_lengths.npy", array([]float64{float64(tokens)})},
		{"doc_topic_dists.npy", array(distribution(make([]float64, m.Size()), m.Summary.Shares), 1, m.Size())},
	}
	if j.Input != nil {
		lengths, counts := margins(j.Input.Counts())
		files[0].write, files[3].write = array(counts), array(lengths)
		files[4].write = func(w io.Writer) error { return j.writeDocTopics(ctx, w) }
	}
	return files
}

// expectedCounts returns how often the model expects each word among tokens.
func expectedCounts(m *models.Fitted, tokens int64) []float64 {
	counts, row := make([]float64, m.Schema.Width), make([]float64, m.Schema.Width)
	for k, share := range m.Summary.Shares {
		floats.AddScaled(counts, share*float64(tokens), distribution(row, m.Components.Row(k)))
	}
	return counts
}

// margins returns the sums of a matrix's rows and of its columns.
func margins(m *data.Sparse) (rows, columns []float64) {
	rows, columns = make([]float64, m.Rows()), make([]float64, m.Cols)
	for r := range rows {
		index, values := m.Row(r)
		for i, c := range index {
			rows[r] += float64(values[i])
			columns[c] += float64(values[i])
		}
	}
	return rows, columns
}

func writeTopicTerms(w io.Writer, components *data.Dense) error {
	err := npy.WriteHeader[float64](w, components.Rows, components.Cols)
	row := make([]float64, components.Cols)
	for k := 0; k < components.Rows && err == nil; k++ {
		err = npy.WriteValues(w, distribution(row, components.Row(k)))
	}
	return err
}

// writeDocTopics puts all of a document in its cluster where the model only assigns.
func (j Job) writeDocTopics(ctx context.Context, w io.Writer) error {
	size := j.Model.Common().Size()
	if err := npy.WriteHeader[float64](w, j.Input.Rows(), size); err != nil {
		return err
	}
	row, assigned := make([]float64, size), make([]float32, size)
	return models.PredictSlices(ctx, j.Backend, j.Model, j.Input, models.PredictOptions{}, func(_ *data.Set, p *models.Prediction) error {
		for r, best := range p.Best {
			weights := assigned
			if p.Weights != nil {
				weights = p.Weights.Row(r)
			} else if clear(assigned); best >= 0 {
				assigned[best] = 1
			}
			if err := npy.WriteValues(w, distribution(row, weights)); err != nil {
				return err
			}
		}
		return nil
	})
}
