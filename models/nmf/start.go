package nmf

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/svd"
)

// start returns the first factors.
func start(ctx context.Context, pair *nonneg.Pair, cfg Config, unit float64) (nonneg.Factors, error) {
	x := pair.Run.Matrix()
	if cfg.StartW != nil {
		return given(x, cfg, unit)
	}
	totals, err := memory.Bulk[float64](int64(x.Len(nonneg.W)))
	if err != nil {
		return nonneg.Factors{}, err
	}
	f, err := nonneg.Random(pair.Backend, nonneg.MarginsInto(totals, x), cfg.Components, cfg.Seed)
	if memory.Release(totals); err != nil || cfg.Init == Random {
		return f, err
	}
	top, err := svd.Top(ctx, pair.Backend, pair.Run, min(cfg.Components, x.Len(nonneg.W), x.Len(nonneg.H)), random.New(cfg.Seed, "nndsvd"))
	if err != nil {
		return f, err
	}
	defer top.Release()
	nndsvd(f, top)
	return f, nil
}

func given(x kernels.Matrix, cfg Config, unit float64) (f nonneg.Factors, err error) {
	if err := cmp.Or(kernels.ValidateCopy(cfg.StartW, x.Len(nonneg.W), cfg.Components), kernels.ValidateCopy(cfg.StartH, cfg.Components, x.Len(nonneg.H))); err != nil {
		return f, fmt.Errorf("the given start: %w", err)
	}
	for side, m := range []*data.Dense{cfg.StartW, cfg.StartH.Transposed()} {
		if err := cmp.Or(m.Validate(), nonneg.CheckAmounts("values", m.Values)); err != nil {
			return f, fmt.Errorf("the given start: %w", err)
		}
		f[side] = &data.Dense{Rows: m.Rows, Cols: m.Cols}
		if f[side].Values, err = divided(m.Values, math.Sqrt(unit)); err != nil {
			return f, err
		}
	}
	return f, nil
}

// nndsvd replaces each component of f by the larger of the two non-negative parts
// of a singular pair, but by no less than half its random values. Components
// past the matrix's rank have only those.
func nndsvd(f nonneg.Factors, top *svd.Result) {
	vectors := nonneg.Factors{top.Left, top.Right}
	var squares [2][][2]float64 // by side and component: of the positive and the negative part
	for side, m := range vectors {
		squares[side] = make([][2]float64, m.Cols)
		for r := range m.Rows {
			for k, v := range m.Row(r) {
				squares[side][k][math.Float32bits(v)>>31] += float64(v) * float64(v)
			}
		}
	}
	for side, m := range vectors {
		scales := make([]float32, f[side].Cols)
		for k, value := range top.Values {
			own, other, part, sign := squares[side][k], squares[1-side][k], 0, 1.0
			if own[1]*other[1] > own[0]*other[0] {
				part, sign = 1, -1
			}
			if own[part] > 0 {
				scales[k] = float32(sign * math.Sqrt(value*math.Sqrt(other[part]/own[part])))
			}
		}
		for r := range m.Rows {
			row := f[side].Row(r)
			for k := range row {
				// An empty row or column stays at zero, whatever rounding left in its vectors.
				if row[k] /= 2; k < m.Cols && row[k] > 0 {
					row[k] = max(row[k], scales[k]*m.Row(r)[k])
				}
			}
		}
	}
}
