// Command transport generates the loops of Sinkhorn's iteration. soft.Routines
// says what they compute. Each call serves one register's lanes of the vectors.
package main

import (
	"unsafe"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/soft"
)

const vectorBytes = 4 * soft.Lanes

func main() {
	for _, isa := range asm.All {
		generateLine(isa)
		generateStep(isa)
	}
	build.Generate()
}

func at(base reg.Register) operand.Mem { return operand.Mem{Base: base} }

// line holds the registers of a routine for one line of bins.
type line struct {
	asm.ISA
	in, step, n reg.Register
}

// each emits body for the address of every input.
func (l line) each(name string, body func(x operand.Mem)) {
	x := asm.Clone(l.in)
	asm.CountDown(name, asm.Clone(l.n), 1, func() {
		body(at(x))
		build.ADDQ(l.step, x)
	})
}

// expBelow returns exp(x − most), held above the floor. It overwrites x.
func (l line) expBelow(x, most reg.VecVirtual) reg.VecVirtual {
	build.VSUBPS(most, x, x)
	build.VMAXPS(asm.Constant(soft.Floor), x, x)
	return l.Exp(x)
}

// logAbove returns base + log(sum/unit).
func (l line) logAbove(base, sum reg.VecVirtual, unit float32) reg.VecVirtual {
	bottom, gap := l.Load(asm.Constant(unit)), l.Vec()
	build.VSUBPS(bottom, sum, gap)
	result := l.LogQuotient(sum, bottom, gap)
	build.VADDPS(base, result, result)
	return result
}

func generateLine(isa asm.ISA) {
	build.TEXT("line"+isa.Name, build.NOSPLIT, "func(out, in *float32, step, n int, kernel, cost, exps, sums *float32, trusted float32)")
	build.Pragma("noescape")
	l := line{isa, asm.IntParam("in"), asm.StepParam("step"), asm.IntParam("n")}
	most := l.Load(at(l.in))
	l.each("most", func(x operand.Mem) { build.VMAXPS(x, most, most) })
	exps := asm.IntParam("exps")
	l.each("exps", func(x operand.Mem) {
		e := l.expBelow(l.Load(x), most)
		build.VMULPS(asm.Constant(soft.Scale), e, e)
		build.VMOVUPS(e, at(exps))
		build.ADDQ(operand.I32(vectorBytes), exps)
	})
	l.multiply()

	out, sums, cost, trusted := asm.IntParam("out"), asm.IntParam("sums"), asm.IntParam("cost"), l.FloatParam("trusted")
	asm.CountDown("logs", asm.Clone(l.n), 1, func() {
		sum := l.Load(at(sums))
		result := l.logAbove(most, sum, soft.Scale*soft.Scale)
		low := l.Compare(sum, asm.Less, trusted)
		build.TESTL(low.As32(), low.As32())
		build.JZ(operand.LabelRef("store"))
		l.replaceLow(result, l.logSum(cost), sum, trusted)
		build.Label("store")
		build.VMOVUPS(result, at(out))
		build.ADDQ(l.step, out)
		build.ADDQ(operand.I32(vectorBytes), sums)
		build.LEAQ(operand.Mem{Base: cost, Index: l.n, Scale: 4}, cost)
	})
	asm.Return()
}

// multiply sets the sums to the kernel times the exponentials.
func (l line) multiply() {
	kernel, sums, left := asm.IntParam("kernel"), asm.IntParam("sums"), asm.Clone(l.n)
	build.ADDQ(operand.I32(soft.Block-1), left)
	asm.CountDown("blocks", left, soft.Block, func() {
		var block [soft.Block]reg.VecVirtual
		for i := range block {
			block[i] = l.Zero()
		}
		exps := asm.IntParam("exps")
		asm.CountDown("terms", asm.Clone(l.n), 1, func() {
			e := l.Load(at(exps))
			for i, sum := range block {
				if k := at(kernel).Offset(4 * i); l.ISA == asm.AVX512 {
					build.VFMADD231PS_BCST(k, e, sum)
				} else {
					build.VFMADD231PS(l.Broadcast(k), e, sum)
				}
			}
			build.ADDQ(operand.I32(vectorBytes), exps)
			build.ADDQ(operand.I32(4*soft.Block), kernel)
		})
		for i, sum := range block {
			build.VMOVUPS(sum, at(sums).Offset(i*vectorBytes))
		}
		build.ADDQ(operand.I32(soft.Block*vectorBytes), sums)
	})
}

