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

// LogQuotient returns ln(top/bottom), given gap = top − bottom, which keeps a
// quotient near 1 precise. With the quotient as 2ᵉ·m and m near 1, that is
// e·ln 2 + 2·atanh((m−1)/(m+1)).
func (s ISA) LogQuotient(top, bottom, gap reg.VecVirtual) reg.VecVirtual {
	e, scaled, z, z2 := s.Vec(), s.Vec(), s.Vec(), s.Vec()
	// The difference of two floats' bits is near the logarithm of their quotient.
	build.VPSUBD(bottom, top, e)
	build.VCVTDQ2PS(e, e)
	build.VMULPS(Constant(0x1p-23), e, e)
	build.VCVTPS2DQ(e, e)
	build.VPSLLD(operand.U8(23), e, scaled)
	build.VPADDD(bottom, scaled, scaled)
	build.VSUBPS(scaled, bottom, z)
	build.VADDPS(gap, z, z)
	// Where e is not 0, that sum may have cancelled, and the plain difference is exact.
	build.VSUBPS(scaled, top, z2)
	build.VCVTDQ2PS(e, e)
	far := s.Vec()
	build.VMULPS(e, e, far)
	build.VMINPS(Constant(1), far, far)
	build.VFNMADD231PS(far, z, z)
	build.VFMADD231PS(far, z2, z)
	build.VADDPS(top, scaled, scaled)
	build.VDIVPS(scaled, z, z)
	build.VMULPS(z, z, z2)
	series := s.Load(Constant(2.0 / 9))
	for _, odd := range []float32{7, 5, 3, 1} {
		build.VFMADD213PS(Constant(2/odd), z2, series)
	}
	build.VMULPS(z, series, series)
	build.VFMADD231PS(Constant(math.Ln2), e, series)
	return series
}
