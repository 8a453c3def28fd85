// Package asm lets one avo generator write a routine for both AVX2 and
// AVX-512. Only the generators under cpu/gen import it.
package asm

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// ISA is a vector instruction set.
type ISA struct {
	// Name ends the name of each routine.
	Name string
	// Lanes is the number of float32 values in a vector.
	Lanes int
	// Registers is the number of vector registers.
	Registers int
}

// The instruction sets.
var (
	AVX2   = ISA{"AVX2", 8, 16}
	AVX512 = ISA{"AVX512", 16, 32}
	All    = []ISA{AVX2, AVX512}
)

// Bytes is the size of a vector.
func (s ISA) Bytes() int { return 4 * s.Lanes }

// Vec allocates a vector register.
func (s ISA) Vec() reg.VecVirtual {
	if s == AVX512 {
		return build.ZMM()
	}
	return build.YMM()
}

// Zero returns a new vector of zeros.
func (s ISA) Zero() reg.VecVirtual {
	v := s.Vec()
	build.VXORPS(v, v, v)
	return v
}

// Load returns a new vector read from memory.
func (s ISA) Load(from operand.Mem) reg.VecVirtual {
	v := s.Vec()
	build.VMOVUPS(from, v)
	return v
}

// Broadcast returns a new vector with one float32, from memory or from the low
// lane of an XMM register, in every lane.
func (s ISA) Broadcast(from operand.Op) reg.VecVirtual {
	v := s.Vec()
	build.VBROADCASTSS(from, v)
	return v
}

// The predicates of VCMPPS. With Go's operand order, (LessEqual, b, a, dst)
// tests a ≤ b.
const (
	Equal        = operand.U8(0)
	Less         = operand.U8(1)
	LessEqual    = operand.U8(2)
	GreaterEqual = operand.U8(13)
)

// Compare returns a register with one bit for each lane in which a is related
// to b by the predicate.
func (s ISA) Compare(a reg.VecVirtual, predicate operand.U8, b operand.Op) reg.GPVirtual {
	bits := build.GP64()
	if s == AVX512 {
		mask := build.K()
		build.VCMPPS(predicate, b, a, mask)
		build.KMOVW(mask, bits.As32())
	} else {
		mask := build.YMM()
		build.VCMPPS(predicate, b, a, mask)
		build.VMOVMSKPS(mask, bits.As32())
	}
	return bits
}

// Field is the memory at a struct field's offset from a pointer.
func Field(base reg.Register, offset uintptr) operand.Mem {
	return operand.Mem{Base: base, Disp: int(offset)}
}

// Word returns a new register that holds 64 bits read from memory.
func Word(from operand.Mem) reg.GPVirtual {
	r := build.GP64()
	build.MOVQ(from, r)
	return r
}

// Return clears the upper halves of the vector registers, which would slow
// Go's SSE code, and returns.
func Return() {
	build.VZEROUPPER()
	build.RET()
}
