package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// tileVectors is enough independent sums to hide a multiply-add's latency.
const tileVectors = 8

// descend makes one sweep of coordinate descent on a transposed tile, a row in each lane.
func descend(isa asm.ISA) {
	begin("descend"+isa.Name, "func(tile, targets, gram, steps, fit []float32, rank int, l1 float32)")
	tile, targets, gram, steps, fit := asm.SliceData("tile"), asm.SliceData("targets"), asm.SliceData("gram"), asm.SliceData("steps"), asm.SliceData("fit")
	line, l1, zero, before := tileVectors*isa.Bytes(), isa.FloatParam("l1"), isa.Zero(), build.GP64()
	left := asm.IntParam("rank")
	build.XORQ(before, before)
	asm.CountDown("components", left, 1, func() {
		from, sums := asm.Clone(tile), make([]reg.VecVirtual, tileVectors)
		subtract := func(label string, count reg.Register) {
			asm.CountDown(label, count, 1, func() {
				g := isa.Broadcast(at(gram, 0))
				for v, sum := range sums {
					build.VFNMADD231PS(at(from, v*isa.Bytes()), g, sum)
				}
				advance(4, gram)
				advance(line, from)
			})
		}
		for v := range sums {
			sums[v] = isa.Load(at(targets, v*isa.Bytes()))
		}
		subtract("lower", asm.Clone(before))
		for v, sum := range sums {
			build.VMOVUPS(sum, at(fit, line+v*isa.Bytes()))
		}
		own, diagonal, after := asm.Clone(from), isa.Broadcast(at(gram, 0)), asm.Clone(left)
		advance(4, gram)
		advance(line, from)
		build.DECQ(after)
		subtract("upper", after)
		inverse, keep := isa.Broadcast(at(steps, 0)), isa.Broadcast(at(steps, 4))
		for v, a := range sums {
			build.VSUBPS(l1, a, a)
			build.VMULPS(inverse, a, a)
			build.VFMADD231PS(at(own, v*isa.Bytes()), keep, a)
			build.VMAXPS(a, zero, a)
			build.VMOVUPS(a, at(own, v*isa.Bytes()))
			term := isa.Load(at(fit, line+v*isa.Bytes()))
			build.VADDPS(term, term, term)
			build.VFMSUB231PS(diagonal, a, term)
			build.VFMADD213PS(at(fit, v*isa.Bytes()), a, term)
			build.VMOVUPS(term, at(fit, v*isa.Bytes()))
		}
		advance(8, steps)
		advance(line, targets)
		build.INCQ(before)
	})
	asm.Return()
}

// transpose turns 8 rows into 8 columns, a square at a time.
func transpose() {
	begin("transposeAVX2", "func(dst []float32, dstStep int, src []float32, srcStep, cols int)")
	dst, dstStep, src, srcStep := asm.SliceData("dst"), asm.StepParam("dstStep"), asm.SliceData("src"), asm.StepParam("srcStep")
	asm.CountDown("squares", asm.IntParam("cols"), 8, func() {
		var rows [8]reg.VecVirtual
		from := asm.Clone(src)
		for i := range rows {
			rows[i] = asm.AVX2.Load(at(from, 0))
			build.ADDQ(srcStep, from)
		}
		// Each round mixes the pairs of rows that lie a distance apart.
		round := func(distance int, mix func(a, b, low, high reg.VecVirtual)) {
			for i := range rows {
				if i&distance == 0 {
					low, high := build.YMM(), build.YMM()
					mix(rows[i], rows[i+distance], low, high)
					rows[i], rows[i+distance] = low, high
				}
			}
		}
		interleave := func(a, b, low, high reg.VecVirtual) {
			build.VUNPCKLPS(b, a, low)
			build.VUNPCKHPS(b, a, high)
		}
		round(2, interleave)
		round(1, interleave)
		round(4, func(a, b, low, high reg.VecVirtual) {
			build.VPERM2F128(operand.U8(0x20), b, a, low)
			build.VPERM2F128(operand.U8(0x31), b, a, high)
		})
		for _, row := range rows {
			build.VMOVUPS(row, at(dst, 0))
			build.ADDQ(dstStep, dst)
		}
		advance(32, src)
	})
	asm.Return()
}
