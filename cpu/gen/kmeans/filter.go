package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// prefetchRows is how far ahead in its list quantize asks for rows.
const prefetchRows = 24

func (g generator) quantize() {
	g.routine("quantize", "func(grid []int32, gridStep int, norms, x []float32, cols int, rows []int32, origin []float32, scale float32)")
	cols, scale := g.columns(asm.IntParam("cols")), g.param("scale")
	grid, norms, x, rows, origin := asm.SliceData("grid"), asm.SliceData("norms"), asm.SliceData("x"), asm.SliceData("rows"), asm.SliceData("origin")
	last := asm.SliceLen("rows")
	build.LEAQ(operand.Mem{Base: rows, Disp: -4}.Idx(last, 4), last)
	asm.CountDown("row", asm.SliceLen("norms"), 1, func() {
		later := build.GP64()
		build.LEAQ(operand.Mem{Base: rows, Disp: 4 * prefetchRows}, later)
		build.CMPQ(later, last)
		build.CMOVQHI(last, later)
		ahead, row, sum, to := cols.row(x, operand.Mem{Base: later}), cols.row(x, operand.Mem{Base: rows}), g.Zero(), asm.Clone(grid)
		cols.each(func(at reg.Register, load func(reg.Register) reg.VecVirtual) {
			build.PREFETCHT1(operand.Mem{Base: ahead}.Idx(at, 1))
			q, rounded := load(row), g.Vec()
			build.VSUBPS(operand.Mem{Base: origin}.Idx(at, 1), q, q)
			build.VMULPS(scale, q, q)
			build.VCVTPS2DQ(q, q)
			build.VCVTDQ2PS(q, rounded)
			build.VFMADD231PS(rounded, rounded, sum)
			g.storeHalves(q, to)
		})
		g.storeSum(sum, norms)
		build.ADDQ(asm.StepParam("gridStep"), grid)
		build.ADDQ(operand.U8(4), rows)
	})
	asm.Return()
}

// storeHalves stores q's lanes as int16s at to, and moves to past them.
func (g generator) storeHalves(q reg.VecVirtual, to reg.Register) {
	if g.wide {
		build.VPMOVDW(q, operand.Mem{Base: to})
	} else {
		high := build.XMM()
		build.VEXTRACTI128(operand.U8(1), q, high)
		build.VPACKSSDW(high, q.AsX(), high)
		build.VMOVDQU(high, operand.Mem{Base: to})
	}
	build.ADDQ(operand.U8(g.Bytes()/2), to)
}

func (g generator) bestTwo() {
	g.routine("bestTwo", "func(keys, scores []int32, step, count int, mask int32)")
	keys, scores, step := asm.SliceData("keys"), asm.SliceData("scores"), asm.StepParam("step")
	mask, never, stride := g.param("mask"), g.constant(math.MaxInt32), g.constant(int32(g.Lanes))
	// keep merges a key into each lane's two least.
	keep := func(key, first, second, scratch reg.Register) {
		build.VPMAXSD(key, first, scratch)
		build.VPMINSD(key, first, first)
		build.VPMINSD(scratch, second, second)
	}
	asm.CountDown("row", asm.SliceLen("keys"), 2, func() {
		first, second, place, from := g.Vec(), g.Vec(), g.Load(g.lanes), asm.Clone(scores)
		build.VMOVAPS(never, first)
		build.VMOVAPS(never, second)
		asm.CountDown("vector", asm.IntParam("count"), g.Lanes, func() {
			key := g.Load(operand.Mem{Base: from})
			if g.wide {
				const andNotOr = 0xba // key&^mask | place
				build.VPTERNLOGD(operand.U8(andNotOr), place, mask, key)
			} else {
				build.VPANDN(key, mask, key)
				build.VPOR(place, key, key)
			}
			keep(key, first, second, g.Vec())
			build.VPADDD(stride, place, place)
			build.ADDQ(operand.U8(g.Bytes()), from)
		})
		least := g.Fold(func(low, high []reg.Register) {
			build.VPMINSD(high[1], low[1], low[1])
			keep(high[0], low[0], low[1], high[1])
		}, first, second)
		build.VMOVSS(least[0], operand.Mem{Base: keys})
		build.VMOVSS(least[1], operand.Mem{Base: keys, Disp: 4})
		build.ADDQ(operand.U8(8), keys)
		build.ADDQ(step, scores)
	})
	asm.Return()
}
