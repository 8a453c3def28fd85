package models

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
)

// A slice has at most sliceRows rows, and at most sliceValues results unless
// that would leave it under minSliceRows.
const (
	sliceRows    = 1 << 17
	sliceValues  = 1 << 23
	minSliceRows = 1 << 10
)

// PredictSlices predicts set a slice of rows at a time, in order, so that the
// results of a large input are never all in memory. visit may keep what it gets.
func PredictSlices(ctx context.Context, backend kernels.Backend, model Model, set *data.Set, opts PredictOptions, visit func(rows *data.Set, p *Prediction) error) error {
	step := min(max(sliceValues/model.Common().Size(), minSliceRows), sliceRows)
	return PredictSlicesOf(ctx, backend, model, set, step, opts, visit)
}

// PredictSlicesOf is PredictSlices with step rows, and at least one, in each slice.
func PredictSlicesOf(ctx context.Context, backend kernels.Backend, model Model, set *data.Set, step int, opts PredictOptions, visit func(rows *data.Set, p *Prediction) error) error {
	step = max(step, 1)
	for lo := 0; lo < set.Rows(); lo += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := set
		if set.Rows() > step {
			rows = set.Slice(lo, min(lo+step, set.Rows()))
		}
		p, err := model.Predict(ctx, backend, rows, opts)
		if err != nil {
			return err
		}
		if err := visit(rows, p); err != nil {
			return err
		}
	}
	return nil
}

// CheckColumns validates set, and that it has the columns of the model.
func (m *Fitted) CheckColumns(set *data.Set) error {
	if m.Schema.Ratings != nil { // whose users and items are matched by id
		if set.Ratings == nil {
			return errors.New("the model is of ratings, and the input has none")
		}
		return set.ValidateAny()
	}
	if err := set.Validate(); err != nil {
		return err
	}
	if m.Schema.Tensors != nil {
		return data.MatchTensors(set.Schema.AsTensors(set.Cols()), m.Schema.Tensors)
	}
	if set.Cols() != m.Schema.Width {
		return fmt.Errorf("the input has %d columns or words, but the model has %d", set.Cols(), m.Schema.Width)
	}
	if theirs, ours := set.Schema.Columns, m.Schema.Columns; theirs != nil && ours != nil {
		for c := range ours {
			if theirs[c] != ours[c] {
				return fmt.Errorf("column %d of the input is %q, but the model's is %q: read the input with the model's schema", c+1, theirs[c], ours[c])
			}
		}
	}
	return nil
}

// ErrNoKnownWords is the error of CheckInput for text that shares no word with the model.
var ErrNoKnownWords = errors.New("the input has none of the model's words: check that it is the right file, text column and vocabulary")

// CheckInput refuses a whole input that the model can say nothing about: one
// with other columns, no rows, or no word that the model knows. Predict itself
// takes such rows, since they occur within good input.
func (m *Fitted) CheckInput(set *data.Set) error {
	if err := m.CheckColumns(set); err != nil {
		return err
	}
	if set.Rows() == 0 {
		return errors.New("the input has no rows")
	}
	if known, _ := CountWords(set); m.Summary.Words && known == 0 {
		return ErrNoKnownWords
	}
	return nil
}

// CountWords returns how many tokens a set of text or counts holds, and how
// many were skipped as unknown when it was read.
func CountWords(set *data.Set) (known, unknown float64) {
	var counts []float32
	switch {
	case set.Corpus != nil:
		known = float64(len(set.Corpus.Words))
	case set.Sparse != nil:
		counts = set.Sparse.Values
	case set.Dense != nil:
		counts = set.Dense.Values
	}
	for _, n := range counts {
		known += float64(n)
	}
	for _, n := range set.Unknown {
		unknown += float64(n)
	}
	return known, unknown
}

// Lengths returns the number of tokens in each row of a set of text or counts.
func Lengths(set *data.Set) []float64 {
	lengths := make([]float64, set.Rows())
	for r := range lengths {
		var counts []float32
		switch {
		case set.Corpus != nil:
			lengths[r] = float64(len(set.Corpus.Doc(r)))
		case set.Sparse != nil:
			_, counts = set.Sparse.Row(r)
		case set.Dense != nil:
			counts = set.Dense.Row(r)
		}
		for _, n := range counts {
			lengths[r] += float64(n)
		}
	}
	return lengths
}

// Evaluate returns the model's own scores on set. Where set has classes, it adds
// how well each row's leading component agrees with them.
func Evaluate(ctx context.Context, backend kernels.Backend, model Model, set *data.Set) ([]Score, error) {
	if err := model.Common().CheckInput(set); err != nil {
		return nil, err
	}
	scores, err := model.Score(ctx, backend, set)
	if err != nil || !model.Common().Summary.LabelsAreClasses() || !slices.ContainsFunc(set.Labels, func(label string) bool { return label != "" }) {
		return scores, err
	}
	blind := *set // A covariate may be the labels, or give them away.
	blind.Covariates = nil
	best, err := Assign(ctx, backend, model, &blind)
	if err != nil {
		return nil, err
	}
	agreement, err := eval.Labels(best, set.Labels)
	if err != nil {
		return nil, err
	}
	return append(scores,
		Score{Name: "purity", Value: agreement.Purity},
		Score{Name: "matched_purity", Value: agreement.MatchedPurity},
		Score{Name: "conditional_entropy", Value: agreement.ConditionalEntropy, Minimize: true},
		Score{Name: "nmi", Value: agreement.NMI},
	), nil
}

// Assign returns each row's leading component, or -1 where it has none.
func Assign(ctx context.Context, backend kernels.Backend, model Model, set *data.Set) ([]int32, error) {
	best := make([]int32, 0, set.Rows())
	err := PredictSlices(ctx, backend, model, set, PredictOptions{}, func(_ *data.Set, p *Prediction) error {
		best = append(best, p.Best...)
		return nil
	})
	return best, err
}
