// Package nonneg holds what the non-negative factorisations X ≈ W·H share: their
// input, a pair of factors on a backend, the KL iteration, folding-in, and the
// form of their results.
//
// A fitted model's components are the rows of H, scaled to sum to 1 and ordered
// by their shares. A row's weights are so in the input's units, and X ≈ Weights·Components.
package nonneg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// ValidateRank checks a number of components.
func ValidateRank(rank int) error {
	return num.CheckCount("components", rank, 1, kernels.MaxNMFRank)
}

// CheckTraining refuses a set that the named model cannot be fitted to, whatever its values.
func CheckTraining(model string, set *data.Set) error {
	switch err := set.Validate(); {
	case err != nil:
		return err
	case set.Rows() == 0 || set.Cols() == 0:
		return errors.New("the input has no rows or no columns")
	case set.Weights != nil:
		return fmt.Errorf("%s does not take row weights", model)
	}
	return nil
}

// ErrAllZero is the error of a fit to an input with nothing in it.
var ErrAllZero = errors.New("the input has no words, and no value above 0, to fit")

// MatrixOf returns a valid set's values, none of which may be negative.
func MatrixOf(set *data.Set) (kernels.Matrix, error) {
	x := kernels.Matrix{Dense: set.Dense}
	if set.Dense == nil {
		x.Sparse = set.Counts()
	}
	return x, refuse(set, x, func(v float32) bool { return v < 0 }, "values that are not negative")
}

// refuse names the place of the first bad value.
func refuse(set *data.Set, x kernels.Matrix, bad func(float32) bool, needs string) error {
	at := slices.IndexFunc(x.Values(), bad)
	if at < 0 {
		return nil
	}
	row, col := at/set.Cols(), at%set.Cols()
	if x.Sparse != nil {
		after, _ := slices.BinarySearch(x.Sparse.Offsets, int64(at)+1)
		row, col = after-1, int(x.Sparse.Index[at])
	}
	column := fmt.Sprint(col + 1)
	if set.Schema.Columns != nil {
		column = set.Schema.Columns[col]
	}
	return fmt.Errorf("row %s, column %s is %v: this model needs %s", set.ID(row), column, x.Values()[at], needs)
}

// eachStored visits the stored values in order.
func eachStored(x kernels.Matrix, visit func(row, col int, v float32)) {
	for r := range x.Len(kernels.ByRows) {
		if x.Dense != nil {
			for c, v := range x.Dense.Row(r) {
				visit(r, c, v)
			}
			continue
		}
		index, values := x.Sparse.Row(r)
		for i, v := range values {
			visit(r, int(index[i]), v)
		}
	}
}

// Filter returns the stored values that keep accepts, as a sparse matrix.
func Filter(x kernels.Matrix, keep func(col int, v float32) bool) kernels.Matrix {
	m := &data.Sparse{Cols: x.Len(kernels.ByColumns), Offsets: make([]int64, x.Len(kernels.ByRows)+1)}
	eachStored(x, func(row, col int, v float32) {
		if keep(col, v) {
			m.Offsets[row+1]++
		}
	})
	for r := range m.Rows() {
		m.Offsets[r+1] += m.Offsets[r]
	}
	m.Index, m.Values = make([]uint32, 0, m.Offsets[m.Rows()]), make([]float32, 0, m.Offsets[m.Rows()])
	eachStored(x, func(_, col int, v float32) {
		if keep(col, v) {
			m.Index, m.Values = append(m.Index, uint32(col)), append(m.Values, v)
		}
	})
	return kernels.Matrix{Sparse: m}
}

// Margins returns the total of each row and of each column, by side.
func Margins(x kernels.Matrix) [2][]float64 {
	return MarginsInto(make([]float64, x.Len(kernels.ByRows)), x)
}

// MarginsInto is Margins, given room for the rows' totals.
func MarginsInto(rows []float64, x kernels.Matrix) [2][]float64 {
	cols := make([]float64, x.Len(kernels.ByColumns))
	for r := range rows {
		total := 0.0
		if x.Dense != nil {
			for c, v := range x.Dense.Row(r) {
				total, cols[c] = total+float64(v), cols[c]+float64(v)
			}
		} else {
			index, values := x.Sparse.Row(r)
			for i, v := range values {
				total, cols[index[i]] = total+float64(v), cols[index[i]]+float64(v)
			}
		}
		rows[r] = total
	}
	return [2][]float64{kernels.ByRows: rows, kernels.ByColumns: cols}
}
