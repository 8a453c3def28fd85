// Command neighbours generates the inner loops of the neighbours kernel.
// cpu.neighbourRoutines says what each computes.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// fan is kernels.Fan.
const fan = 64

type generator struct{ asm.ISA }

func main() {
	for _, isa := range asm.All {
		g := generator{isa}
		g.within()
		g.boxDistances()
		g.exactDistance()
	}
	build.Generate()
}

func (g generator) routine(name, signature string) {
	build.TEXT(name+g.Name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func (g generator) at(base reg.Register, vector int) operand.Mem {
	return operand.Mem{Base: base, Disp: vector * g.Bytes()}
}

func (g generator) within() {
	g.routine("within", "func(values, shares *[64]float32, groups *[64]int32, base, slope float32, group int32) uint64")
	values, shares, groups := asm.IntParam("values"), asm.IntParam("shares"), asm.IntParam("groups")
	param, err := build.Param("group").Resolve()
	if err != nil {
		panic(err)
	}
	base, slope, group, all := g.FloatParam("base"), g.FloatParam("slope"), g.Broadcast(param.Addr), build.GP64()
	build.XORL(all.As32(), all.As32())
	for v := range fan / g.Lanes {
		limit, found := g.Load(g.at(shares, v)), build.GP64()
		build.VFMADD213PS(base, slope, limit)
		if g.ISA == asm.AVX512 {
			const notEqual = operand.U8(4)
			others, near := build.K(), build.K()
			build.VPCMPD(notEqual, g.at(groups, v), group, others)
			build.VCMPPS(asm.GreaterEqual, g.at(values, v), limit, others, near)
			build.KMOVW(near, found.As32())
		} else {
			same := g.Vec()
			build.VPCMPEQD(g.at(groups, v), group, same)
			build.VCMPPS(asm.GreaterEqual, g.at(values, v), limit, limit)
			build.VANDNPS(limit, same, limit)
			build.VMOVMSKPS(limit, found.As32())
		}
		build.SHLQ(operand.U8(v*g.Lanes), found)
		build.ORQ(found, all)
	}
	build.Store(all, build.ReturnIndex(0))
	asm.Return()
}

func (g generator) boxDistances() {
	g.routine("boxDistances", "func(out *[64]float32, low, high, x []float32)")
	low, high, x, sums := asm.SliceData("low"), asm.SliceData("high"), asm.SliceData("x"), make([]reg.VecVirtual, fan/g.Lanes)
	for v := range sums {
		sums[v] = g.Zero()
	}
	asm.CountDown("column", asm.SliceLen("x"), 1, func() {
		value := g.Broadcast(operand.Mem{Base: x})
		for v, sum := range sums {
			d := g.Vec()
			build.VMAXPS(g.at(low, v), value, d)
			build.VMINPS(g.at(high, v), d, d)
			build.VSUBPS(value, d, d)
			build.VFMADD231PS(d, d, sum)
		}
		build.ADDQ(operand.I32(4*fan), low)
		build.ADDQ(operand.I32(4*fan), high)
		build.ADDQ(operand.U8(4), x)
	})
	out := asm.IntParam("out")
	for v, sum := range sums {
		build.VMOVUPS(sum, g.at(out, v))
	}
	asm.Return()
}

func (g generator) exactDistance() {
	g.routine("exactDistance", "func(a, b []float32) float64")
	a, b, count, sums := asm.SliceData("a"), asm.SliceData("b"), asm.SliceLen("a"), []reg.VecVirtual{g.Zero(), g.Zero()}
	asm.CountDown("vectors", count, g.Lanes, func() {
		for half, sum := range sums {
			x, y := g.Vec(), g.Vec()
			build.VCVTPS2PD(operand.Mem{Base: a, Disp: half * g.Bytes() / 2}, x)
			build.VCVTPS2PD(operand.Mem{Base: b, Disp: half * g.Bytes() / 2}, y)
			build.VSUBPD(y, x, x)
			build.VFMADD231PD(x, x, sum)
		}
		build.ADDQ(operand.U8(g.Bytes()), a)
		build.ADDQ(operand.U8(g.Bytes()), b)
	})
	build.VADDPD(sums[1], sums[0], sums[0])
	lanes := g.Lanes
	total := g.Fold(func(low, high []reg.Register) {
		if lanes /= 2; lanes > 1 { // a float64 takes two
			build.VADDPD(high[0], low[0], low[0])
		}
	}, sums[0])[0]
	asm.CountDown("rest", count, 1, func() {
		x, y := build.XMM(), build.XMM()
		build.VMOVSS(operand.Mem{Base: a}, x)
		build.VMOVSS(operand.Mem{Base: b}, y)
		build.VCVTSS2SD(x, x, x)
		build.VCVTSS2SD(y, y, y)
		build.VSUBSD(y, x, x)
		build.VFMADD231SD(x, x, total)
		build.ADDQ(operand.U8(4), a)
		build.ADDQ(operand.U8(4), b)
	})
	result, err := build.ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	build.VMOVSD(total, result.Addr)
	asm.Return()
}
