// Command solve generates the step of the batched Cholesky solve. cpu.eliminateFunc says what it computes.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// systemsBytes is the size of one value of all the systems in a batch.
const systemsBytes = 64

func main() {
	for _, isa := range asm.All {
		generate(isa)
	}
	build.Generate()
}

func generate(isa asm.ISA) {
	build.TEXT("eliminate"+isa.Name, build.NOSPLIT, "func(out, scale, a *[16]float32, aStep int, b *[16]float32, n int)")
	build.Pragma("noescape")
	out, scale, a, aStep, b, n := asm.IntParam("out"), asm.IntParam("scale"), asm.IntParam("a"), asm.IntParam("aStep"), asm.IntParam("b"), asm.IntParam("n")
	build.IMUL3Q(operand.I8(systemsBytes), aStep, aStep)
	at := func(base reg.Register, vector int) operand.Mem {
		return operand.Mem{Base: base, Disp: vector * isa.Bytes()}
	}

	// Four sums take turns, to hide the latency of each.
	var sums [4][]reg.VecVirtual
	for v := range systemsBytes / isa.Bytes() {
		sums[0] = append(sums[0], isa.Load(at(out, v)))
		for turn := 1; turn < len(sums); turn++ {
			sums[turn] = append(sums[turn], isa.Zero())
		}
	}
	step := func(turns int) func() {
		return func() {
			for _, turn := range sums[:turns] {
				for v, sum := range turn {
					build.VFNMADD231PS(at(b, v), isa.Load(at(a, v)), sum)
				}
				build.ADDQ(aStep, a)
				build.ADDQ(operand.I32(systemsBytes), b)
			}
		}
	}
	asm.CountDown("fours", n, len(sums), step(len(sums)))
	asm.CountDown("ones", n, 1, step(1))
	for v, sum := range sums[0] {
		build.VADDPS(sums[1][v], sum, sum)
		build.VADDPS(sums[3][v], sums[2][v], sums[2][v])
		build.VADDPS(sums[2][v], sum, sum)
		build.VMULPS(at(scale, v), sum, sum)
		build.VMOVUPS(sum, at(out, v))
	}
	asm.Return()
}
