// Command mixture generates the assembly of package mix. portable.go there
// states each routine in Go.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/mix"
)

// Distances in bytes.
const (
	columnBytes    = 4 * mix.Tile   // between a tile's columns
	componentBytes = 4 * mix.Stride // between components' scores
)

func main() {
	ConstraintExpr("amd64")
	for _, isa := range asm.All {
		transpose(isa)
		scoreDiagonal(isa, "scoreDiagonal", false)
		scoreDiagonal(isa, "scoreAffine", true)
		triangular(isa, "scoreFull", false)
		triangular(isa, "whiten", true)
		sumRows(isa)
		exponentiate(isa)
		first(isa, "firstBySum", VADDPS)
		first(isa, "firstByMax", VMAXPS)
		share(isa)
		moments(isa, "moments", false)
		moments(isa, "stage", true)
		scatter(isa)
		for cols := 1; mix.LaneSums(cols)+cols+3 <= isa.Registers; cols++ {
			laneMoments(isa, cols)
		}
	}
	Generate()
}

func begin(isa asm.ISA, name, signature string) {
	TEXT(name+isa.Name, NOSPLIT, signature)
	Pragma("noescape")
}

func at(pointer reg.Register, bytes int) Mem { return Mem{Base: pointer, Disp: bytes} }

func immediate(n int) reg.Register {
	r := GP64()
	MOVQ(U32(n), r)
	return r
}

func advance(pointer reg.Register, bytes int) { ADDQ(U32(bytes), pointer) }

var labels int

func newLabel() LabelRef {
	labels++
	return LabelRef(fmt.Sprint("l", labels))
}

// repeat runs body count times, at least once, and uses count up.
func repeat(count reg.Register, body func()) {
	top := newLabel()
	Label(string(top))
	body()
	DECQ(count)
	JG(top)
}

// repeatIfAny is repeat for a count that may be zero.
func repeatIfAny(count reg.Register, body func()) {
	done := newLabel()
	TESTQ(count, count)
	JZ(done)
	repeat(count, body)
	Label(string(done))
}

// vectors returns n vectors, each from one call of create.
func vectors(n int, create func() reg.VecVirtual) []reg.VecVirtual {
	v := make([]reg.VecVirtual, n)
	for i := range v {
		v[i] = create()
	}
	return v
}

// addTo adds v to memory.
func addTo(to Mem, v reg.VecVirtual) {
	VADDPS(to, v, v)
	VMOVUPS(v, to)
}
