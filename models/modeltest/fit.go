package modeltest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
)

// checkSettings holds a configuration to what the commands assume of it.
func checkSettings(t *testing.T, spec models.Spec) {
	config := spec.NewConfig()
	must(t, config.Resolve())
	again := models.Clone(config)
	if must(t, again.Resolve()); !reflect.DeepEqual(config, again) {
		t.Errorf("a second Resolve changed %+v to %+v", config, again)
	}
	base, err := json.Marshal(spec.NewConfig())
	must(t, err)
	for _, s := range models.Settings(config) {
		if s.Help == "" || s.IsFile() && !strings.Contains(s.Help, "file") {
			t.Errorf("%s lacks a help tag, or a choices tag", s.Name)
		}
		// A setting missing from the JSON would be missing from the check on resuming.
		changed := spec.NewConfig()
		must(t, models.Set(changed, s.Name, "1"))
		if text, _ := json.Marshal(changed); bytes.Equal(text, base) {
			t.Errorf("%s is not in the model file", s.Name)
		}
		if len(s.Choices) > 0 && changed.Resolve() == nil {
			t.Errorf("%s accepts a value that is not among its choices", s.Name)
		}
	}
	for _, name := range []string{models.SizeSetting, "iters"} {
		negative := spec.NewConfig()
		if must(t, models.Set(negative, name, "-1")); negative.Resolve() == nil {
			t.Errorf("%s may be negative", name)
		}
	}
}

// checkResult checks that the model is sound and found the planted components.
func (s subject) checkResult(t *testing.T) {
	m := s.model.Common()
	s.checkSound(t, s.model, s.whole)
	if m.Model != s.spec.Name || m.Summary.Rows != s.set.Rows() || m.Summary.Words != (s.set.Corpus != nil && s.set.Schema.Rankings == nil) || m.Summary.Component == "" {
		t.Errorf("the model describes itself as %s with %d rows, words %t, of %q", m.Model, m.Summary.Rows, m.Summary.Words, m.Summary.Component)
	}
	if got := m.Summary.Curve.Iterations; got != s.iterations {
		t.Errorf("%d iterations ran, not %d", got, s.iterations)
	}
	scores, err := models.Evaluate(t.Context(), s.backend, s.model, s.set)
	must(t, err)
	if scorer, ok := s.model.(models.TrainingScorer); ok {
		more, err := scorer.TrainingScores(t.Context(), s.backend, s.set)
		must(t, err)
		scores = append(scores, more...)
	}
	for _, score := range scores {
		if !finite(score.Value) {
			t.Errorf("%s is %v", score.Name, score.Value)
		}
	}
	if rmse := models.ScoreOf(scores, "rmse"); s.set.Ratings != nil && !(rmse < 0.5) {
		t.Errorf("the RMSE is %.3f, where the noise is 0.3 and biases alone leave 1", rmse)
	}
	nmi := models.ScoreOf(scores, "nmi")
	if !m.Summary.LabelsAreClasses() { // to the model; they still name the planted components
		agreement, err := eval.Labels(s.whole.Best, s.set.Labels)
		must(t, err)
		nmi = agreement.NMI
	}
	if s.set.Ratings == nil && !(nmi > 0.3) && !s.hidesInput {
		t.Errorf("the NMI with the planted components is only %.3f", nmi)
	}
	if s.set.Hash() != m.InputHash {
		t.Error("the input was changed, or is not the one recorded")
	}
}

// checkSound checks what any fit must give, however odd its input. p is its prediction of that.
func (s subject) checkSound(t *testing.T, model models.Model, p *models.Prediction) {
	t.Helper()
	m := model.Common()
	must(t, m.Components.Validate())
	if sum := floats.Sum(m.Summary.Shares); !(math.Abs(sum-1) < 1e-4) || !finite(m.Summary.Curve.Objective()) {
		t.Errorf("the shares sum to %v, and the objective is %v", sum, m.Summary.Curve.Objective())
	}
	if len(p.Best) != s.set.Rows() || p.Weights != nil && (p.Weights.Rows != s.set.Rows() || p.Weights.Cols != m.Size()) {
		t.Fatalf("the prediction has the wrong shape for %d rows and %d components", s.set.Rows(), m.Size())
	}
	for r, k := range p.Best {
		if k < -1 || int(k) >= m.Size() {
			t.Fatalf("row %d is in component %d of %d", r, k, m.Size())
		}
		for _, v := range resultOf(p, r) {
			if !finite(v) {
				t.Fatalf("row %d has the results %v", r, resultOf(p, r))
			}
		}
	}
}

