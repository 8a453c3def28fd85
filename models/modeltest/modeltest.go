// Package modeltest is the one set of checks that every model goes through,
// with each of its methods and switches. It knows no model by name.
package modeltest

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// size is the number of components that are planted, and fitted.
const size = 3

// effort is how much work a fit does.
type effort struct{ rows, iterations int }

// subject is one variant of a model on one kind of input.
type subject struct {
	effort
	spec models.Spec
	// setting is given the value, unless it is empty.
	setting, value string
	// hidesInput says that the fit may not see what sets the planted components apart.
	hidesInput bool
	// isolates says that the fit would spend its components on the outliers among the usual documents.
	isolates bool
	set      *data.Set
	backend  kernels.Backend
	model    models.Model
	// steps is the number of iterations that the fit ran, over all its restarts.
	steps int
	// file is the saved model, and whole its prediction of the input. Only Run sets them.
	file  []byte
	whole *models.Prediction
}

// Run checks a model on the backends that open returns for a number of threads.
func Run(t *testing.T, spec models.Spec, open func(threads int) kernels.Backend) {
	t.Run("settings", func(t *testing.T) { checkSettings(t, spec) })
	e := effort{rows: 2500, iterations: 24}
	if spec.Quadratic {
		e.rows = 300
	}
	eachSubject(t, spec, open(2), e, func(t *testing.T, s subject) {
		s.file, s.whole = saved(t, s.model), s.predict(t, s.model, s.set)
		t.Run("result", s.checkResult)
		t.Run("save and load", s.checkSaveAndLoad)
		t.Run("one thread", func(t *testing.T) { s.onThreads(t, open, 1).checkRefit(t) })
		t.Run("resume on five threads", func(t *testing.T) { s.onThreads(t, open, 5).checkResume(t) })
		t.Run("cancellation", s.checkCancellation)
		t.Run("slicing and order", s.checkSlicing)
		t.Run("concurrency", func(t *testing.T) { s.checkConcurrency(t, open) })
		t.Run("degenerate input", s.checkDegenerate)
		t.Run("invalid input", s.checkInvalid)
		t.Run("damaged file", s.checkDamage)
		if s.set.Ratings == nil { // where the summary's rows are users, and a prediction's are ratings
			t.Run("numbering", s.checkNumbering)
		}
		t.Run("overflow", s.checkOverflow)
		summary := &s.model.Common().Summary
		if summary.Words || s.has("covariance") && s.setting != "covariance" {
			t.Run("many columns", s.checkManyColumns)
		}
		if s.setting == "" {
			t.Run("many rows", s.checkManyRows)
		}
		if summary.Words {
			s.textChecks(t)
		}
		if summary.Clusters != nil {
			s.clusterChecks(t)
		}
		if summary.Factors != nil && s.spec.NonNegative {
			t.Run("zero rows and columns", s.checkZeros)
		}
		if s.isOfPlaces() {
			t.Run("offset", s.checkOffset)
		}
	})
}

// eachSubject fits every variant of a model to every kind of input that it
// takes. A variant may refuse one kind of input, but not all.
func eachSubject(t *testing.T, spec models.Spec, backend kernels.Backend, e effort, check func(*testing.T, subject)) {
	sets := inputs(t, spec, e.rows)
	for _, s := range variants(spec) {
		var refusals []error
		for _, set := range sets {
			var err error
			if s.effort, s.set, s.backend = e, set, backend; s.isolates && set.Corpus != nil {
				s.set = spec.Side.Generate(plainDocuments(set), 0)
			}
			if s.model, s.steps, err = s.fitFor(t, "", -1); err != nil {
				refusals = append(refusals, err)
				continue
			}
			t.Run(s.name(), func(t *testing.T) { check(t, s) })
		}
		if len(refusals) == len(sets) || s.setting == "" && refusals != nil {
			t.Errorf("%s cannot be fitted: %v", s.name(), refusals)
		}
	}
}

// variants lists the default, each other choice of a setting, and each switch.
func variants(spec models.Spec) []subject {
	all := []subject{{spec: spec}}
	for _, s := range models.Settings(spec.NewConfig()) {
		values := s.Choices[min(1, len(s.Choices)):]
		if s.Type() == "bool" {
			values = []string{"true"}
		}
		for _, value := range values {
			all = append(all, subject{spec: spec, setting: s.Name, value: value, hidesInput: s.HidesInput, isolates: slices.Contains(s.Isolating, value)})
		}
	}
	return all
}

