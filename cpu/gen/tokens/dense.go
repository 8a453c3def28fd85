package main

import (
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

const lineBytes = 4 * draw.DenseLanes

// dense writes the loop over dense rows. The token is removed by subtracting a
// one-hot vector: a scalar store just before the vector loads would stall them.
func dense(isa asm.ISA) {
	l := begin("dense" + isa.Name)
	rowBytes := asm.Word(l.tableField(unsafe.Offsetof(table.Stride)))
	SHLQ(U8(2), rowBytes)
	prior := asm.Word(l.tableField(unsafe.Offsetof(table.Prior)))
	zero, lastLane := isa.Zero(), indices(isa, uint32(isa.Lanes-1))
	across := acrossSums(isa, lastLane)

	row, old, nextRow := l.turn()
	for _, r := range []reg.GPVirtual{row, nextRow} {
		IMULQ(rowBytes, r)
		ADDQ(l.tableField(unsafe.Offsetof(table.Dense)), r)
	}
	counts := asm.Word(l.docField(unsafe.Offsetof(doc.Counts)))
	own := isa.Broadcast(Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Own))), Index: old, Scale: 4})
	oneHot := GP64()
	IMUL3Q(I32(-4), old, oneHot)
	ADDQ(rowBytes, oneHot)
	ADDQ(l.tableField(unsafe.Offsetof(table.OneHot)), oneHot)

	Comment("Running sums down each lane.")
	lanes := make([]reg.VecVirtual, draw.DenseLanes/isa.Lanes)
	for i := range lanes {
		lanes[i] = isa.Zero()
	}
	overRow("weigh", isa, rowBytes, func(i int, at func(reg.Register) Mem) {
		if i == 0 {
			PREFETCHT0(at(nextRow))
		}
		hot, n, w := isa.Load(at(oneHot)), isa.Load(at(counts)), isa.Load(at(row))
		VSUBPS(hot, n, n)
		VADDPS(at(prior), n, n)
		VFNMADD231PS(own, hot, w)
		VMULPS(n, w, w)
		VADDPS(w, lanes[i], lanes[i])
		VMOVUPS(lanes[i], at(l.sums))
	})

	Comment("The target, less what the lanes before each one hold.")
	sums := across(lanes)
	target := isa.Vec()
	VPERMPS(sums[len(sums)-1], lastLane, target)
	VMULPS(isa.Broadcast(l.uniform(zero.AsX())), target, target)
	for i := range lanes {
		VSUBPS(lanes[i], sums[i], lanes[i])
		VSUBPS(lanes[i], target, lanes[i])
	}

	Comment("Count the running sums that it reaches.")
	place := GP64()
	XORL(place.As32(), place.As32())
	overRow("search", isa, rowBytes, func(i int, at func(reg.Register) Mem) {
		reached := isa.Compare(lanes[i], asm.GreaterEqual, at(l.sums))
		POPCNTL(reached.As32(), reached.As32())
		ADDL(reached.As32(), place.As32())
	})
	MOVWLZX(Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Order))), Index: place, Scale: 2}, place.As32())
	count(VSUBSS, counts, old)
	count(VADDSS, counts, place)
	l.end(place, false)
}

// overRow loops over a row, 16 topics at a time. body gets the number of the
// vector within those, and its address in any array of a row's shape.
func overRow(label string, isa asm.ISA, rowBytes reg.Register, body func(i int, at func(base reg.Register) Mem)) {
	offset := GP64()
	XORL(offset.As32(), offset.As32())
	Label(label)
	for i := range draw.DenseLanes / isa.Lanes {
		body(i, func(base reg.Register) Mem { return Mem{Base: base, Index: offset, Scale: 1, Disp: i * isa.Bytes()} })
	}
	ADDQ(U8(lineBytes), offset)
	CMPQ(offset, rowBytes)
	JNE(LabelRef(label))
}

// acrossSums sets up constants, and returns a function that writes the running
// sums across 16 lanes.
func acrossSums(isa asm.ISA, lastLane reg.VecVirtual) func([]reg.VecVirtual) []reg.VecVirtual {
	if isa == asm.AVX2 {
		return func(lanes []reg.VecVirtual) []reg.VecVirtual {
			low, high, carry := prefixSums(isa, lanes[0], nil), prefixSums(isa, lanes[1], nil), isa.Vec()
			VPERMPS(low, lastLane, carry)
			VADDPS(carry, high, high)
			return []reg.VecVirtual{low, high}
		}
	}
	upperHalves, upperEight, eighthLane := mask(0xf0f0), mask(0xff00), indices(isa, 7)
	return func(lanes []reg.VecVirtual) []reg.VecVirtual {
		sums, carry := prefixSums(isa, lanes[0], upperHalves), isa.Vec()
		VPERMPS(sums, eighthLane, carry)
		VADDPS(carry, sums, upperEight, sums)
		return []reg.VecVirtual{sums}
	}
}

func mask(bits uint32) reg.OpmaskVirtual {
	r, k := GP32(), K()
	MOVL(U32(bits), r)
	KMOVW(r, k)
	return k
}
