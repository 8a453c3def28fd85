package nonneg

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/svd"
)

// Counts is a Pair on a training set of counts.
type Counts struct {
	*Pair
	// Margins are the totals of the rows and of the columns, and Total is of all.
	Margins [2][]float64
	Total   float64
}

// OpenCounts checks and uploads the named model's training set. The caller closes the result.
func OpenCounts(backend kernels.Backend, model string, set *data.Set, rank int) (*Counts, error) {
	if err := CheckTraining(model, set); err != nil {
		return nil, err
	}
	x, err := CountsOf(set)
	if err != nil {
		return nil, err
	}
	c := &Counts{Margins: Margins(x)}
	if c.Total = floats.Sum(c.Margins[W]); c.Total == 0 {
		return nil, ErrAllZero
	}
	x.FactorCols = svd.FactorCols(rank)
	c.Pair, err = Open(backend, x, rank)
	return c, err
}

// SetStart sets the factors by NNDSVD. From random ones, short documents keep the topics that they were dealt.
func (c *Counts) SetStart(ctx context.Context, seed uint64) error {
	f, err := Random(c.Backend, c.Margins, c.Rank, seed)
	defer f.Release()
	if err == nil {
		err = c.NNDSVD(ctx, f, seed)
	}
	if err != nil {
		return err
	}
	return c.Set(f)
}

// CountsFor checks the arguments of a Predict or a Score, and returns the set's counts.
func CountsFor(ctx context.Context, m *models.Fitted, set *data.Set, opts models.PredictOptions) (kernels.Matrix, error) {
	if err := CheckApply(ctx, m, set, opts); err != nil {
		return kernels.Matrix{}, err
	}
	return CountsOf(set)
}

// CountsOf returns a valid set's values, which must be counts.
func CountsOf(set *data.Set) (kernels.Matrix, error) {
	x := kernels.Matrix{Sparse: set.Counts()}
	return x, refuse(set, x, func(v float32) bool { return !(v >= 0 && v <= data.MaxDocTokens) || v != float32(int32(v)) },
		fmt.Sprintf("whole counts from 0 to %d", data.MaxDocTokens))
}

// SumOver returns the sum of f over the stored counts of x, but for its zeros.
func SumOver(x kernels.Matrix, f func(count float64) float64) (sum float64) {
	var small [64]float64 // how often each occurs
	for _, v := range x.Values() {
		if v < float32(len(small)) {
			small[int(v)]++
		} else {
			sum += f(float64(v))
		}
	}
	for count := 1; count < len(small); count++ {
		sum += small[count] * f(float64(count))
	}
	return sum
}

// KLConstant is what a count x adds to the KL loss of a pass, beside −x·ln μ.
func KLConstant(x float64) float64 { return x*math.Log(x) - x }
