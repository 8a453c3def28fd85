package selection

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

var must = assert.NoError

func planted(t *testing.T) *data.Set {
	set, err := synth.Corpus(synth.Text{Docs: 400, Words: 300, Tokens: 24_000, Topics: 4})
	must(t, err)
	return set
}

func (r *Result) measure(name string) Measure {
	return r.Measures[slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Name == name })]
}

func TestThePlantedSizeIsFound(t *testing.T) {
	result, err := Run(t.Context(), cpu.New(0), lda.Spec, &lda.Config{Options: train.Options{Iterations: 100}}, planted(t), Options{Sizes: []int{12, 2, 4, 2}})
	must(t, err)
	perplexity, stability := result.measure("perplexity"), result.measure("stability").Mean
	if len(result.Fits) != 9 || result.HeldOutRows != 80 || !(stability[1] > 0.8 && stability[2] < 0.7) || perplexity.Elbow != 4 && perplexity.Best != 4 {
		t.Errorf("got %d fits, %d held-out rows and %+v", len(result.Fits), result.HeldOutRows, result.Measures)
	}
}

func TestOnlyMatchingFitsAreReused(t *testing.T) {
	set, opts := planted(t), Options{Sizes: []int{2, 3}, Seeds: []uint64{5}, Dir: t.TempDir()}
	config, steps := &lda.Config{Options: train.Options{Iterations: 10}}, 0
	ctx, cancel := context.WithCancel(t.Context())
	config.Progress = func(train.Progress) {
		if steps++; steps == 14 {
			cancel()
		}
	}
	if _, err := Run(ctx, cpu.New(0), lda.Spec, config, set, opts); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	expect := func(what string, want int) *Result {
		t.Helper()
		before := steps
		result, err := Run(t.Context(), cpu.New(0), lda.Spec, config, set, opts)
		if must(t, err); steps-before != want {
			t.Errorf("%s took %d iterations, not %d", what, steps-before, want)
		}
		return result
	}
	first, second := expect("finishing", 6), expect("a rerun", 0)
	if files, _ := os.ReadDir(opts.Dir); len(files) != 2 || !second.Fits[1].Reused || !reflect.DeepEqual(first.Measures, second.Measures) {
		t.Errorf("the rerun gave %+v, and left %v", second, files)
	}
	must(t, os.Truncate(first.Fits[0].Path, 50))
	expect("a damaged file", 10)
	config.Beta = 0.5
	expect("other settings", 20)
	config.Beta = 0
	expect("the first settings again", 0)
	set.Schema.Columns[0] = "renamed"
	expect("another vocabulary", 20)
	set = set.Slice(1, set.Rows())
	expect("other data", 20)
}

func TestSplitIsASeededPartition(t *testing.T) {
	set := &data.Set{Dense: data.NewDense(9, 1)}
	times := map[string]int{}
	for seed := range uint64(900) {
		training, held, err := Split(set, 3, seed)
		must(t, err)
		if all := slices.Sorted(slices.Values(slices.Concat(training.IDs, held.IDs))); strings.Join(all, "") != "123456789" || held.Rows() != 3 {
			t.Fatalf("got %v and %v", training.IDs, held.IDs)
		}
		for _, id := range held.IDs {
			times[id]++
		}
	}
	for r := range set.Rows() {
		if n := times[set.ID(r)]; n < 240 || n > 360 {
			t.Errorf("row %d was held out %d times in 900, not about 300", r, n)
		}
	}
	if _, _, err := Split(set, 9, 0); err == nil {
		t.Error("every row was held out")
	}
}

func TestAgreementIgnoresOrderAndChargesForExtras(t *testing.T) {
	a := signature{{1, 2, 3}, {4, 5}}
	for want, b := range map[float64]signature{1: {{5, 4}, {3, 2, 1}}, 0.75: {{4, 5}, {1, 2, 9}}, 0.5: {{1, 2, 3}, {4, 5}, {4}, {7}}, 0: {{8}}} {
		if got := agreement(a, b); got != want || agreement(b, a) != want {
			t.Errorf("%v scores %g, not %g", b, got, want)
		}
	}
}

func TestElbow(t *testing.T) {
	for _, c := range []struct {
		values []float64
		want   int
	}{
		{[]float64{100, 60, 20, 18, 15}, 3}, {[]float64{100, 20, 20.1, 18, 15}, 2}, {[]float64{100, 20, 30, 18, 15}, 0},
		{[]float64{9, 8, 7, 6, 2}, 0}, {[]float64{1, 1, 1, 1, 1}, 0}, {[]float64{9, math.NaN(), 2, 1, 1}, 0},
	} {
		if got := elbow([]int{1, 2, 3, 4, 8}, c.values); got != c.want {
			t.Errorf("%v has its elbow at %d, not %d", c.values, got, c.want)
		}
	}
}

func TestTableAndPlotTakeMissingAndConstantScores(t *testing.T) {
	r := &Result{Model: "m", Sizes: []int{1, 2}, Fits: []Fit{
		{Size: 1, Scores: []models.Score{{Name: "zero"}, {Name: "never", Value: math.Inf(1)}}},
		{Size: 2, Scores: []models.Score{{Name: "zero"}, {Name: "a<b", Value: -0.5}}},
	}}
	r.Measures = measure(r.Sizes, r.Fits)
	var table, plot bytes.Buffer
	must(t, errors.Join(r.WriteCSV(&table), r.WriteSVG(&plot)))
	rows, err := csv.NewReader(&table).ReadAll()
	if want := [][]string{{"k", "seed", "zero", "a<b", "never"}, {"1", "0", "0", "", ""}, {"2", "0", "0", "-0.5", ""}}; err != nil || !reflect.DeepEqual(rows, want) {
		t.Errorf("got %q, %v", rows, err)
	}
	var svg struct {
		Panels []struct {
			Circles []struct{} `xml:"circle"`
		} `xml:"g"`
	}
	must(t, xml.Unmarshal(plot.Bytes(), &svg))
	if len(svg.Panels) != 3 || len(svg.Panels[0].Circles) != 3 || len(svg.Panels[2].Circles) != 0 || strings.Contains(plot.String(), "NaN") {
		t.Errorf("got %s", &plot)
	}
}
