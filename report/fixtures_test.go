package report

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

var must = assert.NoError

// documents has labels, times and texts.
func documents(t *testing.T) *data.Set {
	set, err := synth.Corpus(synth.Text{Docs: 300, Tokens: 15_000, Words: 400, Topics: 6})
	must(t, err)
	for d := range set.Rows() {
		set.Times = append(set.Times, fmt.Sprintf("2020-%02d", 1+d%12))
		set.Texts = append(set.Texts, fmt.Sprintf("private text %d", d))
	}
	return set
}

func fitTopics(t *testing.T, set *data.Set, topics int) *lda.Model {
	m, err := lda.Fit(context.Background(), cpu.New(0), set, lda.Config{Topics: topics, Options: train.Options{Iterations: 400}})
	must(t, err)
	return m
}

func fitKMeans(t *testing.T, set *data.Set, clusters int) models.Model {
	return fitSpec(t, kmeans.Spec, set, clusters)
}

func fitClusters(t *testing.T, rows, columns, clusters int) (*data.Set, models.Model) {
	set, err := synth.Blobs(synth.Points{Rows: rows, Cols: columns, Clusters: min(clusters, 8)})
	must(t, err)
	return set, fitKMeans(t, set, clusters)
}

// mostUnusual returns the column in which a centre is most standard deviations
// from the mean.
func mostUnusual(set *data.Set, centre []float32) int {
	scores, column := make([]float64, len(centre)), make([]float64, set.Rows())
	for c := range scores {
		for r := range column {
			column[r] = float64(set.Dense.Row(r)[c])
		}
		mean, spread := stat.PopMeanStdDev(column, nil)
		scores[c] = math.Abs(float64(centre[c])-mean) / spread
	}
	return eval.Top(scores, 1)[0]
}

// bare is a model that has only the common part.
type bare struct {
	models.Model
	*models.Fitted
}

func (b bare) Common() *models.Fitted { return b.Fitted }

// families is the number of kinds of planted topic.
const families = 5

// planted makes topics whose 40 words come from the part of the vocabulary that
// belongs to their family, which is their number modulo families.
func planted(topics, words int) bare {
	rng := rand.New(rand.NewPCG(3, 4))
	m := &models.Fitted{
		Manifest:   models.Manifest{Model: "planted", Schema: data.Schema{Width: words}},
		Components: data.NewDense(topics, words),
		Summary:    models.Summary{Component: "topic", Words: true, Typical: make([][]models.Example, topics)},
	}
	for k := range topics {
		for range 40 {
			m.Components.Row(k)[k%families*(words/families)+rng.IntN(words/families)] += float32(rng.ExpFloat64())
		}
		m.Summary.Shares = append(m.Summary.Shares, 2*float64(k+1)/float64(topics*(topics+1)))
	}
	return bare{Fitted: m}
}

// markup would set window.ran, or add an element, if it were not kept as text.
var markup = []string{
	`</title></script><script>window.ran=1</script>`,
	`<img src=missing.png onerror="window.ran=1">`,
	`<!--<script>`,
	`"><svg onload=window.ran=1><a href="javascript:window.ran=1">`,
	"</style><marquee>\u2028\u202e\x00\xff",
	"{{.Script}}${window.ran=1}`",
}

// hostileSet has markup in every name and text.
func hostileSet(clean *data.Set) *data.Set {
	set := *clean
	texts := func(n, distinct int) (out []string) {
		for i := range n {
			out = append(out, fmt.Sprint(markup[i%len(markup)], i%distinct))
		}
		return out
	}
	rows := set.Rows()
	set.Schema.Columns, set.IDs, set.Labels, set.Texts = texts(set.Cols(), set.Cols()), texts(rows, rows), texts(rows, 2), texts(rows, rows)
	set.Times, set.Schema.LabelColumn = texts(rows, 3), markup[1]
	return &set
}

// tabulated adds a table to a model.
type tabulated struct{ models.Model }

func (tabulated) Tables() []models.Table {
	return []models.Table{{Title: markup[0], Header: markup[:3], Names: markup[3:], Values: data.NewDense(3, 2)}}
}

// hostile puts markup in the model's own text too.
func hostile(model models.Model) models.Model {
	s := &model.Common().Summary
	s.Facts, s.Curve.Name = []models.Fact{{Name: markup[1], Text: markup[0]}}, markup[3]
	return tabulated{model}
}
