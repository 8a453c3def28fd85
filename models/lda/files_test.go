package lda_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// The files in testdata are of format version 1, and are never rewritten. Both
// come from fixtureConfig on fixtureSet: the model after all 80 sweeps, and the
// checkpoint after 70, when the priors have moved and five samples are summed.
var fixtureConfig = lda.Config{Topics: 3, Options: train.Options{Iterations: 80, Seed: 5}}

// fixtureSet has three themes of four words. Document d is on theme d%3, but for its last word.
func fixtureSet() *data.Set {
	words := strings.Fields("oak elm ash fir cod eel ray gar tin zinc iron lead")
	corpus := data.NewCorpus(len(words))
	for d := range uint32(30) {
		var doc []uint32
		for i := range 9 + d%4 {
			doc = append(doc, d%3*4+(i*i+i/2+d)%4)
		}
		corpus.Append(append(doc, d*5%12))
	}
	return &data.Set{Corpus: corpus, Schema: data.Schema{Columns: words, Width: len(words)}}
}

func checkFixtureThemes(t *testing.T, m *lda.Model) {
	t.Helper()
	set := fixtureSet()
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	if err != nil {
		t.Fatal(err)
	}
	themes := p.Best[:3]
	if !slices.Equal(slices.Sorted(slices.Values(themes)), []int32{0, 1, 2}) || !slices.Equal(p.Best, slices.Repeat(themes, 10)) {
		t.Errorf("the documents' leading topics are %v", p.Best)
	}
	var summed int64
	for _, n := range m.Topics.Counts.Totals() {
		summed += n
	}
	if tokens := int64(len(set.Corpus.Words)); m.Topics.Samples != 10 || summed != 10*tokens || m.Summary.Tokens != tokens {
		t.Errorf("%d samples of %d tokens sum to %d", m.Topics.Samples, m.Summary.Tokens, summed)
	}
}

func openFixture(t *testing.T) *lda.Model {
	t.Helper()
	m, err := lda.Load("testdata/v1.gpufit")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAVersion1ModelOpensWhole(t *testing.T) {
	m, set := openFixture(t), fixtureSet()
	checkFixtureThemes(t, m)
	if m.Format != 1 || m.Seed != 5 || m.InputHash != set.Hash() || !slices.Equal(m.Schema.Columns, set.Schema.Columns) {
		t.Errorf("the manifest is %+v", m.Manifest)
	}
	if p := m.Topics.Priors; !slices.Equal(p.Doc, []float32{0.0037480772, 0.0037483512, 0.0037483273}) || p.Word != 0.20968416 {
		t.Errorf("the priors are %v", p)
	}
	if !slices.Equal(m.Components.Values, m.Topics.Probabilities().Values) {
		t.Error("the components are not those of the counts")
	}
	s := m.Summary
	if s.Rows != 30 || len(s.Shares) != 3 || len(s.Coherence) != 3 || len(s.Typical[2]) != 10 || len(s.Facts) != 2 || len(s.Curve.Points) != 8 {
		t.Errorf("the summary is %+v", s)
	}
}

// A later sampler may draw the last ten sweeps differently, so only what the checkpoint holds must be equal.
func TestAVersion1CheckpointResumes(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	cfg, sweeps := fixtureConfig, 0
	cfg.Checkpoint = train.Checkpoint{Path: filepath.Join(folder, "v1.checkpoint"), Resume: true}
	cfg.Progress = func(train.Progress) { sweeps++ }
	m, unbroken := fit(t, fixtureSet(), cfg), openFixture(t)
	checkFixtureThemes(t, m)
	if sweeps != 10 || !reflect.DeepEqual(m.Summary.Curve.Points[:7], unbroken.Summary.Curve.Points[:7]) {
		t.Errorf("after %d more sweeps the curve is %v", sweeps, m.Summary.Curve)
	}
	for i, p := range m.Components.Values {
		if want := unbroken.Components.Values[i]; !(p > want-0.03 && p < want+0.03) {
			t.Errorf("probability %d is %v, and %v in the unbroken fit", i, p, want)
		}
	}
}
