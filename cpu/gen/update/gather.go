package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/kernels"
)

const cacheLine = 64

// rowAt returns the address of the row of table that the next index names.
func rowAt(table, index, rowBytes reg.Register) reg.Register {
	row := build.GP64()
	build.MOVL(at(index, 0), row.As32())
	build.IMULQ(rowBytes, row)
	build.ADDQ(table, row)
	return row
}

// fused holds a row and its sums, so that a gathered row serves the dot product and the
// sum. Where the registers cannot hold the rows too, they are read twice from the cache.
type fused struct {
	isa           asm.ISA
	roomy         bool
	sums          []reg.VecVirtual
	own, gathered []operand.Op
}

func newFused(isa asm.ISA, own reg.Register, vectors int, roomy bool) fused {
	f := fused{isa, roomy, make([]reg.VecVirtual, vectors), make([]operand.Op, vectors), make([]operand.Op, vectors)}
	for v := range f.sums {
		f.sums[v], f.own[v] = isa.Zero(), at(own, v*isa.Bytes())
		if roomy {
			f.own[v] = isa.Load(at(own, v*isa.Bytes()))
		}
	}
	return f
}

// dot gathers the next row, and returns lanes that add up to its product with the own one.
func (f fused) dot(other, index, ahead, rowBytes reg.Register) reg.VecVirtual {
	later := rowAt(other, ahead, rowBytes)
	for line := 0; line < len(f.sums)*f.isa.Bytes(); line += cacheLine {
		build.PREFETCHT0(at(later, line))
	}
	row, dot := rowAt(other, index, rowBytes), f.isa.Vec()
	for v := range f.gathered {
		loaded := f.isa.Load(at(row, v*f.isa.Bytes()))
		if f.gathered[v] = loaded; !f.roomy {
			f.gathered[v] = at(row, v*f.isa.Bytes())
		}
		if v == 0 {
			build.VMULPS(f.own[v], loaded, dot)
		} else {
			build.VFMADD231PS(f.own[v], loaded, dot)
		}
	}
	return dot
}

// add adds a multiple of the gathered row to the sums.
func (f fused) add(by reg.VecVirtual) {
	for v, sum := range f.sums {
		build.VFMADD231PS(f.gathered[v], by, sum)
	}
}

func (f fused) store(out reg.Register) {
	for v, sum := range f.sums {
		build.VMOVUPS(sum, at(out, v*f.isa.Bytes()))
	}
}

func ratios(isa asm.ISA, vectors int) {
	begin(fmt.Sprintf("ratios%d%s", vectors, isa.Name), "func(sum, own, other []float32, index, ahead []uint32, values []float32)")
	own, other, index, ahead, values := asm.SliceData("own"), asm.SliceData("other"), asm.SliceData("index"), asm.SliceData("ahead"), asm.SliceData("values")
	rowBytes := build.GP64()
	build.MOVQ(operand.U32(vectors*isa.Bytes()), rowBytes)
	f := newFused(isa, own, vectors, 3*vectors+4 <= isa.Registers)
	asm.CountDown("entries", asm.SliceLen("values"), 1, func() {
		mean, x := isa.Total(f.dot(other, index, ahead, rowBytes)), build.XMM()
		build.VMAXSS(asm.Constant(kernels.MinMean), mean, mean)
		build.VMOVSS(at(values, 0), x)
		build.VDIVSS(mean, x, x)
		f.add(isa.Broadcast(x))
		advance(4, index, ahead, values)
	})
	f.store(asm.SliceData("sum"))
	asm.Return()
}

func dots(isa asm.ISA) {
	begin("dots"+isa.Name, "func(means, own, other []float32, index, ahead []uint32)")
	means, own, other, index, ahead := asm.SliceData("means"), asm.SliceData("own"), asm.SliceData("other"), asm.SliceData("index"), asm.SliceData("ahead")
	rowBytes := asm.SliceLen("own")
	build.SHLQ(operand.U8(2), rowBytes)
	asm.CountDown("entries", asm.SliceLen("means"), 1, func() {
		row, later, dot, offset := rowAt(other, index, rowBytes), rowAt(other, ahead, rowBytes), isa.Zero(), build.GP64()
		build.XORQ(offset, offset)
		build.Label("vectors")
		build.PREFETCHT0(at(later, 0).Idx(offset, 1))
		build.VFMADD231PS(at(row, 0).Idx(offset, 1), isa.Load(at(own, 0).Idx(offset, 1)), dot)
		advance(isa.Bytes(), offset)
		build.CMPQ(offset, rowBytes)
		build.JL(operand.LabelRef("vectors"))
		build.VMOVSS(isa.Total(dot), at(means, 0))
		advance(4, index, ahead, means)
	})
	asm.Return()
}
