package metalda

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The planted topic k has the words from 8k to 8k+7, and a little of the others.
const plantedTopics, ownWords = 3, 8

func plantedAlpha(group string, age float64) []float64 {
	a := map[string][]float64{"a": {0.4, 0.4, 0.4}, "b": {0.9, 0.3, 0.4}, "c": {0.3, 0.4, 0.6}}[group]
	return []float64{a[0], a[1] * math.Exp((age-50)/30), a[2]}
}

func planted(seed uint64, docs int) *data.Set {
	r := rand.New(rand.NewPCG(seed, 1))
	corpus, groups, ages := data.NewCorpus(plantedTopics*ownWords), make([]string, docs), make([]float32, docs)
	for d := range docs {
		groups[d], ages[d] = []string{"a", "b", "c"}[r.IntN(3)], float32(20+r.IntN(60))
		topics := distuv.NewCategorical(distmv.NewDirichlet(plantedAlpha(groups[d], float64(ages[d])), r).Rand(nil), r)
		words := make([]uint32, 20)
		for i := range words {
			if words[i] = uint32(ownWords*int(topics.Rand()) + r.IntN(ownWords)); r.IntN(100) == 0 {
				words[i] = uint32(r.IntN(corpus.Vocabulary))
			}
		}
		corpus.Append(words)
	}
	return &data.Set{Corpus: corpus, Covariates: []data.Covariate{{Name: "group", Categories: groups, Reference: "a"}, {Name: "age", Numbers: ages}}}
}

// trueShare is planted topic k's mean expected share, with one covariate set to a value.
func trueShare(t *testing.T, set *data.Set, covariate, value string, k int) (mean float64) {
	for d := range set.Rows() {
		group, age := value, float64(set.Covariates[1].Numbers[d])
		if covariate == "age" {
			var err error
			group = set.Covariates[0].Categories[d]
			age, err = strconv.ParseFloat(value, 64)
			must(t, err)
		}
		alpha := plantedAlpha(group, age)
		mean += alpha[k] / floats.Sum(alpha) / float64(set.Rows())
	}
	return mean
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	cfg.Topics = plantedTopics
	m, err := Fit(t.Context(), cpu.New(1), set, cfg)
	must(t, err)
	return m
}

func TestIntervalsCoverPlantedEffects(t *testing.T) {
	var intervals, covered, halfCovered float64
	for seed := range uint64(14) {
		set := planted(seed, 200)
		m := fit(t, set, Config{Options: train.Options{Iterations: 500, Seed: seed}})
		for k := range m.Size() {
			truth := eval.Top(m.Components.Row(k), 1)[0] / ownWords
			for _, e := range m.Summary.Effects {
				want := trueShare(t, set, e.Covariate, e.Value, truth) - trueShare(t, set, e.Covariate, e.Reference, truth)
				if intervals++; float64(e.Low[k]) <= want && want <= float64(e.High[k]) {
					covered++
				}
				if math.Abs(want-float64(e.Change[k])) < float64(e.High[k]-e.Low[k])/4 {
					halfCovered++
				}
			}
		}
	}
	// Intervals of half the width should cover two in three: far more would mean that they are too wide.
	if rate, half := covered/intervals, halfCovered/intervals; intervals != 14*9 || rate < 0.89 || half > 0.85 {
		t.Errorf("%.2f of %v intervals cover, and %.2f at half the width", rate, intervals, half)
	}
}

func TestCovariatesThatAreMissingUnseenOrAbsent(t *testing.T) {
	set := planted(1, 400)
	nan := float32(math.NaN())
	for d := range 20 {
		set.Covariates[0].Categories[d], set.Covariates[1].Numbers[20+d] = "", nan
	}
	m := fit(t, set, Config{Options: train.Options{Iterations: 200}})
	var names []string
	for _, e := range m.Summary.Effects {
		names = append(names, e.Covariate+" "+e.Value)
	}
	if len(names) != 5 || names[0] != "group (missing)" || names[4] != "age (missing)" {
		t.Errorf("the effects are %q", names)
	}
	// An empty document's mixture is its prior.
	prior := func(covariates ...data.Covariate) []float32 {
		p, err := m.Predict(t.Context(), cpu.New(1), &data.Set{Corpus: data.NewCorpus(set.Cols(), nil), Covariates: covariates}, models.PredictOptions{})
		must(t, err)
		return p.Weights.Row(0)
	}
	group := func(name string) data.Covariate { return data.Covariate{Name: "group", Categories: []string{name}} }
	age := func(x float32) data.Covariate { return data.Covariate{Name: "age", Numbers: []float32{x}} }
	k := eval.Top(prior(group("b"), age(50)), 1)[0]
	b, c, unseen := prior(group("b"), age(50))[k], prior(group("c"), age(50))[k], prior(group("z"), age(50))[k]
	if !(c+0.05 < unseen && unseen < b-0.05) || !slices.Equal(prior(group("z"), age(50)), prior(age(50))) {
		t.Errorf("the shares are %.2f in b, %.2f in c and %.2f in an unseen group", b, c, unseen)
	}
	if absent := prior()[k]; math.Abs(float64(absent)-m.Summary.Shares[k]) > 0.04 {
		t.Errorf("with no covariates the share is %.2f, and %.2f overall", absent, m.Summary.Shares[k])
	}
	if !slices.Equal(prior(age(79)), prior(age(1e30))) {
		t.Error("a number was extrapolated")
	}
	wrong := &data.Set{Corpus: data.NewCorpus(set.Cols(), nil), Covariates: []data.Covariate{{Name: "age", Categories: []string{"old"}}}}
	if _, err := m.Predict(t.Context(), cpu.New(1), wrong, models.PredictOptions{}); err == nil {
		t.Error("categories were taken for numbers")
	}
}

