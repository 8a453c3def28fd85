package nmf

import (
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/terms"
)

// problem says how an input becomes the matrix that is factorised, and what is minimised.
type problem struct {
	Loss         Loss          `json:"loss"`
	ZerosMissing bool          `json:"zeros_missing"`
	Terms        terms.Weights `json:"terms"`
	// Unit divides the values, to bring very large or small ones to where products
	// of float32s hold. It is a power of 4, and most often 1.
	Unit float64 `json:"unit"`
	// L1 and L2 are the penalties in that unit.
	L1 float32 `json:"l1"`
	L2 float32 `json:"l2"`
}

// input is a matrix to factorise. Where observed is set, entries that it does not store are missing.
type input struct {
	kernels.Matrix
	observed bool
}

func (x input) entries() float64 {
	if x.observed {
		return float64(len(x.Values()))
	}
	return float64(x.Len(kernels.ByRows)) * float64(x.Len(kernels.ByColumns))
}

// learnProblem settles the weighting and the unit on a training set.
func learnProblem(set *data.Set, cfg Config) (problem, input, error) {
	p := problem{Loss: cfg.Loss, ZerosMissing: cfg.ZerosMissing, Terms: terms.Weights{Weighting: cfg.Weighting}, Unit: 1}
	if cfg.Weighting == Auto {
		if p.Terms.Weighting = terms.Unweighted; set.Schema.Tokenizer != nil && cfg.Loss == Frobenius {
			p.Terms.Weighting = terms.TFIDF
		}
	}
	x, err := p.read(set)
	if err != nil {
		return p, x, err
	}
	p.Terms = terms.Learn(p.Terms.Weighting, kernels.Points{Sparse: x.Sparse})
	if x, err = p.weigh(x, set); err != nil {
		return p, x, err
	}
	largest, positive := survey(x.Values())
	if positive == 0 {
		return p, x, nonneg.ErrAllZero
	}
	if largest < 0x1p-10 || largest > 0x1p24 {
		p.Unit = math.Pow(4, math.Round(math.Log2(float64(largest))/2))
	}
	// Each factor takes the root of the unit.
	p.L1, p.L2 = float32(float64(cfg.L1)*math.Sqrt(p.Unit)/p.lossUnit()), float32(float64(cfg.L2)*p.Unit/p.lossUnit())
	// A sparse copy takes 16 bytes for each entry, by rows and by columns.
	if x.Dense != nil && positive < len(x.Values())/10 && (!memory.Capped() || 16*int64(positive) <= memory.Limit()/4) {
		x.Matrix = kernels.Matrix{Sparse: set.Counts()}
	}
	x, err = p.inUnit(x)
	return p, x, err
}

// survey returns the largest of some values that are not negative, and how many are above 0.
func survey(values []float32) (largest float32, positive int) {
	var most uint32
	for _, v := range values {
		bits := math.Float32bits(v) &^ (1 << 31)
		most, positive = max(most, bits), positive+int(-bits>>31)
	}
	return math.Float32frombits(most), positive
}

// lossUnit converts the loss to the input's units.
func (p *problem) lossUnit() float64 {
	if p.Loss == Frobenius {
		return p.Unit * p.Unit
	}
	return p.Unit
}

// matrix returns the matrix of a set other than the training one.
func (p *problem) matrix(set *data.Set) (input, error) {
	x, err := p.read(set)
	if err == nil {
		x, err = p.weigh(x, set)
	}
	if err != nil {
		return x, err
	}
	return p.inUnit(x)
}

// read leaves out the missing entries.
func (p *problem) read(set *data.Set) (input, error) {
	x, err := nonneg.MatrixOf(set)
	weighted := p.Terms.Weighting != terms.Unweighted
	switch {
	case err != nil:
		return input{}, err
	case set.Missing && weighted:
		return input{}, errors.New("counts with missing cells cannot be weighted")
	case p.ZerosMissing:
		return input{nonneg.Filter(x, func(_ int, v float32) bool { return v > 0 }), true}, nil
	case set.Missing && x.Dense != nil:
		return input{nonneg.Filter(x, func(_ int, v float32) bool { return v >= 0 }), true}, nil
	case set.Missing:
		return input{x, true}, nil
	case weighted && x.Dense != nil:
		x = kernels.Matrix{Sparse: set.Counts()}
	}
	return input{Matrix: x}, nil
}

func (p *problem) weigh(x input, set *data.Set) (_ input, err error) {
	if p.Terms.Weighting == terms.Unweighted {
		return x, nil
	}
	if x.Sparse, err = p.Terms.Weigh(x.Sparse, set); err != nil {
		return x, err
	}
	for r := range x.Sparse.Rows() {
		_, values := x.Sparse.Row(r)
		terms.Normalize(values)
	}
	return x, nil
}

func (p *problem) inUnit(x input) (input, error) {
	if p.Unit == 1 {
		return x, nil
	}
	values, err := divided(x.Values(), p.Unit)
	if x.Dense != nil {
		x.Dense = &data.Dense{Rows: x.Dense.Rows, Cols: x.Dense.Cols, Values: values}
	} else {
		x.Sparse = &data.Sparse{Cols: x.Sparse.Cols, Offsets: x.Sparse.Offsets, Index: x.Sparse.Index, Values: values}
	}
	return x, err
}

// divided returns a memory.Bulk copy of values, divided by a number.
func divided(values []float32, by float64) ([]float32, error) {
	out, err := memory.Bulk[float32](int64(len(values)))
	for i := range out {
		out[i] = float32(float64(values[i]) / by)
	}
	return out, err
}

func (p *problem) divergence() kernels.Divergence {
	if p.Loss == KL {
		return kernels.KL
	}
	return kernels.Frobenius
}

// loss returns the loss without the penalties, in the problem's unit.
func (p *problem) loss(pair *nonneg.Pair, observed bool) (float64, error) {
	if p.Loss == Frobenius {
		return pair.HalfSquares(observed)
	}
	loss, err := pair.Run.Loss(pair.Pass(nonneg.W, kernels.KL, observed))
	if !observed {
		loss += pair.Mass()
	}
	return max(loss, 0), err
}

// updateObserved makes multiplicative updates of one side, where entries are missing.
func (p *problem) updateObserved(pair *nonneg.Pair, side kernels.Side, repeats int) error {
	rule := kernels.Multiplicative{Rate: pair.Rates(side, float64(p.L1), 0), L2: p.L2}
	_, err := pair.Update(pair.Pass(side, p.divergence(), true), rule, repeats)
	return err
}

// normalEquations sets targets to the matrix times other, and returns other's Gram matrix.
func normalEquations(pair *nonneg.Pair, side kernels.Side, targets, other kernels.Factor) ([]float32, error) {
	gram, err := pair.Gram(other)
	if err != nil {
		return nil, err
	}
	single := make([]float32, len(gram))
	for i, g := range gram {
		single[i] = float32(g)
	}
	return single, pair.Run.Multiply(side, targets, other)
}
