package supervised

import (
	"bytes"
	"context"
	"encoding/csv"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/predict"
)

// themed draws documents on one of three themes of 10 words, with a little of
// the others. Document d is on theme d%3, and label names its label.
func themed(docs int, seed uint64, label func(theme int) string) *data.Set {
	set, r := &data.Set{Corpus: data.NewCorpus(30)}, random.New(seed, "themes").Rand()
	for d := range docs {
		doc := []uint32{r.Uint32N(30), r.Uint32N(30), r.Uint32N(30)}
		for range 10 {
			doc = append(doc, uint32(d%3*10)+r.Uint32N(10))
		}
		set.Corpus.Append(doc)
		set.Labels = append(set.Labels, label(d%3))
	}
	return set
}

func from(labels ...string) func(int) string { return func(theme int) string { return labels[theme] } }

func common(topics int) Common {
	return Common{Topics: topics, Options: train.Options{Iterations: 40, Seed: 3}}
}

func fit(t *testing.T, cfg models.Config, set *data.Set) *Model {
	t.Helper()
	m, err := cfg.Fit(t.Context(), backend, set)
	must(t, err)
	return m.(*Model)
}

func score(t *testing.T, m models.Model, set *data.Set, name string) float64 {
	t.Helper()
	scores, err := models.Evaluate(t.Context(), backend, m, set)
	must(t, err)
	return models.ScoreOf(scores, name)
}

func TestEveryResponseIsLearnedFromAFewLabels(t *testing.T) {
	configs := []models.Config{&SLDA{Common: common(4)}, &MedLDA{Common: common(4)}, &MedLDA{Common: common(4), Method: SVM}}
	for _, label := range []func(int) string{from("a", "b", "b"), from("a", "b", "c"), from("a;b", "b", "c")} {
		set := themed(200, 1, label)
		clear(set.Labels[40:])
		for _, cfg := range configs {
			m := fit(t, cfg, set)
			if got := score(t, m, themed(90, 2, label), "accuracy"); !(got > 0.95) || m.Summary.Supervision.Validation.Rows != 40 {
				t.Errorf("%+v on %v has the accuracy %v", cfg, m.Classes, got)
			}
		}
	}
	label := from("1000000000.5", "1000000010.5", "1000000030.5")
	if got := score(t, fit(t, configs[0], themed(200, 1, label)), themed(90, 2, label), "rmse"); !(got < 3) {
		t.Errorf("the RMSE is %v, where the labels' spread is 12", got)
	}
}

// The labels go by a few words, and most words by an unrelated theme. LDA spends its topics on the themes.
func TestLabelsSteerTheTopics(t *testing.T) {
	draw := func(seed uint64) *data.Set {
		set, r := &data.Set{Corpus: data.NewCorpus(24)}, random.New(seed, "steer").Rand()
		for d := range uint32(200) {
			var doc []uint32
			for range 12 {
				doc = append(doc, d/2%2*10+r.Uint32N(10))
			}
			for range 4 {
				doc = append(doc, 20+d%2*2+r.Uint32N(2))
			}
			set.Corpus.Append(doc)
			set.Labels = append(set.Labels, strconv.Itoa(int(d%2)))
		}
		return set
	}
	plain, err := lda.Fit(t.Context(), backend, draw(1), lda.Config{Topics: 2, Options: common(2).Options})
	must(t, err)
	if got := score(t, plain, draw(2), "purity"); !(got < 0.6) {
		t.Errorf("LDA's topics tell the classes apart: %v", got)
	}
	for _, cfg := range []models.Config{&SLDA{Common: common(2), Weight: 200, Variance: 0.1}, &MedLDA{Common: common(2), Cost: 2, Margin: 100}, &MedLDA{Common: common(2), Cost: 2, Margin: 100, Method: SVM}} {
		if got := score(t, fit(t, cfg, draw(1)), draw(2), "accuracy"); !(got > 0.9) {
			t.Errorf("%+v has the accuracy %v", cfg, got)
		}
	}
}