func TestPurityComesFromTheWordsAlone(t *testing.T) {
	set := planted(1, 300)
	m := fit(t, set, Config{Options: train.Options{Iterations: 100}})
	// The labels are a covariate's values, but not one to one, and short documents lean on it.
	short := &data.Set{Corpus: data.NewCorpus(set.Cols()), Covariates: set.Covariates}
	for d, group := range set.Covariates[0].Categories {
		short.Corpus.Append(set.Corpus.Doc(d)[:2])
		short.Labels = append(short.Labels, group+strings.Repeat(".", d%2))
	}
	nmi := func() float64 {
		scores, err := models.Evaluate(t.Context(), cpu.New(1), m, short)
		must(t, err)
		return models.ScoreOf(scores, "nmi")
	}
	with := nmi()
	if short.Covariates = nil; with != nmi() {
		t.Errorf("the NMI is %.3f with covariates, and %.3f without", with, nmi())
	}
}

// The stored design gives any training row the α that the regression gave it.
func TestAPredictionHasItsTrainingRowsPrior(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		docs := rapid.IntRange(1, 8).Draw(rt, "documents")
		number := rapid.OneOf(rapid.Float32Range(-1e6, 1e6), rapid.SampledFrom([]float32{0, 1, float32(math.NaN())}))
		set := planted(1, docs)
		set.Covariates = []data.Covariate{
			{Name: "group", Categories: rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b"}), docs, docs).Draw(rt, "groups")},
			{Name: "age", Numbers: rapid.SliceOfN(number, docs, docs).Draw(rt, "ages")},
		}
		m := fit(t, set, Config{Options: train.Options{Iterations: 20}})
		tr, err := open(t.Context(), cpu.New(1), set, &Config{Topics: plantedTopics, Method: topic.Mean, Alpha: 0.1, Beta: 0.1})
		must(t, err)
		tr.docs.Rates(m.Coefficients, tr.docs.alpha)
		empty := &data.Set{Corpus: data.NewCorpus(set.Cols(), make([][]uint32, docs)...), Covariates: set.Covariates}
		p, err := m.Predict(t.Context(), cpu.New(1), empty, models.PredictOptions{})
		must(t, err)
		for d, at := range tr.docs.patternOf {
			alpha := tr.docs.alpha.Row(int(at))
			for k, got := range p.Weights.Row(d) {
				if want := alpha[k] / (alpha[0] + alpha[1] + alpha[2]); !(math.Abs(float64(got-want)) < 1e-4) {
					rt.Fatalf("document %d has the prior %v, and is predicted as %v", d, alpha, p.Weights.Row(d))
				}
			}
		}
	})
}

// blockFeatures gives each word its planted topic as a feature.
func blockFeatures(words int) *vectors.Features {
	f := &vectors.Features{Names: []string{"x", "y", "z"}, Has: &data.Sparse{Cols: plantedTopics, Offsets: []int64{0}}}
	for w := range words {
		f.Has.Index, f.Has.Values = append(f.Has.Index, uint32(w/ownWords%plantedTopics)), append(f.Has.Values, 1)
		f.Has.Offsets = append(f.Has.Offsets, int64(w+1))
	}
	return f
}

func TestFeaturesPlaceAWordThatWasNeverSeen(t *testing.T) {
	set := planted(2, 200)
	const unseen = plantedTopics * ownWords // which has the first topic's feature
	set.Corpus.Vocabulary++
	m := fit(t, set, Config{Options: train.Options{Iterations: 400}, Features: blockFeatures(unseen + 1)})
	for k := range m.Size() {
		beta := m.Topics.Priors.Cell
		if own := eval.Top(m.Components.Row(k), 1)[0] < ownWords; own && !(beta(unseen, k) > 3*beta(ownWords, k)) {
			t.Errorf("its prior is %g in its feature's topic, and a foreign word's %g", beta(unseen, k), beta(ownWords, k))
		}
	}
}

func TestResumingWithFeatures(t *testing.T) {
	set := planted(3, 50)
	cfg := Config{Options: train.Options{Iterations: 80}, Features: blockFeatures(set.Cols()), Topics: plantedTopics}
	want := fit(t, set, cfg)
	cfg.Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Every: 1, Resume: true}
	fit(t, set, cfg) // which leaves the state before its last sweep
	got := fit(t, set, cfg)
	if !reflect.DeepEqual(got.Components, want.Components) || !reflect.DeepEqual(got.Summary, want.Summary) {
		t.Error("the resumed fit differs")
	}
	cfg.Features.Has.Index[0] = 1
	if _, err := Fit(t.Context(), cpu.New(1), set, cfg); err == nil {
		t.Error("the fit was resumed with other features")
	}
}

func TestVersion1FileOpens(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	set := planted(5, 200)
	perplexity := func() float64 {
		scores, err := m.Score(t.Context(), cpu.New(1), set)
		must(t, err)
		return scores[0].Value
	}
	with := perplexity()
	set.Covariates = nil
	if without := perplexity(); !(with < without && without < 17) || len(m.Summary.Effects) != 3 || m.FeatureCoefficients.Rows != 4 {
		t.Errorf("the perplexity is %.2f, and %.2f without covariates; there are %d effects", with, without, len(m.Summary.Effects))
	}
}
