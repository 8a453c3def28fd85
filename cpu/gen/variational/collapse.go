package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/kernels"
)

// The vectors of one stretch of topics lie together in the routine's space, in
// the order of expect.Slot.
const (
	docCounts = iota
	alpha
	scale
	product
	slots
)

// loadShares returns a vector of 16-bit shares as floats.
func loadShares(isa asm.ISA, from operand.Mem) reg.VecVirtual {
	v := isa.Vec()
	build.VPMOVZXWD(from, v)
	build.VCVTDQ2PS(v, v)
	return v
}

// storeShares rounds v, in place, and stores it in 16 bits.
func storeShares(isa asm.ISA, v reg.VecVirtual, to operand.Mem) {
	whole := isa.Vec()
	build.VCVTPS2DQ(v, whole)
	build.VCVTDQ2PS(whole, v)
	if isa == asm.AVX512 {
		build.VPMOVUSDW(whole, to)
		return
	}
	high := build.XMM()
	build.VEXTRACTI128(operand.U8(1), whole, high)
	build.VPACKUSDW(high, whole.AsX(), high)
	build.VMOVDQU(high, to)
}

func collapse(isa asm.ISA) {
	begin(isa, "collapse", "func(space, table []float32, shares []uint16, index, ahead []uint32, values, norms []float32, length int, beta float32)")
	table, shares, index, ahead := asm.SliceData("table"), asm.SliceData("shares"), asm.SliceData("index"), asm.SliceData("ahead")
	values, norms, length := asm.SliceData("values"), asm.SliceData("norms"), asm.IntParam("length")
	beta, unit := isa.FloatParam("beta"), isa.Load(asm.Constant(1.0/kernels.WholeShare))
	// topics emits a loop that also walks through the space.
	topics := func(name string, body func(in func(reg.Register, uint8) operand.Mem, slot func(int) operand.Mem)) {
		space := asm.SliceData("space")
		eachTopic(isa, name, length, func(in func(reg.Register, uint8) operand.Mem) {
			body(in, func(i int) operand.Mem { return operand.Mem{Base: space, Disp: i * isa.Bytes()} })
			build.ADDQ(operand.I32(slots*isa.Bytes()), space)
		})
	}
	asm.CountDown("entries", asm.SliceLen("values"), 1, func() {
		row, later, norm := rowOf(table, index, length, 4), rowOf(table, ahead, length, 4), isa.Zero()
		topics("weigh", func(in func(reg.Register, uint8) operand.Mem, slot func(int) operand.Mem) {
			build.PREFETCHT0(in(later, 4))
			old, d, x := loadShares(isa, in(shares, 2)), isa.Load(slot(docCounts)), isa.Vec()
			build.VADDPS(in(row, 4), beta, x)
			build.VFNMADD231PS(unit, old, d)
			build.VFNMADD231PS(unit, old, x)
			build.VMAXPS(slot(alpha), d, d)
			build.VMAXPS(beta, x, x)
			build.VMULPS(slot(scale), x, x)
			build.VMULPS(x, d, d)
			build.VMOVUPS(d, slot(product))
			build.VADDPS(d, norm, norm)
		})
		total, inverse := isa.Total(norm), build.XMM()
		build.VMOVSS(total, operand.Mem{Base: norms})
		build.VMOVSS(asm.Constant(kernels.WholeShare), inverse)
		build.VDIVSS(total, inverse, inverse)
		toShares, step := isa.Broadcast(inverse), isa.Broadcast(operand.Mem{Base: values})
		build.VMULPS(unit, step, step)
		topics("share", func(in func(reg.Register, uint8) operand.Mem, slot func(int) operand.Mem) {
			old, next := loadShares(isa, in(shares, 2)), isa.Vec()
			build.VMULPS(slot(product), toShares, next)
			storeShares(isa, next, in(shares, 2))
			build.VSUBPS(old, next, next)
			build.VFMADD213PS(slot(docCounts), step, next)
			build.VMOVUPS(next, slot(docCounts))
		})
		build.LEAQ(operand.Mem{Base: shares, Index: length, Scale: 2}, shares)
		nextEntry(index, ahead, values, norms)
	})
	asm.Return()
}
