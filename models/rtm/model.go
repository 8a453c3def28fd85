package rtm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nearest"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted relational topic model. Its fields must not change.
type Model struct {
	*topic.Model
	// IDs, Mixtures and Links are those of the training documents. The mixtures
	// are shaped by the links as well as the words.
	IDs      []string
	Mixtures *data.Dense
	Links    data.Edges
	// Weights holds a w for each topic, and then an intercept. Documents with the
	// mixtures θ and θ′ score intercept + Σ w·√(θ·θ′), the log-odds of a link
	// against a sampled non-link.
	Weights []float64

	// digests stand for the training documents' words.
	digests []int64

	once   sync.Once
	places map[identity]int
	linked neighbours
	// worded lists the documents that have words, and points holds their mixtures' roots.
	worded []int
	points *nearest.Rows
}

// identity tells a training document from a new one, which may reuse its id.
type identity struct {
	id     string
	digest int64
}

// digest depends on a document's words, and not on their order.
func digest(words []uint32) (sum int64) {
	key := random.New(0, "document digest")
	for _, w := range words {
		sum += int64(key.At(int64(w)))
	}
	return sum
}

// roots returns the square roots of mixtures, whose rows then have length 1.
func roots(mixtures *data.Dense) *data.Dense {
	out := data.NewDense(mixtures.Rows, mixtures.Cols)
	for i, share := range mixtures.Values {
		out.Values[i] = float32(math.Sqrt(float64(share)))
	}
	return out
}

// prepare builds what prediction looks things up in.
func (m *Model) prepare() {
	m.once.Do(func() {
		m.places = make(map[identity]int, len(m.IDs))
		for d, id := range m.IDs {
			m.places[identity{id, m.digests[d]}] = d
		}
		m.linked.set(len(m.IDs), m.Links)
		points := data.NewDense(0, m.Size())
		for d, digest := range m.digests {
			if digest != 0 {
				m.worded, points.Values, points.Rows = append(m.worded, d), append(points.Values, m.Mixtures.Row(d)...), points.Rows+1
			}
		}
		m.points = nearest.New(kernels.Points{Dense: roots(points)})
	})
}

// Release frees what predicting has left on the backends.
func (m *Model) Release() error {
	m.prepare()
	return errors.Join(m.Model.Release(), m.points.Release())
}

// find returns the training document that a row is, or -1.
func (m *Model) find(id string, words []uint32) int {
	if d, ok := m.places[identity{id, digest(words)}]; ok {
		return d
	}
	return -1
}

// Documents returns the ids of the training documents.
func (m *Model) Documents() []string { return m.IDs }

// LinkScore returns the score of two documents with the given mixtures.
func (m *Model) LinkScore(a, b []float32) float64 {
	score := m.Weights[len(a)]
	for k, share := range a {
		score += m.Weights[k] * math.Sqrt(float64(share)*float64(b[k]))
	}
	return score
}

// Predict gives each document's mixture, from its words, and opts.Top suggested
// links as models.Linker says. A training document is known by its id and its
// words together, and is offered neither itself nor the links that it has.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.Top < 0 || opts.Top > models.MaxSuggestions {
		return nil, fmt.Errorf("the number of links to suggest must be from 0 to %d, not %d", models.MaxSuggestions, opts.Top)
	}
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	p, err := m.Topics.Predict(ctx, backend, corpus, opts)
	if err != nil || opts.Top == 0 {
		return p, err
	}
	m.prepare()
	var columns []models.Column
	for rank := range opts.Top {
		number, rows := strconv.Itoa(rank+1), set.Rows()
		columns = append(columns,
			models.Column{Name: "link_" + number, Values: slices.Repeat([]float64{-1}, rows), Texts: make([]string, rows)},
			models.Column{Name: "score_" + number, Values: slices.Repeat([]float64{math.NaN()}, rows)})
	}
	var askers []asker
	for r := range set.Rows() {
		if len(corpus.Doc(r)) == 0 {
			continue // nothing is known of it
		}
		a := asker{row: r, self: m.find(set.ID(r), corpus.Doc(r)), mixture: p.Weights.Row(r)}
		if a.self >= 0 {
			a.mixture = m.Mixtures.Row(a.self)
		}
		askers = append(askers, a)
	}
	err = m.suggest(ctx, backend, askers, opts.Top, func(a asker, best []int) {
		for rank, d := range best {
			link, score := columns[2*rank], columns[2*rank+1]
			link.Values[a.row], link.Texts[a.row], score.Values[a.row] = float64(d), m.IDs[d], float64(float32(m.LinkScore(a.mixture, m.Mixtures.Row(d))))
		}
	})
	if err != nil {
		return nil, err
	}
	p.Columns = append(columns, p.Columns...)
	return p, nil
}

