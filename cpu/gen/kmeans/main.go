// Command kmeans generates the inner loops of the k-means kernel.
// cpu.kmeansRoutines says what each computes.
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
	maxNarrowCols = 4
	seedRows      = 64
)

// generator writes one instruction set's routines.
type generator struct {
	asm.ISA
	wide  bool        // AVX-512
	lanes operand.Mem // 0, 1, 2, ...
}

func main() {
	for _, isa := range asm.All {
		g := generator{isa, isa == asm.AVX512, isa.Table("kmeansLanes", func(lane int) uint32 { return uint32(lane) })}
		g.quantize()
		g.bestTwo()
		g.distances()
		g.blockDistances()
		g.capAndWeigh()
		for cols := 1; cols <= maxNarrowCols; cols++ {
			g.narrow(cols)
		}
		for vectors := 1; vectors <= isa.Registers/8; vectors++ {
			g.sparseDots(vectors)
		}
	}
	build.Generate()
}

func (g generator) routine(name, signature string) {
	build.TEXT(name+g.Name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

// fill returns a new vector with the low 32 bits of r in every lane.
func (g generator) fill(r reg.Register) reg.VecVirtual {
	low := build.XMM()
	build.VMOVQ(r, low)
	return g.Broadcast(low)
}

func (g generator) constant(value int32) reg.VecVirtual {
	r := build.GP64()
	build.MOVQ(operand.I32(value), r)
	return g.fill(r)
}

// param returns a new vector with a 4-byte parameter in every lane.
func (g generator) param(name string) reg.VecVirtual {
	resolved, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return g.Broadcast(resolved.Addr)
}

// storeSum stores the sum of v's lanes at to, and moves to past it.
func (g generator) storeSum(v reg.VecVirtual, to reg.Register) {
	sum := g.Fold(func(low, high []reg.Register) { build.VADDPS(high[0], low[0], low[0]) }, v)
	build.VMOVSS(sum[0], operand.Mem{Base: to})
	build.ADDQ(operand.U8(4), to)
}

// columns walks rows of a length that is known at run time.
type columns struct {
	generator
	bytes, whole reg.Register // in a row, and in its whole vectors
	tail         reg.Register // masks the lanes of a last, partial vector
}

func (g generator) columns(cols reg.Register) columns {
	c := columns{generator: g, bytes: asm.Clone(cols)}
	build.SHLQ(operand.U8(2), c.bytes)
	c.whole = asm.Clone(c.bytes)
	build.ANDQ(operand.I8(-g.Bytes()), c.whole)
	build.ANDQ(operand.U8(g.Lanes-1), cols)
	if c.tail = g.Vec(); g.wide {
		c.tail = build.K()
	}
	build.VPCMPGTD(g.lanes, g.fill(cols), c.tail)
	return c
}

// row returns the address of the row of a matrix whose number is the int32 at index.
func (c columns) row(matrix reg.Register, index operand.Mem) reg.Register {
	r := build.GP64()
	build.MOVLQSX(index, r)
	build.IMULQ(c.bytes, r)
	build.ADDQ(matrix, r)
	return r
}

// each emits body for each vector of a row, at a byte offset. Its load reads
// that vector of any row, with zeros past the row's end.
func (c columns) each(body func(at reg.Register, load func(row reg.Register) reg.VecVirtual)) {
	at := build.GP64()
	build.XORL(at.As32(), at.As32())
	build.TESTQ(c.whole, c.whole)
	build.JZ(operand.LabelRef("tail"))
	build.Label("whole")
	body(at, func(row reg.Register) reg.VecVirtual { return c.Load(operand.Mem{Base: row}.Idx(at, 1)) })
	build.ADDQ(operand.U8(c.Bytes()), at)
	build.CMPQ(at, c.whole)
	build.JB(operand.LabelRef("whole"))
	build.CMPQ(at, c.bytes)
	build.JE(operand.LabelRef("end"))
	build.Label("tail")
	body(at, func(row reg.Register) reg.VecVirtual {
		v, from := c.Vec(), operand.Mem{Base: row}.Idx(at, 1)
		if c.wide {
			build.VMOVUPS_Z(from, c.tail, v)
		} else {
			build.VMASKMOVPS(from, c.tail, v)
		}
		return v
	})
	build.Label("end")
}

func (g generator) distances() {
	g.routine("distances", "func(out, x []float32, rows []int32, c []float32, centres []int32, cols int)")
	cols := g.columns(asm.IntParam("cols"))
	out, x, rows, c, centres := asm.SliceData("out"), asm.SliceData("x"), asm.SliceData("rows"), asm.SliceData("c"), asm.SliceData("centres")
	asm.CountDown("pair", asm.SliceLen("out"), 1, func() {
		a, b, sum := cols.row(x, operand.Mem{Base: rows}), cols.row(c, operand.Mem{Base: centres}), g.Zero()
		cols.each(func(_ reg.Register, load func(reg.Register) reg.VecVirtual) {
			d := load(a)
			build.VSUBPS(load(b), d, d)
			build.VFMADD231PS(d, d, sum)
		})
		g.storeSum(sum, out)
		build.ADDQ(operand.U8(4), rows)
		build.ADDQ(operand.U8(4), centres)
	})
	asm.Return()
}

func (g generator) blockDistances() {
	g.routine("blockDistances", "func(out, block, centre []float32)")
	block, centre, sums := asm.SliceData("block"), asm.SliceData("centre"), make([]reg.VecVirtual, seedRows/g.Lanes)
	for v := range sums {
		sums[v] = g.Zero()
	}
	asm.CountDown("column", asm.SliceLen("centre"), 1, func() {
		c := g.Broadcast(operand.Mem{Base: centre})
		for v, sum := range sums {
			d := g.Vec()
			build.VSUBPS(operand.Mem{Base: block, Disp: v * g.Bytes()}, c, d)
			build.VFMADD231PS(d, d, sum)
		}
		build.ADDQ(operand.I32(4*seedRows), block)
		build.ADDQ(operand.U8(4), centre)
	})
	out := asm.SliceData("out")
	for v, sum := range sums {
		build.VMOVUPS(sum, operand.Mem{Base: out, Disp: v * g.Bytes()})
	}
	asm.Return()
}

func (g generator) capAndWeigh() {
	g.routine("capAndWeigh", "func(distances, caps, weights []float32) float64")
	distances, caps, weights := asm.SliceData("distances"), asm.SliceData("caps"), asm.SliceData("weights")
	at, total := build.GP64(), g.Zero()
	build.XORL(at.As32(), at.As32())
	half := func(v reg.VecVirtual) reg.Register {
		if g.wide {
			return v.AsY()
		}
		return v.AsX()
	}
	asm.CountDown("rows", asm.SliceLen("distances"), g.Lanes/2, func() {
		d, w := g.Vec(), g.Vec()
		build.VMOVUPS(operand.Mem{Base: distances}.Idx(at, 1), half(d))
		build.VMINPS(operand.Mem{Base: caps}.Idx(at, 1), half(d), half(d))
		build.VMOVUPS(half(d), operand.Mem{Base: distances}.Idx(at, 1))
		build.VCVTPS2PD(half(d), d)
		build.VCVTPS2PD(operand.Mem{Base: weights}.Idx(at, 1), w)
		build.VFMADD231PD(d, w, total)
		build.ADDQ(operand.U8(g.Bytes()/2), at)
	})
	lanes := g.Lanes
	sum := g.Fold(func(low, high []reg.Register) {
		if lanes /= 2; lanes > 1 { // a float64 takes two
			build.VADDPD(high[0], low[0], low[0])
		}
	}, total)
	result, err := build.ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	build.VMOVSD(sum[0], result.Addr)
	asm.Return()
}

func (g generator) sparseDots(vectors int) {
	g.routine(fmt.Sprint("sparseDots", vectors), "func(out []float32, index []uint32, values, panel []float32)")
	index, values, panel, count := asm.SliceData("index"), asm.SliceData("values"), asm.SliceData("panel"), asm.SliceLen("index")
	// Alternate entries go to two sets of sums, which hides the latency of adding.
	var sums [2][]reg.VecVirtual
	for range vectors {
		sums[0], sums[1] = append(sums[0], g.Zero()), append(sums[1], g.Zero())
	}
	for _, entries := range []int{2, 1} {
		asm.CountDown(fmt.Sprint("entries", entries), count, entries, func() {
			for i := range entries {
				offset := build.GP64()
				build.MOVL(operand.Mem{Base: index, Disp: 4 * i}, offset.As32())
				build.IMUL3Q(operand.I32(vectors*g.Bytes()), offset, offset)
				build.ADDQ(panel, offset)
				value := g.Broadcast(operand.Mem{Base: values, Disp: 4 * i})
				for v, sum := range sums[i] {
					build.VFMADD231PS(operand.Mem{Base: offset, Disp: v * g.Bytes()}, value, sum)
				}
			}
			build.ADDQ(operand.U8(4*entries), index)
			build.ADDQ(operand.U8(4*entries), values)
		})
	}
	out := asm.SliceData("out")
	for v, sum := range sums[0] {
		build.VADDPS(sums[1][v], sum, sum)
		build.VMOVUPS(sum, operand.Mem{Base: out, Disp: v * g.Bytes()})
	}
	asm.Return()
}
