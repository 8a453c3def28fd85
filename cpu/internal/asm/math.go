package asm

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var constants = map[float32]operand.Mem{}

// Constant is memory that holds value in every lane of the widest vector.
func Constant(value float32) operand.Mem {
	if _, ok := constants[value]; !ok {
		bits := uint64(math.Float32bits(value))
		constants[value] = build.GLOBL(fmt.Sprintf("x%08x", bits), build.RODATA|build.NOPTR)
		for offset := 0; offset < AVX512.Bytes(); offset += 8 {
			build.DATA(offset, operand.U64(bits<<32|bits))
		}
	}
	return constants[value]
}

// Exp returns 2ⁿ·exp(f), where d = n·ln 2 + f and exp(f) is its Taylor series.
// It is within 3e-7 of exp(d), and exactly 1 at 0.
func (s ISA) Exp(d reg.VecVirtual) reg.VecVirtual {
	const round = 3 << 22 // adding it leaves the nearest integer in the low bits
	n, f := s.Load(Constant(round)), s.Vec()
	build.VFMADD231PS(Constant(math.Log2E), d, n)
	build.VSUBPS(Constant(round), n, f)
	build.VFNMADD132PS(Constant(math.Ln2), d, f)
	e := s.Load(Constant(1.0 / 720))
	for _, factorial := range []float32{120, 24, 6, 2, 1, 1} {
		build.VFMADD213PS(Constant(1/factorial), f, e)
	}
	build.VPSLLD(operand.U8(23), n, n)
	build.VPADDD(n, e, e)
	return e
}
