// Command tokens generates the assembly of package draw. The Go files there
// state the same steps in Go.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

var one, toUnit, multiplier, increment, counterStride, hash1, hash2, laneNumbers Mem

func main() {
	one = ConstData("one", U32(math.Float32bits(1)))
	toUnit = ConstData("toUnit", U32(math.Float32bits(draw.ToUnit)))
	multiplier = ConstData("multiplier", U64(draw.Multiplier))
	increment = ConstData("increment", U64(draw.Increment))
	counterStride = ConstData("counterStride", U32(draw.CounterStride))
	hash1 = ConstData("hash1", U32(draw.Hash1))
	hash2 = ConstData("hash2", U32(draw.Hash2))
	laneNumbers = asm.AVX2.Table("laneNumbers", func(lane int) uint32 { return uint32(lane) })
	for _, isa := range asm.All {
		for kind, name := range [draw.DenseKinds]string{"Plain", "Varied", "Bursty", "Shared", "Listed"} {
			dense("dense"+name, draw.DenseKind(kind), isa)
		}
		start("startShared", draw.DenseShared, isa)
		start("startListed", draw.DenseListed, isa)
	}
	for kind, name := range [draw.SparseKinds]string{"Plain", "Shaped", "Uncounted", "Bursty"} {
		sparse("sparse"+name, draw.SparseKind(kind))
	}
	Generate()
}

// constant returns a vector with the same 32 bits in every lane.
func constant(isa asm.ISA, bits uint32) reg.VecVirtual {
	r, x := GP32(), XMM()
	MOVL(U32(bits), r)
	VMOVD(r, x)
	return isa.Broadcast(x)
}
