package nonneg

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/svd"
)

// Random returns positive factors whose product has about the given margins. A
// row or column with nothing in it gets zeros.
func Random(backend kernels.Backend, margins [2][]float64, rank int, seed uint64) (f Factors, err error) {
	total := floats.SumCompensated(margins[W])
	// The two sides get equal sizes, so that a penalty weighs alike on both.
	balance := math.Sqrt(length(margins[H]) / length(margins[W]))
	for _, side := range Sides {
		if f[side], err = data.NewBulkDense(len(margins[side]), rank); err != nil {
			return f, err
		}
		key, m := random.New(seed, "non-negative start").At(int64(side)), f[side]
		scale := 2 * [2]float64{balance, 1 / balance}[side] / math.Sqrt(total*float64(rank))
		parallel.Ranges(kernels.HostThreads(backend), m.Rows, 1024, func(_, lo, hi int) {
			for i := lo * rank; i < hi*rank; i++ {
				m.Values[i] = float32(scale * margins[side][i/rank] * key.At(int64(i)).Float())
			}
		})
	}
	return f, nil
}

func length(values []float64) (norm float64) {
	for _, v := range values {
		norm += v * v
	}
	return math.Sqrt(norm)
}

// NNDSVD moves the Random factors f to the matrix's leading singular vectors (Boutsidis
// and Gallopoulos 2008). The matrix's FactorCols must count svd.FactorCols.
func (p *Pair) NNDSVD(ctx context.Context, f Factors, seed uint64) error {
	x := p.Run.Matrix()
	top, err := svd.Top(ctx, p.Backend, p.Run, min(p.Rank, x.Len(W), x.Len(H)), random.New(seed, "nndsvd"))
	if err != nil {
		return err
	}
	defer top.Release()
	takeParts(f, top)
	return nil
}

// takeParts replaces each component of f by the larger of the two non-negative parts
// of a singular pair, but by no less than half its random values. Components
// past the matrix's rank have only those.
func takeParts(f Factors, top *svd.Result) {
	vectors := Factors{top.Left, top.Right}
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