func (s subject) name() string {
	name := "default"
	if s.setting != "" {
		name = s.setting + "=" + s.value
	}
	if s.set.Schema.Rankings != nil {
		return name + " on rankings"
	}
	if s.set.Corpus != nil {
		return name + " on text"
	}
	if s.set.Ratings != nil {
		return name + " on ratings"
	}
	if s.set.Schema.Graph {
		return name + " on a graph"
	}
	return name + " on numbers"
}

func inputs(t *testing.T, spec models.Spec, rows int) []*data.Set {
	var sets []*data.Set
	if spec.Input.TakesText() {
		set, err := synth.Corpus(synth.Text{Docs: rows / 4, Words: 120, Tokens: int64(rows) * 8, Topics: size})
		must(t, err)
		sets = append(sets, set)
	}
	if spec.Input == models.Ratings {
		set, err := synth.Ratings(synth.Tastes{Ratings: max(rows, 400), Users: max(rows/40, 20), Items: max(rows/60, 15), Rank: size})
		must(t, err)
		sets = append(sets, set)
	}
	if spec.Input == models.Rankings {
		set, err := synth.Rankings(synth.Ballots{Rows: max(rows/4, 96), Items: 7, Clusters: size, Ragged: true, Dispersion: 1.5})
		must(t, err)
		sets = append(sets, set)
	}
	if spec.Input.TakesNumbers() {
		set, err := synth.Blobs(synth.Points{Rows: rows, Cols: 5, Clusters: size, Spread: 4, Counts: spec.NonNegative})
		must(t, err)
		sets = append(sets, set)
	}
	if spec.Graphs {
		set, err := synth.Graph(synth.Network{Nodes: max(rows/4, 96), Parts: size})
		must(t, err)
		sets = append(sets, set)
	}
	for i, set := range sets {
		sets[i] = spec.Side.Generate(set, 0)
	}
	return sets
}

// plainDocuments returns as many documents as like has, of its words and mean
// length. All are that long and of one topic, which gives three words in four, so none is an outlier.
func plainDocuments(like *data.Set) *data.Set {
	r, own := random.New(0, "plain documents").Rand(), like.Cols()/size
	words, labels := make([][]uint32, like.Rows()), make([]string, like.Rows())
	for d := range words {
		labels[d] = strconv.Itoa(d % size)
		for i := range len(like.Corpus.Words) / like.Rows() {
			word := d%size*own + r.IntN(own)
			if i%4 == 0 {
				word = r.IntN(like.Cols())
			}
			words[d] = append(words[d], uint32(word))
		}
	}
	return &data.Set{Corpus: data.NewCorpus(like.Cols(), words...), Labels: labels, Schema: like.Schema}
}

// fit fits the subject afresh. adjust, unless nil, may change its settings.
func (s subject) fit(ctx context.Context, t *testing.T, adjust func(models.Config, *train.Options)) (models.Model, error) {
	t.Helper()
	config := s.spec.NewConfig()
	config.Training().Iterations, config.Training().Seed = s.iterations, 7
	setSize(t, config, size)
	if s.setting != "" {
		must(t, models.Set(config, s.setting, s.value))
	}
	if adjust != nil {
		adjust(config, config.Training())
	}
	return config.Fit(ctx, s.backend, s.set)
}

// has reports whether the model has the named setting.
func (s subject) has(setting string) bool {
	return slices.ContainsFunc(models.Settings(s.spec.NewConfig()), func(s models.Setting) bool { return s.Name == setting })
}

func setSize(t *testing.T, config models.Config, k int) {
	t.Helper()
	must(t, models.Set(config, models.SizeSetting, strconv.Itoa(k)))
}

func (s subject) predict(t *testing.T, model models.Model, set *data.Set) *models.Prediction {
	t.Helper()
	p, err := model.Predict(t.Context(), s.backend, set, models.PredictOptions{})
	must(t, err)
	return p
}

// head returns the first rows of the input, for checks that need only some.
func (s subject) head() *data.Set { return s.set.Slice(0, min(s.set.Rows(), 70)) }

// saved returns a model's file.
func saved(t *testing.T, model models.Model) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, models.Write(&file, model))
	return file.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