// onThreads returns the subject on a backend of that many threads, which are all that the test has.
func (s subject) onThreads(t *testing.T, open func(threads int) kernels.Backend, threads int) subject {
	before := runtime.GOMAXPROCS(threads)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	s.backend = open(threads)
	return s
}

func (s subject) checkRefit(t *testing.T) {
	model, err := s.fit(t.Context(), t, nil)
	must(t, err)
	s.checkSame(t, model)
}

// checkSame holds another fit to the first, which ran unbroken on two threads.
func (s subject) checkSame(t *testing.T, model models.Model) {
	t.Helper()
	if !bytes.Equal(saved(t, model), s.file) {
		t.Error("the file differs from that of an unbroken run on two threads")
	}
	if !reflect.DeepEqual(s.predict(t, model, s.set), s.whole) {
		t.Error("the prediction differs from that of an unbroken run on two threads")
	}
}

// fitFor resumes from path, and is cancelled after the given number of iterations.
func (s subject) fitFor(t *testing.T, path string, steps int) (model models.Model, ran int, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	model, err = s.fit(ctx, t, func(_ models.Config, opts *train.Options) {
		opts.Checkpoint = train.Checkpoint{Path: path, Resume: true}
		opts.Progress = func(train.Progress) {
			if ran++; ran == steps {
				cancel()
			}
		}
	})
	return model, ran, err
}

// checkResume interrupts a run early, and again where samplers are averaging.
func (s subject) checkResume(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	stretches := []int{s.steps / 3, s.steps - s.steps/3 - 2}
	for _, steps := range stretches {
		if _, ran, err := s.fitFor(t, path, steps); !errors.As(err, new(*train.Interrupted)) || ran != steps {
			t.Fatalf("cancelled after %d iterations, the fit ran %d and gave %v", steps, ran, err)
		}
	}
	other := s
	for _, other.set = range []*data.Set{s.set.Slice(1, s.set.Rows()), s.altered()} {
		if _, ran, err := other.fitFor(t, path, -1); err == nil || ran > 0 || !strings.Contains(err.Error(), "other data") {
			t.Errorf("resumed on other data, the fit ran %d iterations and gave %v", ran, err)
		}
	}
	model, ran, err := s.fitFor(t, path, -1)
	must(t, err)
	if ran != 2 {
		t.Errorf("the last stretch ran %d iterations of 2", ran)
	}
	s.checkSame(t, model)
}

// altered returns an input of the same shape, with one value changed.
func (s subject) altered() *data.Set {
	set, doubled := *s.set, func(values []float32) []float32 { return slices.Concat([]float32{2*values[0] + 1}, values[1:]) }
	switch {
	case set.Corpus != nil: // Rankings must stay rankings, so two tokens change places.
		corpus := *set.Corpus
		corpus.Words, set.Corpus = slices.Clone(corpus.Words), &corpus
		for d := range corpus.Docs() {
			if doc := corpus.Doc(d); len(doc) > 1 && doc[0] != doc[1] {
				doc[0], doc[1] = doc[1], doc[0]
				break
			}
		}
	case set.Dense != nil:
		set.Dense = &data.Dense{Rows: set.Rows(), Cols: set.Cols(), Values: doubled(set.Dense.Values)}
	case set.Sparse != nil:
		sparse := *set.Sparse
		sparse.Values, set.Sparse = doubled(sparse.Values), &sparse
	default:
		ratings := *set.Ratings
		ratings.Values, set.Ratings = doubled(ratings.Values), &ratings
	}
	return &set
}

func (s subject) checkCancellation(t *testing.T) {
	if model, ran, err := s.fitFor(t, "", 2); !errors.Is(err, context.Canceled) || model != nil || ran != 2 {
		t.Errorf("cancelled after 2 iterations, the fit ran %d and gave %v", ran, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, fitErr := s.fit(ctx, t, nil)
	_, predictErr := s.model.Predict(ctx, s.backend, s.set, models.PredictOptions{})
	_, scoreErr := s.model.Score(ctx, s.backend, s.set)
	for what, err := range map[string]error{"Fit": fitErr, "Predict": predictErr, "Score": scoreErr} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancelled context gave %v", what, err)
		}
	}
}