// Rare words let the topics learn random labels by heart. Calibration must not believe them.
func TestLabelsThatAreNoiseGiveNoConfidence(t *testing.T) {
	draw := func(seed uint64) *data.Set {
		set, r := &data.Set{Corpus: data.NewCorpus(2000)}, random.New(seed, "noise").Rand()
		for range 300 {
			var doc []uint32
			for range 8 {
				word := r.Uint32N(2000)
				doc = append(doc, word, word, word)
			}
			set.Corpus.Append(doc)
			set.Labels = append(set.Labels, strconv.Itoa(r.IntN(2)))
		}
		return set
	}
	m := fit(t, &MedLDA{Common: common(4), Margin: 100}, draw(1))
	if seen, loss := score(t, m, draw(1), "accuracy"), score(t, m, draw(2), "log_loss"); !(seen > 0.75 && loss < math.Ln2+0.04) {
		t.Errorf("the accuracy on the training rows is %.3f, and the log loss on new ones %.3f", seen, loss)
	}
}

// Without a trial the claimed accuracy is about 0.1 too high here.
func TestTheClaimedAccuracyAndConfidenceHoldOnNewText(t *testing.T) {
	all, err := read.Load(t.Context(), []string{realdata.Path(t, "cora/docs.jsonl.gz")}, read.Options{Want: read.WantTokens})
	must(t, err)
	order := random.New(1, "split").Rand().Perm(all.Rows())
	const seeds = 3
	heldOut := all.Pick(order[1100:])
	var claimed, accuracy, confidence float64
	for seed := range uint64(seeds) {
		m := fit(t, &SLDA{Common: Common{Options: train.Options{Seed: seed}}}, all.Pick(order[:1100]))
		mixtures, err := m.Topics.Infer(t.Context(), backend, heldOut.Corpus, 0, nil)
		must(t, err)
		for _, row := range m.Apply(mixtures) {
			confidence += slices.Max(row) / float64(heldOut.Rows()) / seeds
		}
		v, err := m.Validate(t.Context(), backend, heldOut)
		must(t, err)
		claimed, accuracy = claimed+m.Summary.Supervision.Validation.Scores[0].Value/seeds, accuracy+v.Scores[0].Value/seeds
	}
	t.Logf("accuracy %.3f, claimed %.3f, confidence %.3f", accuracy, claimed, confidence)
	if !(accuracy > 0.75 && claimed < accuracy+0.06 && math.Abs(confidence-accuracy) < 0.055) {
		t.Error("the accuracy is low, or the claims are not near it")
	}
}

func TestAFitResumesOnEitherSideOfItsTrial(t *testing.T) {
	set := themed(1000, 1, from("a;b", "b", "c"))
	cfg := MedLDA{Common: common(3), Method: SVM}
	want := fit(t, &cfg, set)
	cfg.Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "run"), Resume: true}
	for _, stop := range []int{29, 30, 31} {
		ctx, cancel := context.WithCancel(t.Context())
		cfg.Progress = func(p train.Progress) {
			if p.Iteration == stop {
				cancel()
			}
		}
		if _, err := FitMedLDA(ctx, backend, set, cfg); err == nil {
			t.Fatal("the fit was not interrupted")
		}
		cancel()
	}
	cfg.Progress = nil
	got := fit(t, &cfg, set)
	if v := got.Summary.Supervision.Validation; !reflect.DeepEqual(got.Weights, want.Weights) || v.Rows != 125 || !(v.Scores[0].Value > 0.95) {
		t.Errorf("the weights are %v, and %v unbroken; the validation is %+v", got.Weights, want.Weights, v)
	}
}

