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
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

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
	s.checkSound(t, s.model)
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
		agreement, err := eval.Labels(s.predict(t, s.model, s.set).Best, s.set.Labels)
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

// checkSound checks what any fit must give, however odd its input.
func (s subject) checkSound(t *testing.T, model models.Model) {
	t.Helper()
	m := model.Common()
	must(t, m.Components.Validate())
	if sum := floats.Sum(m.Summary.Shares); !(math.Abs(sum-1) < 1e-4) || !finite(m.Summary.Curve.Objective()) {
		t.Errorf("the shares sum to %v, and the objective is %v", sum, m.Summary.Curve.Objective())
	}
	p := s.predict(t, model, s.set)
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

func (s subject) checkThreads(t *testing.T, open func(threads int) kernels.Backend) {
	want, predicted := saved(t, s.model), s.predict(t, s.model, s.set)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, threads := range []int{1, 5} {
		runtime.GOMAXPROCS(threads)
		s.backend = open(threads)
		model, err := s.fit(t.Context(), t, nil)
		must(t, err)
		if !bytes.Equal(saved(t, model), want) || !reflect.DeepEqual(s.predict(t, model, s.set), predicted) {
			t.Errorf("%d threads give another file or another prediction", threads)
		}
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
	_, total, err := s.fitFor(t, "", -1)
	must(t, err)
	path := filepath.Join(t.TempDir(), "checkpoint")
	stretches := []int{total / 3, total - total/3 - 2}
	for _, steps := range stretches {
		if _, ran, err := s.fitFor(t, path, steps); !errors.As(err, new(*train.Interrupted)) || ran != steps {
			t.Fatalf("cancelled after %d iterations, the fit ran %d and gave %v", steps, ran, err)
		}
	}
	other := s
	other.set = s.set.Slice(1, s.set.Rows())
	if _, _, err := other.fitFor(t, path, -1); err == nil {
		t.Error("the run was resumed on other data")
	}
	model, ran, err := s.fitFor(t, path, -1)
	must(t, err)
	if ran != 2 || !bytes.Equal(saved(t, model), saved(t, s.model)) {
		t.Errorf("the last stretch ran %d iterations of 2, or its file differs from an unbroken run's", ran)
	}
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
