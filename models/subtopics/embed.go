package subtopics

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/space"
	"github.com/gpufit/gpufit/models/svd"
)

// fixedTerms come before a word's embedding in its features: 1, and the logarithm of its frequency.
const fixedTerms = 2

// embedding is what the regression knows of the words.
type embedding struct {
	// features is words × terms.
	features *data.Dense
	// source describes where they came from, and hash identifies that unless it is the corpus.
	source, hash string
}

// embed returns the features of a set's words.
func embed(ctx context.Context, backend kernels.Backend, set *data.Set, corpus *data.Corpus, cfg *Config) (e embedding, err error) {
	if err := cfg.checkRoom(corpus.Vocabulary, fixedTerms); err != nil { // before the embeddings take their time
		return e, err
	}
	counts := make([]float64, corpus.Vocabulary)
	for _, v := range corpus.Words {
		counts[v]++
	}
	given, source, err := cfg.given(ctx, set, counts)
	if err != nil {
		return e, err
	}
	var matrix kernels.Matrix
	side := kernels.ByRows
	if given != nil {
		matrix, e.hash = kernels.Matrix{Dense: given.Dense, Sparse: given.Sparse}, given.Hash()
	} else {
		cfg.Noticef("there are no word embeddings, so they are derived from the corpus; --vectors with pretrained ones helps short texts more")
		text := &data.Set{Corpus: corpus}
		settings, err := space.Settings{}.ResolveFor(text, cfg.Noticef)
		if err != nil {
			return e, err
		}
		_, placed, _, err := space.Learn(text, settings, kernels.HostThreads(backend))
		if err != nil {
			return e, err
		}
		defer placed.Release(text)
		matrix, side, source = kernels.Matrix{Dense: placed.Dense, Sparse: placed.Sparse}, kernels.ByColumns, "derived from the corpus"
	}
	leading, err := leadingVectors(cfg.Together(ctx), backend, matrix, side, cfg.Dimensions)
	if err != nil {
		return e, fmt.Errorf("the word embeddings: %w", err)
	}
	defer leading.Release()
	e.features, e.source = newFeatures(leading, counts), fmt.Sprintf("%s; %d dimensions used", source, leading.Cols)
	return e, nil
}

// given returns the caller's embeddings as a set's rows, or nil, and describes them.
func (c *Config) given(ctx context.Context, set *data.Set, counts []float64) (*data.Set, string, error) {
	switch {
	case c.FeatureFile != "":
		f, err := vectors.LoadFeatures(ctx, c.FeatureFile, set.Schema.Columns)
		if err != nil {
			return nil, "", err
		}
		return &data.Set{Sparse: f.Has}, fmt.Sprintf("%d binary features, on %d of %d words", len(f.Names), f.Covered(), len(counts)), nil
	case c.VectorFile != "":
		a, err := vectors.Load(ctx, c.VectorFile, set.Schema.Columns)
		if err != nil {
			return nil, "", err
		}
		c.Noticef("%s", a.Coverage(counts))
		return &data.Set{Dense: a.Values}, fmt.Sprintf("vectors of %d numbers, for %d of %d words", a.Values.Cols, a.Covered, len(counts)), nil
	case c.Vectors == nil:
		return nil, "", nil
	case c.Vectors.Rows != len(counts):
		return nil, "", fmt.Errorf("there are %d vectors for %d words", c.Vectors.Rows, len(counts))
	}
	return &data.Set{Dense: c.Vectors}, fmt.Sprintf("vectors of %d numbers", c.Vectors.Cols), c.Vectors.Validate()
}

// leadingVectors returns up to n singular vectors, with a row for each of the matrix's rows or columns.
func leadingVectors(ctx context.Context, backend kernels.Backend, m kernels.Matrix, side kernels.Side, n int) (_ *data.Dense, err error) {
	run, err := backend.OpenMatrix(m)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	top, err := svd.Top(ctx, backend, run, min(n, m.Len(side), m.Len(side.Other())), random.New(0, "embeddings"))
	if err != nil {
		return nil, err
	}
	if side == kernels.ByRows {
		top.Right.Release()
		return top.Left, nil
	}
	top.Left.Release()
	return top.Right, nil
}

// newFeatures gives each vector that is not zero a mean square of 1. A long one
// would get an outlandish prior, since that is exponential in it.
func newFeatures(vectors *data.Dense, counts []float64) *data.Dense {
	const negligible = 1e-12 // of a squared length, which is 1 at most
	logs := make([]float64, len(counts))
	for v, n := range counts {
		logs[v] = math.Log(max(n, 0.5))
	}
	features, usual := data.NewDense(len(counts), fixedTerms+vectors.Cols), stat.Mean(logs, nil)
	for v, log := range logs {
		row := features.Row(v)
		row[0], row[1] = 1, float32(log-usual)
		if square := kernels.SquaredNorm(vectors.Row(v)); square > negligible {
			scale := float32(math.Sqrt(float64(vectors.Cols) / square))
			for i, x := range vectors.Row(v) {
				row[fixedTerms+i] = x * scale
			}
		}
	}
	return features
}
