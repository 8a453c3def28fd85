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

// ratios is the fused kernel: a gathered row serves the dot product and the sum.
// Where the registers cannot hold the rows too, they are read twice from the cache.
func ratios(isa asm.ISA, vectors int) {
	begin(fmt.Sprintf("ratios%d%s", vectors, isa.Name), "func(sum, own, other []float32, index, ahead []uint32, values []float32)")
	own, other, index, ahead, values := asm.SliceData("own"), asm.SliceData("other"), asm.SliceData("index"), asm.SliceData("ahead"), asm.SliceData("values")
	rowBytes, roomy := build.GP64(), 3*vectors+4 <= isa.Registers
	build.MOVQ(operand.U32(vectors*isa.Bytes()), rowBytes)
	sums, a, b := make([]reg.VecVirtual, vectors), make([]operand.Op, vectors), make([]operand.Op, vectors)
	for v := range sums {
		sums[v], a[v] = isa.Zero(), at(own, v*isa.Bytes())
		if roomy {
			a[v] = isa.Load(at(own, v*isa.Bytes()))
		}
	}
	asm.CountDown("entries", asm.SliceLen("values"), 1, func() {
		later := rowAt(other, ahead, rowBytes)
		for line := 0; line < vectors*isa.Bytes(); line += cacheLine {
			build.PREFETCHT0(at(later, line))
		}
		row, dot := rowAt(other, index, rowBytes), isa.Vec()
		for v := range b {
			loaded := isa.Load(at(row, v*isa.Bytes()))
			if b[v] = loaded; !roomy {
				b[v] = at(row, v*isa.Bytes())
			}
			if v == 0 {
				build.VMULPS(a[v], loaded, dot)
			} else {
				build.VFMADD231PS(a[v], loaded, dot)
			}
		}
		mean, x := isa.Total(dot), build.XMM()
		build.VMAXSS(asm.Constant(kernels.MinMean), mean, mean)
		build.VMOVSS(at(values, 0), x)
		build.VDIVSS(mean, x, x)
		ratio := isa.Broadcast(x)
		for v, sum := range sums {
			build.VFMADD231PS(b[v], ratio, sum)
		}
		advance(4, index, ahead, values)
	})
	out := asm.SliceData("sum")
	for v, sum := range sums {
		build.VMOVUPS(sum, at(out, v*isa.Bytes()))
	}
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
