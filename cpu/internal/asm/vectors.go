package asm

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Total returns a register with the sum of v's lanes in its first.
func (s ISA) Total(v reg.VecVirtual) reg.Register {
	return s.Fold(func(low, high []reg.Register) { build.VADDPS(high[0], low[0], low[0]) }, v)[0]
}

// FloatParam returns a new vector with a float32 parameter in every lane.
func (s ISA) FloatParam(name string) reg.VecVirtual {
	return s.Broadcast(build.Load(build.Param(name), build.XMM()))
}

// EachVector emits body for each vector of the named slices, which it gets the
// addresses of. The first gives the length.
func (s ISA) EachVector(body func(at []operand.Mem), slices ...string) {
	offset, places := build.GP64(), make([]operand.Mem, len(slices))
	build.XORQ(offset, offset)
	for i, name := range slices {
		places[i] = operand.Mem{Base: SliceData(name), Index: offset, Scale: 1}
	}
	CountDown("vectors", SliceLen(slices[0]), s.Lanes, func() {
		body(places)
		build.ADDQ(operand.I32(s.Bytes()), offset)
	})
}
