package device

import (
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gmm"
	"github.com/gpufit/gpufit/models/hierarchical"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/models/vae"
	"github.com/gpufit/gpufit/models/wasserstein"
)

func documents(docs, words, tokens int) *data.Set {
	return &data.Set{Corpus: &data.Corpus{Vocabulary: words, Offsets: make([]int64, docs+1), Words: make([]uint32, tokens)}}
}

func TestWorkFollowsTheInputAndTheSettings(t *testing.T) {
	notes, posts, points := documents(2000, 5000, 100_000), documents(20_000, 20_000, 2_000_000), &data.Set{Dense: data.NewDense(20_000, 64)}
	for name, c := range map[string]struct {
		config models.Config
		set    *data.Set
		small  bool
	}{
		"lda on notes":     {&lda.Config{}, notes, true},
		"with many topics": {&lda.Config{Topics: 1000}, notes, false},
		"lda on posts":     {&lda.Config{}, posts, false},
		"for a few sweeps": {&lda.Config{Options: train.Options{Iterations: 20}}, posts, true},
		"a dense decoder":  {&vae.ProdLDA{}, notes, false},
		"k-means":          {&kmeans.Config{}, points, true},
		"many restarts":    {&kmeans.Config{Restarts: 100}, points, false},
		"full covariances": {&gmm.Config{}, points, false},
		"merging":          {&hierarchical.Config{}, points, false},
		"bisecting":        {&hierarchical.Config{Method: hierarchical.Bisect}, points, true},
		"on a line":        {&wasserstein.Config{}, points, true},
		"on a grid":        {&wasserstein.Config{Grid: wasserstein.Grid{8, 8}}, points, false},
		"no rows":          {&lda.Config{}, &data.Set{}, true},
	} {
		iterations := c.config.Training().Iterations
		if work := Fitting(c.config, c.set); !(work > 0) || (work < SmallJob) != c.small || c.config.Training().Iterations != iterations {
			t.Errorf("%s: the work is %g, or the settings changed", name, work)
		}
	}
}
