package nmf

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nonneg"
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
	return f, pair.NNDSVD(ctx, f, cfg.Seed)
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
