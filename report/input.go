package report

import (
	"context"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/describe"
)

// maxPoints is the most rows drawn on a clustering's plane.
const maxPoints = 5000

// view is a model with what an input adds to it.
type view struct {
	*models.Fitted
	// input is nil where there is none. training says that it is what the model
	// was fitted to, and seen is its own summary, where one was needed.
	input    *data.Set
	training bool
	seen     models.Summary
	// sample is the rows to draw, and sampleBest their clusters.
	sample     []int
	sampleBest []int32
	scatter    *scatter
	// validation is of an input that has labels and was not trained on.
	validation *models.Validation
}

func (v *view) apply(ctx context.Context, backend kernels.Backend, model models.Model, set *data.Set) (err error) {
	if err := v.CheckInput(set); err != nil {
		return err
	}
	v.input, v.training = set, set.Matches(v.InputHash) && set.Rows() == v.Summary.Rows
	if set.Ratings != nil { // A rating has no scores or label of its own to show.
		return nil
	}
	if v.Summary.Clusters != nil {
		v.sample = spread(set.Rows(), maxPoints)
		if v.sampleBest, err = models.Assign(ctx, backend, model, set.Pick(v.sample)); err != nil {
			return err
		}
	}
	if v.Summary.HasLoadings() {
		if v.scatter, err = newScatter(ctx, backend, model, set); err != nil {
			return err
		}
	}
	if validator, ok := model.(models.Validator); ok && !v.training {
		if v.validation, err = validator.Validate(ctx, backend, set); err != nil {
			return err
		}
	}
	if set.Labels == nil && set.Times == nil && !v.ownTypical() {
		return nil
	}
	v.seen, err = describe.Input(ctx, backend, model, set)
	return err
}

// ownTypical reports whether the typical rows are found anew in the input.
func (v *view) ownTypical() bool {
	return v.input != nil && !v.training && v.Summary.Clusters == nil && v.input.Ratings == nil
}

// spread picks up to limit of n rows: one at random from each of equal runs.
func spread(n, limit int) []int {
	rows, key := make([]int, min(n, limit)), random.New(0, "report points")
	for i := range rows {
		lo, hi := i*n/len(rows), (i+1)*n/len(rows)
		rows[i] = lo + key.At(int64(i)).Below(hi-lo)
	}
	return rows
}

// grouping prefers the input's groups to the model's. It is nil without either.
func (v *view) grouping(fromInput, fromModel []models.Group) *grouping {
	groups := fromModel
	if len(fromInput) > 0 {
		groups = fromInput
	}
	g := &grouping{FromInput: len(fromInput) > 0}
	for _, source := range groups {
		// A group whose rows are all empty has no shares, which is not shares of 0.
		if slices.Max(source.Shares) > 0 {
			g.Groups = append(g.Groups, group{Name: source.Name, Rows: source.Rows, Shares: source.Shares})
		}
	}
	if g.Groups == nil {
		return nil
	}
	return g
}
