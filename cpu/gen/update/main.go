// Command update generates the inner loops of non-negative factorisation.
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

func floatParam(isa asm.ISA, name string) reg.VecVirtual {
	return isa.Broadcast(build.Load(build.Param(name), build.XMM()))
}

// eachVector emits body for each vector of the named slices, which it gets the
// addresses of. The first gives the length.
func eachVector(isa asm.ISA, body func(at []operand.Mem), slices ...string) {
	offset, places := build.GP64(), make([]operand.Mem, len(slices))
	build.XORQ(offset, offset)
	for i, name := range slices {
		places[i] = operand.Mem{Base: asm.SliceData(name), Index: offset, Scale: 1}
	}
	asm.CountDown("vectors", asm.SliceLen(slices[0]), isa.Lanes, func() {
		body(places)
		advance(isa.Bytes(), offset)
	})
	asm.Return()
}
