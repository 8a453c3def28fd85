package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// allResiduals emits a routine for each number of cache lines whose sums stay in
// registers, and one for rows of any length.
func allResiduals(isa asm.ISA) {
	for lines := 1; lines*cacheLine <= maxVectors*isa.Bytes() && lines*cacheLine/isa.Bytes()+6 <= isa.Registers; lines++ {
		residuals(isa, lines)
	}
	residualsLong(isa)
}

// residualLoop is what the forms of the routine share.
type residualLoop struct {
	isa                                                 asm.ISA
	own, other, index, ahead, values, weights, rowBytes reg.Register
	shift, total, squares                               reg.Register
}

func beginResiduals(isa asm.ISA, name string) residualLoop {
	begin(name+isa.Name, "func(sum, own, other []float32, index, ahead []uint32, values, weights []float32, shift float32) (total, squares float32)")
	l := residualLoop{
		isa: isa, own: asm.SliceData("own"), other: asm.SliceData("other"), index: asm.SliceData("index"), ahead: asm.SliceData("ahead"),
		values: asm.SliceData("values"), weights: asm.SliceData("weights"), rowBytes: asm.SliceLen("own"),
		shift: build.XMM(), total: isa.Zero().AsX(), squares: isa.Zero().AsX(),
	}
	build.SHLQ(operand.U8(2), l.rowBytes)
	build.VMOVSS(address(build.Param("shift").Resolve()), l.shift)
	return l
}

// weigh turns the lanes of a dot product into w·e in every lane, and moves on to the next entry.
func (l residualLoop) weigh(dot reg.VecVirtual) reg.VecVirtual {
	e, weighted := l.isa.Total(dot), build.XMM()
	build.VSUBSS(at(l.values, 0), l.shift, weighted)
	build.VADDSS(weighted, e, e)
	build.VMULSS(at(l.weights, 0), e, weighted)
	build.VADDSS(weighted, l.total, l.total)
	build.VFMADD231SS(weighted, e, l.squares)
	advance(4, l.index, l.ahead, l.values, l.weights)
	return l.isa.Broadcast(weighted)
}

func (l residualLoop) end() {
	build.VMOVSS(l.total, address(build.Return("total").Resolve()))
	build.VMOVSS(l.squares, address(build.Return("squares").Resolve()))
	asm.Return()
}

// address is where a parameter or a result lies. avo's own moves are SSE, which reaches only 16 registers.
func address(b *gotypes.Basic, err error) operand.Mem {
	if err != nil {
		panic(err)
	}
	return b.Addr
}

// residuals is fused as ratios is.
func residuals(isa asm.ISA, lines int) {
	l, vectors := beginResiduals(isa, fmt.Sprint("residuals", lines)), lines*cacheLine/isa.Bytes()
	f := newFused(isa, l.own, vectors, 3*vectors+7 <= isa.Registers)
	asm.CountDown("entries", asm.SliceLen("index"), 1, func() {
		f.add(l.weigh(f.dot(l.other, l.index, l.ahead, l.rowBytes)))
	})
	f.store(asm.SliceData("sum"))
	l.end()
}

// residualsLong keeps its sums in memory, and takes a cache line at a time.
func residualsLong(isa asm.ISA) {
	l, sum := beginResiduals(isa, "residualsLong"), asm.SliceData("sum")
	eachLine := func(name string, body func(in func(base reg.Register) operand.Mem, vector int)) {
		offset := build.GP64()
		build.XORQ(offset, offset)
		build.Label(name)
		for v := range cacheLine / isa.Bytes() {
			body(func(base reg.Register) operand.Mem { return at(base, v*isa.Bytes()).Idx(offset, 1) }, v)
		}
		advance(cacheLine, offset)
		build.CMPQ(offset, l.rowBytes)
		build.JL(operand.LabelRef(name))
	}
	eachLine("clear", func(in func(reg.Register) operand.Mem, _ int) { build.VMOVUPS(isa.Zero(), in(sum)) })
	asm.CountDown("entries", asm.SliceLen("index"), 1, func() {
		row, later := rowAt(l.other, l.index, l.rowBytes), rowAt(l.other, l.ahead, l.rowBytes)
		dots := [2]reg.VecVirtual{isa.Zero(), isa.Zero()}
		eachLine("dot", func(in func(reg.Register) operand.Mem, v int) {
			if v == 0 {
				build.PREFETCHT0(in(later))
			}
			build.VFMADD231PS(in(row), isa.Load(in(l.own)), dots[v])
		})
		build.VADDPS(dots[1], dots[0], dots[0])
		by := l.weigh(dots[0])
		eachLine("add", func(in func(reg.Register) operand.Mem, _ int) {
			s := isa.Load(in(sum))
			build.VFMADD231PS(in(row), by, s)
			build.VMOVUPS(s, in(sum))
		})
	})
	l.end()
}
