package modeltest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Sample is a tiny fit of one variant of a model, for tests of the files that it leaves.
type Sample struct {
	Name string
	Set  *data.Set
	// Model is the saved model, and Checkpoint the same fit before its last iteration.
	Model, Checkpoint []byte

	subject subject
}

// Samples fits every variant of a model to every kind of input that it takes.
func Samples(t *testing.T, spec models.Spec, backend kernels.Backend) (all []Sample) {
	e := effort{rows: 120, iterations: 6}
	sets := inputs(t, spec, e.rows)
	for _, s := range variants(spec) {
		for _, set := range sets {
			s.effort, s.set, s.backend = e, set, backend
			model, total, err := s.fitFor(t, "", -1)
			if err != nil {
				continue // Run checks that each variant takes some input.
			}
			path := filepath.Join(t.TempDir(), "checkpoint")
			if _, _, err := s.fitFor(t, path, total-1); !errors.As(err, new(*train.Interrupted)) {
				t.Fatalf("%s, cancelled before its last iteration, gave %v", s.name(), err)
			}
			checkpoint, err := os.ReadFile(path)
			must(t, err)
			all = append(all, Sample{s.name(), set, saved(t, model), checkpoint, s})
		}
	}
	if all == nil {
		t.Fatalf("%s cannot be fitted", spec.Name)
	}
	return all
}

// Resume finishes the sample's fit from the checkpoint at path.
func (s Sample) Resume(t *testing.T, path string) (models.Model, error) {
	model, _, err := s.subject.fitFor(t, path, -1)
	return model, err
}