func TestCalibrationRecoversAKnownSoftmax(t *testing.T) {
	var scores, truth [][]float64
	r := random.New(1, "softmax").Rand()
	for range 4000 {
		s := []float64{50 * r.NormFloat64(), 50*r.NormFloat64() - 20, 50 * r.NormFloat64()}
		best, y := math.Inf(-1), make([]float64, 3)
		for j, shift := range []float64{0, 1, -0.5} { // by the largest after Gumbel noise
			if v := 0.03*s[j] + shift - math.Log(r.ExpFloat64()); v > best {
				clear(y)
				best, y[j] = v, 1
			}
		}
		scores, truth = append(scores, s), append(truth, y)
	}
	scale, shifts := fitSoftmax(scores, truth)
	if !(math.Abs(scale-0.03) < 0.002 && math.Abs(shifts[1]-shifts[0]-1) < 0.15 && math.Abs(shifts[2]-shifts[0]+0.5) < 0.15) {
		t.Errorf("the scale is %v and the shifts %v", scale, shifts)
	}
}

func TestPredictionsNameClassesAndReadNoLabel(t *testing.T) {
	m := fit(t, &MedLDA{Common: common(3)}, themed(90, 1, from("=a", "b, c", "d")))
	write := func(set *data.Set) [][]string {
		var out bytes.Buffer
		must(t, predict.Job{Backend: backend, Model: m, Set: set}.Write(t.Context(), &out, predict.CSV))
		rows, err := csv.NewReader(&out).ReadAll()
		must(t, err)
		return rows
	}
	set := themed(3, 2, from("d", "d", "new"))
	rows := write(set)
	if !slices.Equal(rows[0][2:6], []string{"class", "p_=a", "p_b, c", "p_d"}) || rows[1][2] != "'=a" || rows[2][2] != "b, c" || rows[3][2] != "d" {
		t.Errorf("the table is %q", rows)
	}
	v, err := m.Validate(t.Context(), backend, set)
	if must(t, err); !reflect.DeepEqual(v.Confusion.Counts, [][]int{{0, 0, 0}, {0, 0, 0}, {1, 1, 0}, {0, 0, 1}}) {
		t.Errorf("the confusion is %+v", v.Confusion)
	}
	set.Labels = []string{"x", "y", ""}
	if _, err := m.Score(t.Context(), backend, set); err == nil {
		t.Error("labels of other classes were scored")
	}
	if set.Labels = nil; !reflect.DeepEqual(write(set), rows) || !math.IsNaN(score(t, m, set, "accuracy")) {
		t.Error("without labels the predictions differ, or have an accuracy")
	}
}

func TestRefusals(t *testing.T) {
	if _, err := FitMedLDA(t.Context(), backend, themed(9, 1, from("0.5", "1", "2")), MedLDA{}); err == nil || !strings.Contains(err.Error(), "fit slda") {
		t.Errorf("medlda on real labels gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg := SLDA{Common: common(3)}
	cfg.Checkpoint, cfg.Progress = train.Checkpoint{Path: filepath.Join(t.TempDir(), "run"), Resume: true}, func(train.Progress) { cancel() }
	if _, err := FitSLDA(ctx, backend, themed(9, 1, from("a", "b", "c")), cfg); err == nil {
		t.Fatal("the fit was not interrupted")
	}
	if _, err := FitSLDA(t.Context(), backend, themed(9, 1, from("b", "a", "c")), cfg); err == nil || !strings.Contains(err.Error(), "other labels") {
		t.Errorf("resuming with other labels gives %v", err)
	}
}

// The files are never rewritten. Each has three topics, fitted to themed(60, 1, label).
func TestSavedModelsOpen(t *testing.T) {
	classifier, err := Load("testdata/medlda.gpufit")
	must(t, err)
	if got := score(t, classifier, themed(30, 2, from("a", "b", "c")), "accuracy"); got != 1 || len(classifier.Summary.Supervision.Classes) != 3 {
		t.Errorf("the accuracy is %v, and the summary %+v", got, classifier.Summary.Supervision)
	}
	regression, err := Load("testdata/slda.gpufit")
	must(t, err)
	if got := score(t, regression, themed(30, 2, from("0.5", "10", "30")), "rmse"); !(got < 3) {
		t.Errorf("the RMSE is %v", got)
	}
}
