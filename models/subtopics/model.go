package subtopics

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// parameters are what is learned beside the topics.
type parameters struct {
	network    *network
	regression *regression
}

func (p parameters) arrays() [][]float32 { return append(p.network.arrays(), p.regression.arrays()...) }

// Model is a fitted WEDTM. Its components are the topics of the first layer, and its
// Topics' α is the mean of a document's prior.
type Model struct {
	*topic.Model
	parameters
}

// Layers returns the number of layers, the first included.
func (m *Model) Layers() int { return len(m.network.links) + 1 }

// Links returns, for a layer from 2 to Layers, its topics × those of the layer below. Each row sums to 1.
func (m *Model) Links(layer int) *data.Dense { return m.network.links[layer-2].Transposed() }

// nameOf is what a topic of any layer is called in every output.
func nameOf(layer, index int) string {
	if layer == 1 {
		return fmt.Sprint("topic_", index)
	}
	return fmt.Sprintf("layer%d_%d", layer, index)
}

func namesOf(layer, size int) []string {
	names := make([]string, size)
	for i := range names {
		names[i] = nameOf(layer, i)
	}
	return names
}

// Tables gives each upper layer's Links.
func (m *Model) Tables() (tables []models.Table) {
	for layer := 2; layer <= m.Layers(); layer++ {
		links := m.Links(layer)
		tables = append(tables, models.Table{
			Name: linksMember(layer), Title: fmt.Sprintf("What the topics of layer %d are made of", layer),
			Header: append([]string{"parent"}, namesOf(layer-1, links.Cols)...), Names: namesOf(layer, links.Rows), Values: links,
		})
	}
	return tables
}

const (
	ratesMember     = "layer_rates"
	topMember       = "top_shapes"
	featuresMember  = "word_features"
	weightsMember   = "subtopic_weights"
	shapesMember    = "subtopic_shapes"
	exposuresMember = "exposures"
)

func linksMember(layer int) string { return fmt.Sprint("layer", layer) }

// Encode stores the topics, the layers and the sub-topics.
func (m *Model) Encode(f *modelfile.File) {
	m.Model.Encode(f)
	for _, t := range m.Tables() {
		modelfile.PutDense(f, t.Name, t.Values)
	}
	g := m.regression
	modelfile.Put(f, ratesMember, m.network.rates)
	modelfile.Put(f, topMember, m.network.top)
	modelfile.PutDense(f, featuresMember, g.features)
	modelfile.PutDense(f, weightsMember, g.weights)
	modelfile.Put(f, shapesMember, g.shapes, m.Size(), g.per)
	modelfile.Put(f, exposuresMember, g.exposures)
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// reader reads members of numbers in a range. After the first error it returns empty ones.
type reader struct {
	file *modelfile.File
	err  error
}

func (r *reader) values(member string, least, most float32, shape ...int) (values []float32) {
	if r.err != nil {
		return nil
	}
	values, r.err = modelfile.Get[float32](r.file, member, shape...)
	if r.err == nil && (len(values) == 0 || slices.ContainsFunc(values, func(v float32) bool { return !(v >= least && v <= most) })) {
		r.err = fmt.Errorf("its member %s is empty, or has a value out of range", member)
	}
	return values
}

// matrix takes -1 for any number of rows or of columns.
func (r *reader) matrix(member string, least, most float32, rows, cols int) *data.Dense {
	values := r.values(member, least, most, rows, cols)
	if r.err != nil {
		return &data.Dense{}
	}
	shape := r.file.Shape(member)
	return &data.Dense{Rows: shape[0], Cols: shape[1], Values: values}
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	const tiny, huge = leastWeight / 2, 1e15
	base, err := topic.DecodeModel(fitted, f)
	r, size := reader{f, err}, fitted.Size()
	n := &network{rates: r.values(ratesMember, tiny, huge, -1)}
	for t := range n.rates {
		links := r.matrix(linksMember(t+2), tiny, 2, -1, size)
		n.links, size = append(n.links, links.Transposed()), links.Rows
		if r.err == nil && max(links.Rows, links.Cols) > kernels.MaxRank {
			return nil, errors.New("it has a layer of too many topics")
		}
	}
	n.top = r.values(topMember, tiny, huge, size)
	shapes := r.matrix(shapesMember, tiny, huge, fitted.Size(), -1)
	g := &regression{per: shapes.Cols, shapes: shapes.Values, features: r.matrix(featuresMember, -huge, huge, fitted.Schema.Width, -1)}
	g.weights = r.matrix(weightsMember, -huge, huge, len(g.shapes), g.features.Cols)
	g.exposures = r.values(exposuresMember, tiny, huge, fitted.Size())
	return models.Erase(&Model{base, parameters{n, g}}, r.err)
}
