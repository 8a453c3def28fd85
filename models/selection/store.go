package selection

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// store keeps fits in a folder. A file's name ends in a digest of the data and
// the settings, so a changed run neither reuses nor replaces an earlier one's.
type store struct {
	dir      string
	spec     models.Spec
	training *data.Set
	// digest covers all of the training set that reaches a model file.
	digest []byte
}

func newStore(dir string, spec models.Spec, training *data.Set) store {
	s := store{dir: dir, spec: spec, training: training}
	if dir != "" {
		h := sha256.New()
		// Strings and integers always encode, and a hash takes any write.
		_ = json.NewEncoder(h).Encode([]any{training.Hash(), training.Schema, training.Schema.Columns, training.IDs, training.Labels, training.Times})
		s.digest = h.Sum(nil)
	}
	return s
}

// obtain loads the model that config describes, or else fits and keeps it.
func (s store) obtain(ctx context.Context, backend kernels.Backend, config models.Config, fit *Fit) (models.Model, error) {
	if s.dir == "" {
		return config.Fit(ctx, backend, s.training)
	}
	settings, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(append(settings, s.digest...))
	fit.Path = filepath.Join(s.dir, fmt.Sprintf("%s-k%d-seed%d-%x.gpufit", s.spec.Name, fit.Size, fit.Seed, digest[:6]))
	opts := config.Training()
	model, err := models.Load(fit.Path, s.spec)
	if fit.Reused = err == nil; fit.Reused {
		return model, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		opts.Noticef("fitting again: %v", err)
	}
	opts.Checkpoint.Path, opts.Checkpoint.Resume = fit.Path+".checkpoint", true
	if model, err = config.Fit(ctx, backend, s.training); err != nil {
		return nil, err
	}
	if err := models.SaveOrRescue(fit.Path, model); err != nil {
		return nil, err
	}
	return model, opts.Checkpoint.Remove()
}
