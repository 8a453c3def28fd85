package catalog_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"math"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

// The model files in testdata, here and beside each model, are of format
// version 1, and are never rewritten. The two CSV files are generated.

var must = assert.NoError

func members(t *testing.T, path string) map[string][]byte {
	t.Helper()
	archive, err := zip.OpenReader(path)
	must(t, err)
	all := map[string][]byte{}
	for _, f := range archive.File {
		all[f.Name], err = fs.ReadFile(archive, f.Name)
		must(t, err)
	}
	must(t, archive.Close())
	return all
}

// holds reports whether decoded JSON has all that old has. Its objects may have gained fields.
func holds(now, old any) bool {
	fields, isObject := old.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(now, old)
	}
	has, _ := now.(map[string]any)
	for name, value := range fields {
		if !holds(has[name], value) {
			return false
		}
	}
	return true
}

func TestVersion1ModelsLoseNothingWhenSavedAgain(t *testing.T) {
	paths, err := filepath.Glob("../*/testdata/*.gpufit")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no files: %v", err)
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			m, err := catalog.Load(path)
			must(t, err)
			again := filepath.Join(t.TempDir(), "model")
			must(t, models.Save(again, m))
			saved := members(t, again)
			for name, contents := range members(t, path) {
				var now, old any
				if !bytes.Equal(saved[name], contents) && (json.Unmarshal(contents, &old) != nil || json.Unmarshal(saved[name], &now) != nil || !holds(now, old)) {
					t.Errorf("%s has changed", name)
				}
			}
		})
	}
}

func TestVersion1ModelsScoreTheirInputAsTheyDid(t *testing.T) {
	for _, c := range []struct {
		model, input, score string
		want                float64
	}{
		{"kmeans", "points", "inertia", 3.1596236},
		{"kmeans-text", "docs", "inertia", 3.4972131},
		{"gmm", "points", "log_likelihood", -4.9303077},
		{"dpmm", "points", "log_likelihood", -4.9077806},
		{"multinomial", "docs", "log_likelihood", -15.916685},
		{"nmf", "docs", "held_out_rmse", 0.17821948},
		{"plsi", "docs", "perplexity", 4.7189327},
		{"poisson", "docs", "log_likelihood", -9.6356430},
		{"nbmf", "docs", "log_likelihood", -9.6353540},
	} {
		t.Run(c.model, func(t *testing.T) {
			m, err := catalog.Load("testdata/v1-" + c.model + ".gpufit")
			must(t, err)
			set, err := read.Load(t.Context(), []string{"testdata/" + c.input + ".csv"}, read.Options{Like: &m.Common().Schema})
			must(t, err)
			scores, err := models.Evaluate(t.Context(), cpu.New(1), m, set)
			must(t, err)
			if !(math.Abs(models.ScoreOf(scores, c.score)/c.want-1) < 1e-5 && models.ScoreOf(scores, "matched_purity") == 1) {
				t.Errorf("the scores are %v, where the %s was %v", scores, c.score, c.want)
			}
		})
	}
}
