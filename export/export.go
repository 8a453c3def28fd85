// Package export writes a fitted model as files that other tools read: CSV
// tables, NumPy arrays, MALLET's files and pyLDAvis's arrays. In all of them
// components are numbered from 0, in the model's order.
package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/predict"
)

// Format is a set of files. docs/export.md describes each.
type Format string

// The formats.
const (
	// CSV and NPY suit every model.
	CSV Format = "csv"
	NPY Format = "npy"
	// MALLET suits a topic model that samples each token's topic.
	MALLET Format = "mallet"
	// PyLDAvis suits a model whose components are distributions over words.
	PyLDAvis Format = "pyldavis"
	// GraphML suits a model whose components are linked.
	GraphML Format = "graphml"
	// Newick suits a model with a tree, and SciPy one whose tree is of merges.
	Newick Format = "newick"
	SciPy  Format = "scipy"
	// Vectors suits a model with a vector for each word.
	Vectors Format = "vectors"
)

// Formats lists the formats.
func Formats() []Format { return []Format{CSV, NPY, MALLET, PyLDAvis, GraphML, Newick, SciPy, Vectors} }

// Check says whether the format suits a model.
func (f Format) Check(model models.Model) error {
	m := model.Common()
	gibbs, sampled := model.(topic.Sampled)
	_, branches := model.(models.Brancher)
	_, merges := model.(models.Merger)
	switch {
	case !slices.Contains(Formats(), f):
		return fmt.Errorf("there is no format %q; the formats are %v", f, Formats())
	case f == MALLET && !sampled:
		return fmt.Errorf("the format %s needs a topic model that samples tokens under Dirichlet priors, such as lda, and this is %s: use csv or npy", f, m.Model)
	case f == MALLET && gibbs.GibbsTopics().Burst != nil:
		return fmt.Errorf("the format %s counts every token in its topic, and a bursty model leaves out repeats, so MALLET would get other topics: use csv or npy", f)
	case f == MALLET && gibbs.GibbsTopics().Priors.Shape != nil:
		return fmt.Errorf("the format %s has one prior for all words, and this %s has one for each, so MALLET would get other topics: use csv or npy", f, m.Model)
	case f == PyLDAvis && (!m.Summary.Words || m.Summary.Signed() || slices.Min(m.Components.Values) < 0):
		return fmt.Errorf("the format %s needs components that are distributions over words, and those of this %s are not: use csv or npy", f, m.Model)
	case f == GraphML && models.GraphOf(model) == nil:
		return fmt.Errorf("the format %s needs a model with a graph of its components, and this %s has none: use csv or npy", f, m.Model)
	case f == Newick && !branches:
		return fmt.Errorf("the format %s needs a model with a tree, such as hierarchical, and this %s has none: use csv or npy", f, m.Model)
	case f == SciPy && !merges:
		return fmt.Errorf("the format %s needs a tree of merges, as hierarchical makes, and this %s has none: use csv or npy", f, m.Model)
	case f == Vectors && models.EmbeddingOf(model) == nil:
		return fmt.Errorf("the format %s needs a model of word vectors, such as glove, and this is %s: use csv or npy", f, m.Model)
	case f == PyLDAvis && m.Size() < 2:
		return fmt.Errorf("the format %s needs two components or more, since pyLDAvis cannot draw one", f)
	}
	return nil
}

// Job is a model to export.
type Job struct {
	Model  models.Model
	Format Format
	// Input, unless nil, adds the files that have a line for each row. It has
	// the model's columns, and Backend applies the model to it.
	Input   *data.Set
	Backend kernels.Backend
}

// file is one output. Its write is nil where this job does not make it.
type file struct {
	name  string
	write func(w io.Writer) error
}

// when returns a file that is made only on a condition.
func when(made bool, name string, write func(io.Writer) error) file {
	if !made {
		return file{name: name}
	}
	return file{name, write}
}

// files lists the format's files. The first is small, always made, and tells
// one model from another.
func (j Job) files(ctx context.Context) []file {
	switch j.Format {
	case CSV:
		return j.csvFiles(ctx)
	case NPY:
		return j.npyFiles(ctx)
	case MALLET:
		return j.malletFiles(ctx)
	case PyLDAvis:
		return j.pyldavisFiles(ctx)
	case GraphML:
		return []file{{"graph.graphml", j.writeGraphML}}
	case Newick:
		return []file{{"tree.nwk", j.writeNewick}}
	case SciPy:
		return j.linkageFiles()
	case Vectors:
		return []file{{"vectors.txt", j.writeVectors}}
	}
	return nil
}

// Paths lists every file that the format can put in dir, with or without an input.
func (j Job) Paths(dir string) []string {
	var paths []string
	for _, f := range j.files(context.Background()) {
		paths = append(paths, filepath.Join(dir, f.name))
	}
	return paths
}

// Save writes the files in dir, which it creates if need be, and returns their
// paths. Each file is replaced whole or not at all.
func (j Job) Save(ctx context.Context, dir string) ([]string, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	files := j.files(ctx)
	if err := checkLeftovers(dir, files); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f file) bool { return f.write == nil })
	paths := make([]string, len(files))
	// Backwards, since the last files take longest and are the likeliest to fail.
	for i, f := range slices.Backward(files) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		paths[i] = filepath.Join(dir, f.name)
		if err := atomicfile.Write(paths[i], f.write); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (j Job) check() error {
	if err := j.Format.Check(j.Model); err != nil || j.Input == nil {
		return err
	}
	if j.Backend == nil {
		return errors.New("an export of an input needs a backend")
	}
	return j.Model.Common().CheckInput(j.Input)
}

// checkLeftovers refuses a folder in which a file of another model's export
// would stay, and pass for this model's.
func checkLeftovers(dir string, files []file) error {
	earlier, err := os.ReadFile(filepath.Join(dir, files[0].name))
	if err != nil {
		return nil // no export is there
	}
	var ours bytes.Buffer
	if err := files[0].write(&ours); err != nil || bytes.Equal(earlier, ours.Bytes()) {
		return err
	}
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		if _, err := os.Stat(path); err == nil && f.write == nil {
			return fmt.Errorf("%s is from another model's export, and this export would not replace it: remove it or choose another folder", path)
		}
	}
	return nil
}

// predictions is the file that predict writes for the input.
func (j Job) predictions(ctx context.Context, format predict.Format) file {
	return when(j.Input != nil, "rows."+string(format), func(w io.Writer) error {
		return predict.Job{Backend: j.Backend, Model: j.Model, Set: j.Input}.Write(ctx, w, format)
	})
}

// alpha returns each topic's document prior, or nil for a model with none.
func (j Job) alpha() []float32 {
	if sampled, ok := j.Model.(topic.Sampled); ok {
		return sampled.GibbsTopics().Priors.Doc
	}
	return nil
}
