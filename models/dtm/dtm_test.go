package dtm

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/models/train"
)

var must = assert.NoError

const block = 10 // words of each of the two planted topics

// plantedWord is the probability of a topic's word i in a year from 0 to 7. Half
// of a topic is three lasting words, and half a bump that moves over the other seven.
func plantedWord(year, i int) float64 {
	if i < 3 {
		return 0.5 / 3
	}
	bump := func(i int) float64 { return math.Exp(-math.Pow(float64(i-3)-6*float64(year)/7, 2) / 2) }
	sum := 0.0
	for j := 3; j < block; j++ {
		sum += bump(j)
	}
	return 0.5 * bump(i) / sum
}

func plantedShare(year int) float64 { return 0.2 + 0.08*float64(year) }

// planted has documents of one topic each in uneven years from 2000 to 2007, and none in 2004.
func planted(seed uint64, docs int, drifts bool) *data.Set {
	r, set := rand.New(rand.NewPCG(seed, 1)), &data.Set{Corpus: data.NewCorpus(2 * block)}
	years := []int{0, 0, 0, 1, 2, 2, 3, 5, 6, 6, 6, 7, 7}
	for range docs {
		year, k, words := years[r.IntN(len(years))], 1, make([]uint32, 20)
		if r.Float64() < plantedShare(year) {
			k = 0
		}
		set.Times = append(set.Times, strconv.Itoa(2000+year))
		if !drifts {
			year = 3
		}
		for j := range words {
			i := 0
			for u := r.Float64() - plantedWord(year, 0); u > 0 && i < block-1; u -= plantedWord(year, i) {
				i++
			}
			words[j] = uint32(k*block + i)
		}
		set.Corpus.Append(words)
	}
	return set
}

func config() Config { return Config{Topics: 2, Options: train.Options{Iterations: 100}} }

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), modeltest.ShapesAnnounced{Backend: cpu.New(2)}, set, cfg)
	must(t, err)
	return m
}

func perplexity(t *testing.T, m models.Model, set *data.Set) float64 {
	t.Helper()
	scores, err := m.Score(t.Context(), cpu.New(1), set)
	must(t, err)
	return scores[0].Value
}

func TestPlantedDriftIsRecovered(t *testing.T) {
	set := planted(1, 2600, true)
	m := fit(t, set, config())
	k := 0
	if m.Components.Row(0)[0] < m.Components.Row(1)[0] {
		k = 1
	}
	course := m.Course(k)
	for year, g := range m.Summary.ByTime {
		distance, limit := 0.0, 0.06
		for i := range block {
			distance += math.Abs(float64(course.Row(year)[i])-plantedWord(year, i)) / 2
		}
		if g.Rows == 0 {
			limit = 0.12
		}
		if !(distance < limit) || !(math.Abs(float64(g.Shares[k])-plantedShare(year)) < 0.08) || g.Name != strconv.Itoa(2000+year) || (g.Rows == 0) != (year == 4) {
			t.Errorf("%s has %d documents, the share %.2f for %.2f, and words %.3f from the planted", g.Name, g.Rows, g.Shares[k], plantedShare(year), distance)
		}
	}
	if early, late := m.Alpha.Row(0), m.Alpha.Row(7); !(early[k] < early[1-k]/2 && late[k] > 2*late[1-k]) {
		t.Errorf("alpha goes from %v to %v", early, late)
	}
	static, err := lda.Fit(t.Context(), cpu.New(2), set, lda.Config{Topics: 2, Options: train.Options{Iterations: 100}})
	must(t, err)
	test := planted(2, 400, true)
	dated, plain := perplexity(t, m, test), perplexity(t, static, test)
	test.Times = nil
	if undated := perplexity(t, m, test); !(dated < 0.8*plain) || !(math.Abs(undated/plain-1) < 0.01) {
		t.Errorf("the perplexity is %.2f, %.2f without dates, and %.2f under LDA", dated, undated, plain)
	}
}

func TestSteadyTopicsLearnALongerMemory(t *testing.T) {
	moving, steady := fit(t, planted(1, 600, true), config()), fit(t, planted(1, 600, false), config())
	if !(steady.Words.Memory > 10*moving.Words.Memory) {
		t.Errorf("the memory is %.0f with drift and %.0f without", moving.Words.Memory, steady.Words.Memory)
	}
	cfg := config()
	if cfg.Memory = 77; fit(t, planted(1, 100, true), cfg).Words.Memory != 77 {
		t.Error("a given memory was changed")
	}
}

func TestUndatedRowsAndDatesOutsideTheRange(t *testing.T) {
	set, cfg, notices := planted(1, 300, true), config(), ""
	clear(set.Times[:100])
	cfg.Notice = func(text string) { notices += text }
	m := fit(t, set, cfg)
	rows := 0
	for _, g := range m.Summary.ByTime {
		rows += g.Rows
	}
	if totals := m.Topics.Counts.Totals(); rows != 200 || totals[0]+totals[1] != int64(300*20*m.Topics.Samples) || !strings.Contains(notices, "100 of 300") {
		t.Errorf("the periods have %d rows, and the topics %v tokens; the notices are %q", rows, totals, notices)
	}
	same := set.Pick([]int{0, 0, 0, 0, 0})
	same.Times = []string{"1900", "2000-12-31", "2007", "2100", ""}
	p, err := m.Predict(t.Context(), cpu.New(1), same, models.PredictOptions{})
	must(t, err)
	if got := p.Columns[1].Texts; !slices.Equal(got, []string{"2000", "2000", "2007", "2007", ""}) {
		t.Errorf("the periods are %q", got)
	}
	if w := p.Weights.Row; !slices.Equal(w(0), w(1)) || !slices.Equal(w(2), w(3)) || slices.Equal(w(1), w(2)) {
		t.Errorf("the mixtures are %v", p.Weights.Values)
	}
}

func TestResumingOnOtherTimesIsAnError(t *testing.T) {
	set, cfg := planted(3, 80, true), config()
	cfg.Iterations = 48
	want := fit(t, set, cfg)
	cfg.Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Every: 1, Resume: true}
	fit(t, set, cfg) // which leaves the state before its last sweep
	if got := fit(t, set, cfg); !reflect.DeepEqual(got.Course(0), want.Course(0)) || !reflect.DeepEqual(got.Summary, want.Summary) {
		t.Error("the resumed fit differs")
	}
	slices.Reverse(set.Times)
	if _, err := Fit(t.Context(), cpu.New(1), set, cfg); err == nil || !strings.Contains(err.Error(), "other times") {
		t.Errorf("resuming on other times gave %v", err)
	}
}

func TestATableThatCannotFitIsRefused(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(200_000, []uint32{0}, []uint32{1}), Times: []string{"2000-01-01", "2020-01-01"}}
	if _, err := Fit(t.Context(), cpu.New(1), set, Config{Topics: 4000, Period: Day}); err == nil || !strings.Contains(err.Error(), "7306 periods × 200000 words × 4000 topics") {
		t.Errorf("the fit gave %v", err)
	}
}

func TestVersion1FileOpens(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	set := planted(5, 200, true)
	with := perplexity(t, m, set)
	set.Times = nil
	if without := perplexity(t, m, set); !(with < 0.85*without && without < 10) || len(m.Summary.ByTime) != 8 {
		t.Errorf("the perplexity is %.2f, and %.2f without dates; there are %d periods", with, without, len(m.Summary.ByTime))
	}
}
