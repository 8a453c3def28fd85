package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/mix"
	"github.com/gpufit/gpufit/kernels"
)

// eachComponent runs body with the address of each component's scores.
func eachComponent(scores, count reg.Register, body func(scores Mem)) {
	pointer := asm.Clone(scores)
	repeat(count, func() {
		body(at(pointer, 0))
		advance(pointer, componentBytes)
	})
}

// eachStrip runs body for each strip of n vectors of a tile, and moves the pointers along.
func eachStrip(isa asm.ISA, n int, pointers []reg.Register, body func()) {
	repeat(immediate(mix.Tile/isa.Lanes/n), func() {
		body()
		for _, p := range pointers {
			advance(p, n*isa.Bytes())
		}
	})
}

func exponentiate(isa asm.ISA) {
	begin(isa, "exponentiate", "func(scores []float32, components int, peaks, totals, gaps *[64]float32)")
	scores, peaks, totals, gaps := asm.SliceData("scores"), asm.IntParam("peaks"), asm.IntParam("totals"), asm.IntParam("gaps")
	peak := vectors(mix.Tile/isa.Lanes, func() reg.VecVirtual { return isa.Load(asm.Constant(-math.MaxFloat32)) })
	eachComponent(scores, asm.IntParam("components"), func(s Mem) {
		for v := range peak {
			VMAXPS(s.Offset(v*isa.Bytes()), peak[v], peak[v])
		}
	})
	for v := range peak {
		VMOVUPS(peak[v], at(peaks, v*isa.Bytes()))
	}
	eachStrip(isa, 1, []reg.Register{scores, peaks, totals, gaps}, func() {
		peak, total, gap := isa.Load(at(peaks, 0)), isa.Zero(), isa.Zero()
		eachComponent(scores, asm.IntParam("components"), func(s Mem) {
			d := isa.Load(s)
			VSUBPS(peak, d, d)
			VMAXPS(asm.Constant(mix.MinExponent), d, d)
			e := isa.Exp(d)
			VMOVUPS(e, s)
			VADDPS(e, total, total)
			VFMADD231PS(e, d, gap)
		})
		VDIVPS(total, gap, gap)
		VMOVUPS(total, at(totals, 0))
		VMOVUPS(gap, at(gaps, 0))
	})
	asm.Return()
}

// first counts the components at which the running value is still short of the
// target, by the sign of their difference. The last always reaches it.
func first(isa asm.ISA, name string, combine func(...Op)) {
	begin(isa, name, "func(scores []float32, components int, targets *[64]float32, labels *[64]int32)")
	const n = 4
	scores, targets, labels := asm.SliceData("scores"), asm.IntParam("targets"), asm.IntParam("labels")
	eachStrip(isa, n, []reg.Register{scores, targets, labels}, func() {
		running, count, steps := vectors(n, isa.Zero), vectors(n, isa.Zero), asm.IntParam("components")
		eachComponent(scores, steps, func(s Mem) {
			for v := range n {
				short := isa.Vec()
				combine(s.Offset(v*isa.Bytes()), running[v], running[v])
				VSUBPS(at(targets, v*isa.Bytes()), running[v], short)
				VPSRLD(U8(31), short, short)
				VPADDD(short, count[v], count[v])
			}
		})
		for v := range n {
			VMOVUPS(count[v], at(labels, v*isa.Bytes()))
		}
	})
	asm.Return()
}

func share(isa asm.ISA) {
	begin(isa, "share", "func(scores []float32, totals, weights *[64]float32, members [][4]uint64, tile int)")
	scores, totals, weights, members := asm.SliceData("scores"), asm.IntParam("totals"), asm.IntParam("weights"), asm.SliceData("members")
	LEAQ(Mem{Base: members, Index: asm.IntParam("tile"), Scale: 8}, members)
	eachStrip(isa, 1, []reg.Register{scores, totals, weights}, func() {
		least, scale, bits := isa.Load(at(totals, 0)), isa.Load(at(weights, 0)), asm.Clone(members)
		VDIVPS(least, scale, scale)
		VMULPS(asm.Constant(kernels.MinResponsibility), least, least)
		eachComponent(scores, asm.SliceLen("members"), func(s Mem) {
			e := isa.Load(s)
			if counted := isa.Compare(least, asm.LessEqual, e); isa.Lanes == 16 {
				MOVW(counted.As16(), at(bits, 0))
			} else {
				MOVB(counted.As8(), at(bits, 0))
			}
			VMULPS(scale, e, e)
			VMOVUPS(e, s)
			advance(bits, mix.Block/8)
		})
		advance(members, isa.Lanes/8)
	})
	asm.Return()
}