// Tables lists each topic's weight, and the training documents' mixtures.
func (m *Model) Tables() []models.Table {
	weights := models.Table{
		Name: "link_weights", Title: "How much sharing each topic adds to the log-odds of a link",
		Header: []string{"topic", "weight"}, Values: data.NewDense(m.Size(), 1),
	}
	mixtures := models.Table{
		Name: "linked_mixtures", Title: "The training documents' mixtures, given their words and links",
		Header: []string{"id"}, Names: m.IDs, Values: m.Mixtures, Private: true,
	}
	for k := range m.Size() {
		weights.Names, weights.Values.Values[k] = append(weights.Names, strconv.Itoa(k)), float32(m.Weights[k])
		mixtures.Header = append(mixtures.Header, "topic_"+strconv.Itoa(k))
	}
	return []models.Table{weights, mixtures}
}

const (
	idsMember      = "document_ids"
	digestsMember  = "document_digests"
	mixturesMember = "document_mixtures"
	linksMember    = "links"
	weightsMember  = "link_weights"
)

// Encode stores the topics, the training documents and the weights.
func (m *Model) Encode(f *modelfile.File) {
	m.Model.Encode(f)
	ends := make([]int32, 0, 2*len(m.Links))
	for _, link := range m.Links {
		a, b := link.Ends()
		ends = append(ends, int32(a), int32(b))
	}
	f.PutJSON(idsMember, m.IDs)
	modelfile.Put(f, digestsMember, m.digests)
	modelfile.Put(f, mixturesMember, m.Mixtures.Values, len(m.IDs), m.Size())
	modelfile.Put(f, linksMember, ends, len(m.Links), 2)
	modelfile.Put(f, weightsMember, m.Weights)
}

// Load opens a model file.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := new(Model)
	if m.Model, err = topic.DecodeModel(fitted, f); err != nil {
		return nil, err
	}
	if err := f.GetJSON(idsMember, &m.IDs); err != nil {
		return nil, err
	}
	var errs [4]error
	var ends []int32
	m.digests, errs[0] = modelfile.Get[int64](f, digestsMember, len(m.IDs))
	m.Mixtures, errs[1] = modelfile.GetDense(f, mixturesMember, len(m.IDs), m.Size())
	m.Weights, errs[2] = modelfile.Get[float64](f, weightsMember, m.Size()+1)
	ends, errs[3] = modelfile.Get[int32](f, linksMember, -1, 2)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(ends, 2) {
		m.Links = append(m.Links, data.NewEdge(int(uint32(pair[0])), int(uint32(pair[1]))))
	}
	if len(m.IDs) == 0 || slices.ContainsFunc(m.Mixtures.Values, func(v float32) bool { return !(v >= 0 && v <= 1.001) }) ||
		slices.ContainsFunc(m.Weights, func(w float64) bool { return !(math.Abs(w) < 1e12) }) {
		return nil, errors.New("its documents' mixtures or its links' weights are out of range")
	}
	if err := m.Links.Validate(len(m.IDs)); err != nil {
		return nil, err
	}
	return m, nil
}
