package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/kernels"
)

func add(isa asm.ISA) {
	begin("add"+isa.Name, "func(sum, part []float32)")
	eachVector(isa, func(at []operand.Mem) {
		sum := isa.Load(at[0])
		build.VADDPS(at[1], sum, sum)
		build.VMOVUPS(sum, at[0])
	}, "sum", "part")
}

func divide(isa asm.ISA) {
	begin("divide"+isa.Name, "func(means, values []float32)")
	eachVector(isa, func(at []operand.Mem) {
		mean := isa.Load(at[0])
		build.VMAXPS(asm.Constant(kernels.MinMean), mean, mean)
		build.VDIVPS(mean, isa.Load(at[1]), mean)
		build.VMOVUPS(mean, at[0])
	}, "means", "values")
}

func extrapolate(isa asm.ISA) {
	begin("extrapolate"+isa.Name, "func(dst, from, to []float32, step float32)")
	step, zero := isa.FloatParam("step"), isa.Zero()
	eachVector(isa, func(at []operand.Mem) {
		to, move := isa.Load(at[2]), isa.Vec()
		build.VSUBPS(at[1], to, move)
		build.VFMADD231PS(step, move, to)
		build.VMAXPS(to, zero, to)
		build.VMOVUPS(to, at[0])
	}, "dst", "from", "to")
}

func scale(isa asm.ISA, name string, geometric bool) {
	begin(name+isa.Name, "func(own, sum, rate, totals []float32, prior, l2 float32)")
	prior, l2 := isa.FloatParam("prior"), isa.FloatParam("l2")
	reach := isa.Load(asm.Constant(2))
	build.VDIVPS(l2, reach, reach)
	eachVector(isa, func(at []operand.Mem) {
		own, sum, rate, count, next := isa.Load(at[0]), isa.Load(at[1]), isa.Load(at[2]), isa.Vec(), isa.Vec()
		most := isa.Vec()
		build.VMAXPS(asm.Constant(kernels.MinMean), rate, rate)
		build.VMOVAPS(own, most)
		build.VFMADD231PS(reach, rate, most)
		build.VFMADD231PS(l2, own, rate)
		build.VMOVAPS(prior, count)
		build.VFMADD231PS(own, sum, count)
		build.VDIVPS(rate, count, next)
		build.VMINPS(next, most, next)
		build.VADDPS(at[3], next, own)
		build.VMOVUPS(own, at[3])
		if geometric {
			build.VDIVPS(rate, isa.ExpDigamma(count), next)
		}
		build.VMINPS(asm.Constant(kernels.MinFactor), sum, sum)
		build.VMAXPS(next, sum, next)
		build.VMOVUPS(next, at[0])
	}, "own", "sum", "rate", "totals")
}

func logRatios(isa asm.ISA) {
	begin("logRatios"+isa.Name, "func(means, values []float32)")
	eachVector(isa, func(at []operand.Mem) {
		mean, x, gap := isa.Load(at[0]), isa.Load(at[1]), isa.Vec()
		build.VMAXPS(asm.Constant(kernels.MinMean), mean, mean)
		build.VMAXPS(asm.Constant(kernels.MinMean), x, x)
		build.VSUBPS(mean, x, gap)
		build.VMOVUPS(isa.LogQuotient(x, mean, gap), at[0])
	}, "means", "values")
}

// rises follows update.rises.
func rises(isa asm.ISA) {
	begin("rises"+isa.Name, "func(means, values []float32)")
	eachVector(isa, func(at []operand.Mem) {
		a, n, b, rise, term := isa.Load(at[0]), isa.Load(at[1]), isa.Vec(), isa.Zero(), isa.Vec()
		build.VMAXPS(asm.Constant(kernels.MinMean), a, a)
		// next returns a·b for b = a + n, which is never subnormal.
		next := func(first bool) reg.VecVirtual {
			if !first {
				build.VADDPS(asm.Constant(1), a, a)
			}
			product := isa.Vec()
			if build.VADDPS(a, n, b); first {
				build.VMAXPS(asm.Constant(1e-12), b, b)
			}
			build.VMULPS(a, b, product)
			return product
		}
		// Two steps share a division.
		for pair := range 2 {
			u, v := next(pair == 0), next(false)
			build.VMINPS(asm.Constant(1e19), u, u)
			build.VMINPS(asm.Constant(1e19), v, v)
			build.VADDPS(u, v, term)
			build.VMULPS(u, v, u)
			build.VDIVPS(u, term, term)
			build.VFMADD231PS(n, term, rise)
		}
		p, q, series := isa.Load(asm.Constant(1)), isa.Vec(), isa.Vec()
		build.VDIVPS(next(false), p, p)
		build.VMULPS(n, p, term)
		build.VMULPS(a, p, q)
		build.VMULPS(b, p, p)
		build.VADDPS(isa.LogQuotient(b, a, n), rise, rise)
		build.VMULPS(p, p, series)
		build.VFMADD231PS(q, q, series)
		build.VMULPS(asm.Constant(-1.0/120), series, series)
		build.VADDPS(asm.Constant(1.0/12), series, series)
		build.VADDPS(p, q, q)
		build.VFMADD213PS(asm.Constant(0.5), q, series)
		build.VFMADD231PS(series, term, rise)
		build.VMOVUPS(rise, at[0])
	}, "means", "values")
}
