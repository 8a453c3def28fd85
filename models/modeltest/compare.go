package modeltest

import (
	"bytes"
	"math"
	"testing"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Compare checks a model on a second backend against a reference one. Their
// draws and rounding differ, so it asks for equal quality and not equal bytes.
// The inputs are small enough for an emulated GPU. open is called for each
// test, and closes its backend when that test ends.
func Compare(t *testing.T, spec models.Spec, reference kernels.Backend, open func(*testing.T) kernels.Backend) {
	eachSubject(t, spec, reference, effort{rows: 96, iterations: 10}, func(t *testing.T, want subject) {
		s := want
		s.backend = open(t)
		var err error
		s.model, err = s.fit(t.Context(), t, nil)
		must(t, err)
		t.Run("quality", func(t *testing.T) { s.compareQuality(t, want) })
		t.Run("predictions", func(t *testing.T) { s.comparePredictions(t, want) })
		t.Run("repeated and resumed", s.checkRepeat)
		if s.setting == "" {
			t.Run("errors", func(t *testing.T) { s.compareErrors(t, want) })
		}
		must(t, models.Release(want.model))
	})
}

// compareQuality scores both fits on the reference backend.
func (s subject) compareQuality(t *testing.T, want subject) {
	main := func(model models.Model) models.Score {
		scores, err := model.Score(t.Context(), want.backend, s.set)
		must(t, err)
		return scores[0]
	}
	got, reference := main(s.model), main(want.model)
	if math.Abs(got.Value-reference.Value) <= 0.1*math.Abs(reference.Value) {
		return
	}
	// A sampler's score on so few rows may vary by more, and must then lie among the reference's own.
	least, most := reference.Value, reference.Value
	for seed := range uint64(8) {
		model, err := want.fit(t.Context(), t, func(_ models.Config, o *train.Options) { o.Seed = 100 + seed })
		must(t, err)
		least, most = min(least, main(model).Value), max(most, main(model).Value)
	}
	if t.Logf("the %s is %g, and the reference's from %g to %g over seeds", got.Name, got.Value, least, most); !(got.Value >= least && got.Value <= most) {
		t.Fail()
	}
}

// comparePredictions runs the reference's model on both backends.
func (s subject) comparePredictions(t *testing.T, reference subject) {
	set := s.set.Slice(0, 20)
	got, want := s.predict(t, reference.model, set), reference.predict(t, reference.model, set)
	differ := 0
	for r := range want.Best {
		if got.Best[r] != want.Best[r] {
			differ++
		}
	}
	if differ > set.Rows()/10 {
		t.Errorf("%d of %d rows have another leading component", differ, set.Rows())
	}
	if want.Weights == nil {
		return
	}
	distance := 0.0
	for i, w := range want.Weights.Values {
		distance += math.Abs(float64(got.Weights.Values[i]-w)) / float64(len(want.Weights.Values))
	}
	if !(distance < 0.05) {
		t.Errorf("the weights differ by %g on average", distance)
	}
}

// checkRepeat fits again, with one interruption.
func (s subject) checkRepeat(t *testing.T) {
	path := t.TempDir() + "/checkpoint"
	if _, _, err := s.fitFor(t, path, s.iterations/2); err == nil {
		t.Fatal("the fit was not interrupted")
	}
	model, _, err := s.fitFor(t, path, -1)
	if must(t, err); !bytes.Equal(saved(t, model), saved(t, s.model)) {
		t.Error("the second fit's file differs from the first's")
	}
}

// compareErrors checks that the backends refuse the same inputs in the same words.
func (s subject) compareErrors(t *testing.T, reference subject) {
	for _, o := range append(s.oddities()[1:], s.invalid()...) {
		_, got := s.fitOddity(t, o)
		if _, want := reference.fitOddity(t, o); (got == nil) != (want == nil) || got != nil && got.Error() != want.Error() {
			t.Errorf("%s gives %v, and on the reference %v", o.name, got, want)
		}
	}
}
