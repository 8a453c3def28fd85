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
	step, zero := floatParam(isa, "step"), isa.Zero()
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
	prior, l2 := floatParam(isa, "prior"), floatParam(isa, "l2")
	eachVector(isa, func(at []operand.Mem) {
		own, sum, rate, count, next := isa.Load(at[0]), isa.Load(at[1]), isa.Load(at[2]), isa.Vec(), isa.Vec()
		build.VFMADD231PS(l2, own, rate)
		build.VMAXPS(asm.Constant(kernels.MinMean), rate, rate)
		build.VMOVAPS(prior, count)
		build.VFMADD231PS(own, sum, count)
		build.VDIVPS(rate, count, next)
		build.VADDPS(at[3], next, own)
		build.VMOVUPS(own, at[3])
		if geometric {
			build.VDIVPS(rate, expDigamma(isa, count), next)
		}
		build.VMINPS(asm.Constant(kernels.MinFactor), sum, sum)
		build.VMAXPS(next, sum, next)
		build.VMOVUPS(next, at[0])
	}, "own", "sum", "rate", "totals")
}

// expDigamma follows update.expDigamma.
func expDigamma(isa asm.ISA, n reg.VecVirtual) reg.VecVirtual {
	u, top, steps, y, r, r2 := isa.Vec(), isa.Load(asm.Constant(-3)), isa.Vec(), isa.Vec(), isa.Load(asm.Constant(1)), isa.Vec()
	build.VADDPS(asm.Constant(3), n, u)
	build.VMULPS(n, u, u)
	build.VFMADD231PS(asm.Constant(-2), n, top)
	build.VDIVPS(u, top, steps)
	build.VADDPS(asm.Constant(2), u, u)
	build.VDIVPS(u, top, u)
	build.VADDPS(u, steps, steps)
	build.VADDPS(asm.Constant(3.5), n, y)
	build.VDIVPS(y, r, r)
	build.VMULPS(r, r, r2)
	series := isa.Load(asm.Constant(10313.0 / 2903040))
	build.VFMADD213PS(asm.Constant(-37.0/5760), r2, series)
	build.VFMADD213PS(asm.Constant(1.0/24), r2, series)
	build.VFMADD231PS(r, series, y)
	build.VMULPS(isa.Exp(steps), y, y)
	return y
}
