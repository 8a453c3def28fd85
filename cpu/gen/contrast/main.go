// Command contrast generates the inner loops of the contrast kernel.
// cpu.contrastRoutines says what each computes.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// As in package cpu.
const (
	dotRows = 3
	dotCols = 4
)

// A contrast returns g(y) and g′(y), and may overwrite y.
type contrast func(isa asm.ISA, y reg.VecVirtual) (g, slope reg.VecVirtual)

func linear(isa asm.ISA, y reg.VecVirtual) (g, slope reg.VecVirtual) {
	return y, isa.Load(asm.Constant(1))
}

// tanh is 1 − 2/(exp(2y) + 1).
func tanh(isa asm.ISA, y reg.VecVirtual) (g, slope reg.VecVirtual) {
	build.VMINPS(asm.Constant(20), y, y)
	build.VMAXPS(asm.Constant(-20), y, y)
	build.VADDPS(y, y, y)
	g, slope = isa.Exp(y), isa.Load(asm.Constant(1))
	build.VADDPS(slope, g, g)
	build.VDIVPS(g, isa.Load(asm.Constant(2)), g)
	build.VSUBPS(g, slope, g)
	build.VFNMADD231PS(g, g, slope)
	return g, slope
}

func gauss(isa asm.ISA, y reg.VecVirtual) (g, slope reg.VecVirtual) {
	power := isa.Vec()
	build.VMULPS(y, y, power)
	build.VMULPS(asm.Constant(-0.5), power, power)
	build.VMAXPS(asm.Constant(-50), power, power) // which keeps products clear of the slow, least floats
	g, slope = isa.Vec(), isa.Exp(power)
	build.VMULPS(y, slope, g)
	build.VFNMADD231PS(y, g, slope)
	return g, slope
}

func cube(isa asm.ISA, y reg.VecVirtual) (g, slope reg.VecVirtual) {
	slope = isa.Vec()
	build.VMULPS(y, y, slope)
	build.VMULPS(slope, y, y)
	build.VMULPS(asm.Constant(3), slope, slope)
	return y, slope
}

func main() {
	for _, isa := range asm.All {
		apply(isa, "Linear", linear)
		apply(isa, "Tanh", tanh)
		apply(isa, "Gauss", gauss)
		apply(isa, "Cube", cube)
		dots(isa, 1)
		dots(isa, dotRows)
	}
	build.Generate()
}

func apply(isa asm.ISA, name string, of contrast) {
	build.TEXT("contrast"+name+isa.Name, build.NOSPLIT, "func(y, weights []float32) float32")
	build.Pragma("noescape")
	total := isa.Zero()
	isa.EachVector(func(at []operand.Mem) {
		g, slope := of(isa, isa.Load(at[0]))
		build.VFMADD231PS(at[1], slope, total)
		build.VMULPS(at[1], g, g)
		build.VMOVUPS(g, at[0])
	}, "y", "weights")
	result, err := build.ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	build.VMOVSS(isa.Total(total), result.Addr)
	asm.Return()
}

func dots(isa asm.ISA, rows int) {
	build.TEXT(fmt.Sprint("contrastDots", rows, isa.Name), build.NOSPLIT, "func(out []float32, outStep int, g []float32, gStep int, x []float32, xStep, panels int)")
	build.Pragma("noescape")
	g, gStep, x, xStep := asm.SliceData("g"), asm.StepParam("gStep"), asm.SliceData("x"), asm.StepParam("xStep")
	vectors, sums := isa.Registers/8, make([][dotCols]reg.VecVirtual, rows) // a panel is as wide as the product's
	for i := range sums {
		for j := range dotCols {
			sums[i][j] = isa.Zero()
		}
	}
	asm.CountDown("panel", asm.IntParam("panels"), 1, func() {
		for v := range vectors {
			left := make([]reg.VecVirtual, rows)
			for i := range left {
				from := operand.Mem{Base: g, Disp: v * isa.Bytes()}
				if i > 0 {
					from = from.Idx(gStep, uint8(i))
				}
				left[i] = isa.Load(from)
			}
			for j := range dotCols {
				right := isa.Load(operand.Mem{Base: x, Disp: (j*vectors + v) * isa.Bytes()})
				for i := range left {
					build.VFMADD231PS(left[i], right, sums[i][j])
				}
			}
		}
		build.ADDQ(operand.I32(vectors*isa.Bytes()), g)
		build.ADDQ(xStep, x)
	})
	out, outStep := asm.SliceData("out"), asm.StepParam("outStep")
	for _, row := range sums {
		// Interleaving folds four vectors at once: each run of four lanes comes to hold a part of each sum.
		merge := func(a, b reg.VecVirtual, low, high func(...operand.Op)) {
			upper := isa.Vec()
			high(b, a, upper)
			low(b, a, a)
			build.VADDPS(upper, a, a)
		}
		merge(row[0], row[1], build.VUNPCKLPS, build.VUNPCKHPS)
		merge(row[2], row[3], build.VUNPCKLPS, build.VUNPCKHPS)
		merge(row[0], row[2], build.VUNPCKLPD, build.VUNPCKHPD)
		sum, upper := row[0], isa.Vec()
		if isa == asm.AVX512 {
			build.VEXTRACTF32X8(operand.U8(1), sum, upper.AsY())
			build.VADDPS(upper.AsY(), sum.AsY(), sum.AsY())
			build.VEXTRACTF32X4(operand.U8(1), sum.AsY(), upper.AsX())
		} else {
			build.VEXTRACTF128(operand.U8(1), sum, upper.AsX())
		}
		build.VADDPS(upper.AsX(), sum.AsX(), sum.AsX())
		build.VADDPS(operand.Mem{Base: out}, sum.AsX(), sum.AsX())
		build.VMOVUPS(sum.AsX(), operand.Mem{Base: out})
		build.ADDQ(outStep, out)
	}
	asm.Return()
}
