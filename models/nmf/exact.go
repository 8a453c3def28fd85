package nmf

import (
	"math"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
)

// exact reports whether the objective is negligible beside every column. An error
// that tends to 0 goes on falling by large fractions, so its change never ends a fit.
func (t *hals) exact() (_ bool, err error) {
	if t.Best >= t.tolerance*t.halfNorm {
		return false, nil
	}
	if t.faintest == 0 {
		t.faintest, err = faintestColumn(t.Run.Matrix())
	}
	return t.Best < t.tolerance*t.faintest, err
}

// faintestColumn returns the least ½·rows·mean² of the columns that are not empty.
// Unlike ½‖X‖², it is not swollen by a column in other units, nor much by a row of totals.
func faintestColumn(x kernels.Matrix) (float64, error) {
	rows, err := memory.Bulk[float64](int64(x.Len(nonneg.W)))
	if err != nil {
		return 0, err
	}
	defer memory.Release(rows)
	least := math.Inf(1)
	for _, total := range nonneg.MarginsInto(rows, x)[nonneg.H] {
		if total > 0 {
			least = min(least, total)
		}
	}
	return least * least / float64(2*len(rows)), nil
}
