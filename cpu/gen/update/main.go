// Command update generates the inner loops of non-negative and of weighted factorisation.
// Package cpu/internal/update says what each computes.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// maxVectors is the longest row whose sums stay in registers.
const maxVectors = 12

func main() {
	for _, isa := range asm.All {
		for vectors := 1; vectors <= maxVectors; vectors++ {
			ratios(isa, vectors)
		}
		allResiduals(isa)
		dots(isa)
		add(isa)
		divide(isa)
		logRatios(isa)
		rises(isa)
		scale(isa, "scale", false)
		scale(isa, "scaleGeometric", true)
		extrapolate(isa)
		descend(isa)
	}
	transpose()
	build.Generate()
}

func begin(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func at(base reg.Register, bytes int) operand.Mem { return operand.Mem{Base: base, Disp: bytes} }

func advance(bytes int, pointers ...reg.Register) {
	for _, p := range pointers {
		build.ADDQ(operand.I32(bytes), p)
	}
}

// eachVector is the whole of a routine that treats each vector alike.
func eachVector(isa asm.ISA, body func(at []operand.Mem), slices ...string) {
	isa.EachVector(body, slices...)
	asm.Return()
}
