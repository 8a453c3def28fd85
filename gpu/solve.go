//go:build gpu

package gpu

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/kernels"
)

// solveChunk is as in kernels/cuda/solve.cu.
const solveChunk = 32

// orNull returns the values of a factor that may be absent.
func (f *factor) orNull() buffer[float32] {
	if f == nil {
		return buffer[float32]{}
	}
	return f.values
}

func (r *matrixRun) Solve(spec kernels.Solve) error {
	f, err := kernels.OwnSolve[*factor](spec, r.matrix)
	if err != nil {
		return err
	}
	b, s, n := r.backend, &r.sides[spec.Side], f.Out.cols
	quads := ceilDiv(n+1, 4)
	square := 4 * quads * (4*quads + 1)
	parts, partsErr := r.parts.reserve(b, s.parts*square)
	prior, priorErr := f.Out.floats.reserve(f.Out.backend, n*n+n)
	if err := cmp.Or(partsErr, priorErr, prior.upload(slices.Concat(spec.Precision, spec.Shift))); err != nil {
		return err
	}
	common := []any{n, f.Out.stride, prior, spec.Noise, f.Scales.orNull(), spec.Draw, spec.Key, f.Out.values, f.Variances.orNull(), f.Errors.values, parts}
	g := grid{blocks: int(s.targets.length), threads: ceilDiv(quads*(quads+1)/2, warpSize) * warpSize, shared: 4 * (solveChunk*4*quads + square)}
	err = b.launch("solve.segments", g, append(common, s.starts, s.targets, s.index, s.values, f.Other.values, f.OtherScales.orNull(), f.OtherVariances.orNull())...)
	if g.blocks = int(s.longRows.length); err != nil {
		return err
	}
	return b.launch("solve.long_rows", g, append(common, s.longRows, s.firstParts)...)
}
