package selection

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// Consensus is the model that one size's fits agree on.
type Consensus struct {
	Size int
	// Path is its file, where the options name a folder. Otherwise Model is set.
	Path  string
	Model models.Model
}

// consensus joins the kept models, which are those of fits, and lets go of them.
func (s *study) consensus(ctx context.Context, set *data.Set, fits []Fit) (Consensus, error) {
	c, members := Consensus{Size: fits[0].Size}, s.kept
	s.kept = nil
	config, err := configure(s.config, c.Size, s.config.Training().Seed)
	if err != nil {
		return c, err
	}
	model, err := config.(models.Ensemble).Consensus(ctx, s.backend, set, members)
	if err != nil || s.dir == "" {
		c.Model = model
		return c, err
	}
	// As with the fits, a run on other data or settings replaces no earlier one's file.
	sources := set.Hash()
	for _, fit := range fits {
		sources += filepath.Base(fit.Path)
	}
	digest := sha256.Sum256([]byte(sources))
	c.Path = filepath.Join(s.dir, fmt.Sprintf("%s-k%d-consensus-%x.gpufit", s.spec.Name, c.Size, digest[:6]))
	return c, models.SaveOrRescue(c.Path, model)
}
