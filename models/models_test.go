package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

func TestSettings(t *testing.T) {
	type config struct {
		train.Options
		Small int8    `flag:"small"`
		Rate  float32 `flag:"rate"`
		Rows  []int   `flag:"rows"`
		On    bool    `flag:"on"`
		Name  string  `flag:"name"`
	}
	var got config
	for _, pair := range []string{"iters=010", "seed=0", "small=-3", "rate=1e-3", "rows=1, 0", "rows=5", "on=true", "name=x"} {
		if name, text, _ := strings.Cut(pair, "="); models.Set(&got, name, text) != nil {
			t.Errorf("%s was refused", pair)
		}
	}
	if want := (config{train.Options{Iterations: 10}, -3, 1e-3, []int{1, 0, 5}, true, "x"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, pair := range []string{"iters=0", "iters=1.5", "seed=-1", "small=300", "rate=0", "rate=-0", "rate=1e-60", "rate=1e60", "rate=nan", "rows=1,", "on=maybe", "name=", "other=1"} {
		if name, text, _ := strings.Cut(pair, "="); models.Set(new(config), name, text) == nil {
			t.Errorf("%s was accepted", pair)
		}
	}
}

func TestTopWords(t *testing.T) {
	m := &models.Fitted{
		Manifest:   models.Manifest{Schema: data.Schema{Columns: []string{"said", "cat", "dog"}}},
		Components: &data.Dense{Rows: 2, Cols: 3, Values: []float32{0.55, 0.45, 0, 0.9, 0, 0.1}},
		Summary:    models.Summary{Shares: []float64{0.5, 0.5}},
	}
	// At λ = 0.4, said scores 0.55/0.725^0.6 = 0.67 and cat 0.45/0.225^0.6 = 1.10.
	for relevance, want := range map[float64][]string{models.Probable: {"said", "cat"}, models.Distinctive: {"cat", "said"}} {
		var got []string
		for _, w := range m.TopWords(5, relevance)[0] {
			got = append(got, w.Word)
		}
		if !slices.Equal(got, want) {
			t.Errorf("at %g got %v, want %v", relevance, got, want)
		}
	}
}

func TestSummarizerGroupsAndRanks(t *testing.T) {
	set := &data.Set{Dense: data.NewDense(3, 1), IDs: []string{"a", "b", "c"}, Labels: []string{"x", "", "x"}, Times: []string{"1999-12-31", "2000", "1999-01"}}
	s := models.NewSummarizer(set, 2)
	for _, p := range []models.Part{{Row: 0, Amount: 1, Rank: 1}, {Row: 1, Amount: 4, Rank: 2}, {Row: 2, Component: 1, Amount: 3}} {
		s.Add(p)
	}
	want := models.Summary{
		Rows: 3, Shares: []float64{0.625, 0.375}, Typical: [][]models.Example{{{Row: 1, ID: "b"}, {ID: "a"}}, {{Row: 2, ID: "c"}}},
		ByLabel: []models.Group{{Name: "x", Rows: 2, Shares: []float32{0.25, 0.75}}},
		ByTime:  []models.Group{{Name: "1999", Rows: 2, Shares: []float32{0.25, 0.75}}, {Name: "2000", Rows: 1, Shares: []float32{1, 0}}},
	}
	if got := s.Summary(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func tinyFit(t *testing.T) (*lda.Model, *data.Set) {
	set := &data.Set{Corpus: data.NewCorpus(2, []uint32{0}, []uint32{0, 1, 1}), Texts: []string{"short", strings.Repeat("long ", 1000)}}
	model, err := lda.Fit(t.Context(), cpu.New(1), set, lda.Config{Topics: 1, Options: train.Options{Iterations: 2}})
	if err != nil {
		t.Fatal(err)
	}
	return model, set
}

func TestWithTextsCopiesAndChecksTheInput(t *testing.T) {
	model, set := tinyFit(t)
	with, err := model.WithTexts(set)
	if err != nil {
		t.Fatal(err)
	}
	if typical := with.Summary.Typical[0]; len(typical[0].Text) > 1003 || typical[1].Text != "short" || model.Summary.Typical[0][1].Text != "" {
		t.Errorf("the copy has %.40v, and the model %.40v", typical, model.Summary.Typical[0])
	}
	if _, err := model.WithTexts(set.Pick([]int{1, 0})); !errors.Is(err, models.ErrOtherInput) {
		t.Errorf("reordered rows gave %v", err)
	}
}

func TestAFailedSaveIsRescued(t *testing.T) {
	model, _ := tinyFit(t)
	t.Chdir(t.TempDir())
	var rescued *models.Rescued
	if err := models.SaveOrRescue(filepath.Join("gone", "model"), model); !errors.As(err, &rescued) || !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
	if loaded, err := lda.Load(rescued.Path); err != nil || !reflect.DeepEqual(loaded.Components, model.Components) {
		t.Errorf("the rescued model differs: %v", err)
	}
	if _, err := models.Load(rescued.Path); err == nil || !strings.Contains(err.Error(), `the model "lda"`) {
		t.Errorf("loading a model that is not on offer gave %v", err)
	}
}

func TestRowsAreGroupedByLabel(t *testing.T) {
	set := &data.Set{Dense: data.NewDense(6, 1), Labels: []string{"a2zz", "a1zz", "", "a2zz", "a1zz", "a2zz"}}
	groups := models.SummarizeScores(set, set.Dense).ByLabel
	if len(groups) != 2 || groups[0].Name != "a1zz" || groups[0].Rows != 2 || groups[1].Rows != 3 {
		t.Errorf("the groups are %+v", groups)
	}
}