// logSum returns one output, summed about its own largest term.
func (l line) logSum(cost reg.Register) reg.VecVirtual {
	eachTerm := func(name string, body func(term reg.VecVirtual)) {
		c := asm.Clone(cost)
		l.each(name, func(x operand.Mem) {
			term := l.Load(x)
			build.VSUBPS(l.Broadcast(at(c)), term, term)
			body(term)
			build.ADDQ(operand.I32(4), c)
		})
	}
	most, sum := l.Load(asm.Constant(-3e38)), l.Zero()
	eachTerm("own_most", func(term reg.VecVirtual) { build.VMAXPS(term, most, most) })
	eachTerm("own_sum", func(term reg.VecVirtual) { build.VADDPS(l.expBelow(term, most), sum, sum) })
	return l.logAbove(most, sum, 1)
}

// replaceLow copies exact to result in the lanes whose sum is not trusted.
func (l line) replaceLow(result, exact, sum, trusted reg.VecVirtual) {
	if l.ISA == asm.AVX512 {
		low := build.K()
		build.VCMPPS(asm.Less, trusted, sum, low)
		build.VBLENDMPS(exact, result, low, result)
		return
	}
	low := l.Vec()
	build.VCMPPS(asm.Less, trusted, sum, low)
	build.VBLENDVPS(low, exact, result, result)
}

func generateStep(isa asm.ISA) {
	build.TEXT("step"+isa.Name, build.NOSPLIT, "func(mass, logMass, potential, sum, soft, move *float32, n int)")
	build.Pragma("noescape")
	offset, move := build.GP64(), asm.IntParam("move")
	build.XORQ(offset, offset)
	array := func(name string) operand.Mem { return operand.Mem{Base: asm.IntParam(name), Index: offset, Scale: 1} }
	masses, logMasses, potentials, sums, softs := array("mass"), array("logMass"), array("potential"), array("sum"), array("soft")
	var m soft.Move
	relax, most := isa.Load(asm.Field(move, unsafe.Offsetof(m.Relax))), isa.Load(asm.Field(move, unsafe.Offsetof(m.Most)))
	zero, gaps, targets, reached := isa.Zero(), isa.Zero(), isa.Zero(), isa.Zero()
	asm.CountDown("bins", asm.IntParam("n"), 1, func() {
		mass, target, gap, size := isa.Load(masses), isa.Vec(), isa.Vec(), isa.Vec()
		build.VSUBPS(softs, zero, target)
		build.VSUBPS(potentials, target, gap)
		build.VSUBPS(gap, zero, size)
		build.VMAXPS(gap, size, size)
		build.VFMADD231PS(mass, size, gaps)
		build.VFMADD231PS(mass, target, targets)
		build.VMULPS(relax, gap, gap)
		build.VMINPS(most, gap, gap)
		build.VADDPS(gap, target, target)
		build.VFMADD231PS(mass, target, reached)
		build.VMOVUPS(target, potentials)
		build.VADDPS(logMasses, target, target)
		build.VMOVUPS(target, sums)
		build.ADDQ(operand.I32(vectorBytes), offset)
	})
	build.VMOVUPS(gaps, asm.Field(move, unsafe.Offsetof(m.Gap)))
	build.VMOVUPS(targets, asm.Field(move, unsafe.Offsetof(m.Target)))
	build.VMOVUPS(reached, asm.Field(move, unsafe.Offsetof(m.Reached)))
	asm.Return()
}
