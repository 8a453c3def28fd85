package dtm

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted dynamic topic model, and a models.Drifter. Its Components and
// Topics pool all the periods, which Summary.ByTime lists.
type Model struct {
	*topic.Model
	// Alpha has the document prior of each period, and last that of the undated.
	Alpha *data.Dense

	course
	// counts are summed over Topics.Samples sweeps, in the rows of layout.
	layout    *layout
	counts    *kernels.TopicCounts
	histories []history

	// The first prediction builds the topics of every pair of a period and a word.
	once  sync.Once
	full  *layout
	timed *topic.Topics
}

// course is the JSON member of a model file.
type course struct {
	Calendar calendar `json:"periods"`
	Words    drift    `json:"drift"`
}

// Course returns topic k's word probabilities, as periods × words.
func (m *Model) Course(k int) *data.Dense {
	out, f := data.NewDense(m.Calendar.Count, m.layout.words), m.Words.over(&m.histories[k])
	f.means(out.Values)
	return out
}

func (m *Model) build() {
	full, counts := m.layout.complete(m.counts)
	shape := full.shape(m.Words, float64(m.Topics.Priors.Word), m.histories, data.NewDense(full.size(), m.Size()))
	m.full, m.timed = full, &topic.Topics{
		InferenceSpec: kernels.InferenceSpec{Counts: counts, Samples: m.Topics.Samples, Priors: kernels.Priors{Doc: m.Topics.Priors.Doc, Word: 1, Shape: shape}},
		Start:         make([]uint16, full.size()),
	}
	for w, k := range m.Topics.UsualTopics() {
		for _, row := range full.of(w) {
			m.timed.Start[row] = k
		}
	}
}

// apply calls use on a set's corpus in the rows of its periods, with the topics under their priors.
func (m *Model) apply(set *data.Set, use func(plain, timed *data.Corpus, groupOf []int32, topics topic.Applied) error) error {
	plain, err := m.Tokens(set)
	if err != nil {
		return err
	}
	groupOf, err := m.Calendar.place(set.Times, plain.Docs())
	if err != nil {
		return err
	}
	m.once.Do(m.build)
	timed, err := m.full.translate(plain, groupOf)
	if err != nil {
		return err
	}
	defer memory.Release(timed.Words)
	return use(plain, timed, groupOf, m.timed.Under(func(first int, out *data.Dense) {
		for d := range out.Rows {
			copy(out.Row(d), m.Alpha.Row(int(groupOf[first+d])))
		}
	}))
}

// Predict infers each document's mixture under the topics and shares of its
// period, which the column "period" gives. A date outside the fitted range takes
// the nearest period. An undated document has the period -1, and pooled topics.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (p *models.Prediction, err error) {
	err = m.apply(set, func(_, timed *data.Corpus, groupOf []int32, topics topic.Applied) error {
		if p, err = topics.Predict(ctx, backend, timed, opts); err != nil {
			return err
		}
		column := models.Column{Name: models.PeriodColumn, Values: slices.Repeat([]float64{-1}, len(groupOf)), Texts: make([]string, len(groupOf))}
		for d, g := range groupOf {
			if int(g) < m.Calendar.Count {
				column.Values[d], column.Texts[d] = float64(g), m.Summary.ByTime[g].Name
			}
		}
		p.Columns = append(p.Columns, column)
		return nil
	})
	return p, err
}

// Score returns the perplexity given the dates, and the pooled topics' NPMI on set and diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) (scores []models.Score, err error) {
	err = m.apply(set, func(plain, _ *data.Corpus, groupOf []int32, topics topic.Applied) error {
		perplexity, err := topics.PerplexityAs(ctx, backend, plain, 0, func(doc int, word uint32) uint32 {
			return uint32(m.full.of(int(word))[groupOf[doc]])
		})
		if err == nil {
			scores = topic.Scores(perplexity, m.Components, plain)
		}
		return err
	})
	return scores, err
}

// Release frees the copies of the topics that inference keeps on backends.
func (m *Model) Release() error {
	if m.timed == nil {
		return m.Model.Release()
	}
	return errors.Join(m.Model.Release(), m.timed.Release())
}

const (
	alphaMember  = "period_alpha"
	pairsMember  = "period_pairs"
	countsPrefix = "period_count"
)

// Encode stores the pooled topics, and the periods' counts and priors.
func (m *Model) Encode(f *modelfile.File) {
	m.Model.Encode(f)
	f.PutJSON(name, m.course)
	modelfile.PutDense(f, alphaMember, m.Alpha)
	pairs := slices.Repeat([]int32{-1}, m.layout.size())
	for w := range m.layout.words {
		for g, row := range m.layout.of(w) {
			if row >= 0 {
				pairs[row] = int32(g*m.layout.words + w)
			}
		}
	}
	modelfile.Put(f, pairsMember, pairs)
	topic.EncodeCounts(f, countsPrefix, m.counts)
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

var errPeriods = errors.New("its periods do not match its topics")

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	base, err := topic.DecodeModel(fitted, f)
	m := &Model{Model: base}
	if err := errors.Join(err, f.GetJSON(name, &m.course)); err != nil {
		return nil, err
	}
	groups, words, topics := m.Calendar.Count+1, fitted.Schema.Width, fitted.Size()
	if !m.Calendar.valid() || !m.Words.valid() || len(fitted.Summary.ByTime) != groups-1 {
		return nil, errPeriods
	}
	if err := checkRoom(groups-1, words, topics); err != nil {
		return nil, err
	}
	alpha, alphaErr := modelfile.Get[float32](f, alphaMember, groups, topics)
	pairs, err := modelfile.Get[int32](f, pairsMember, -1)
	if err := errors.Join(alphaErr, err); err != nil {
		return nil, err
	}
	m.Alpha = &data.Dense{Rows: groups, Cols: topics, Values: alpha}
	listed := make([]bool, groups*words)
	for _, pair := range pairs {
		if pair >= 0 && int(pair) < len(listed) {
			listed[pair] = true
		}
	}
	m.layout = newLayout(words, listed)
	if m.counts, err = topic.DecodeCounts(f, countsPrefix, topics, m.layout.size()); err != nil {
		return nil, err
	}
	if err := errors.Join(m.counts.Validate(), kernels.ValidatePrior("alpha", slices.Min(alpha)), kernels.ValidatePrior("alpha", slices.Max(alpha))); err != nil {
		return nil, err
	}
	for _, end := range m.layout.groups[1:] {
		if m.counts.Offsets[end] != m.counts.Offsets[end-1] {
			return nil, errPeriods
		}
	}
	m.histories = m.layout.histories(m.counts, m.Topics.Samples)
	return m, nil
}
