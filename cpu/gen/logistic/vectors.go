package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

type vector = reg.VecVirtual

// formulas writes arithmetic as expressions. Each call returns a new vector.
type formulas struct{ asm.ISA }

func (f formulas) apply(instruction func(...operand.Op), a vector, b operand.Op) vector {
	out := f.Vec()
	instruction(b, a, out)
	return out
}

func (f formulas) add(a vector, b operand.Op) vector     { return f.apply(build.VADDPS, a, b) }
func (f formulas) sub(a vector, b operand.Op) vector     { return f.apply(build.VSUBPS, a, b) }
func (f formulas) mul(a vector, b operand.Op) vector     { return f.apply(build.VMULPS, a, b) }
func (f formulas) div(a vector, b operand.Op) vector     { return f.apply(build.VDIVPS, a, b) }
func (f formulas) atLeast(a vector, b operand.Op) vector { return f.apply(build.VMAXPS, a, b) }
func (f formulas) atMost(a vector, b operand.Op) vector  { return f.apply(build.VMINPS, a, b) }
func (f formulas) xor(a vector, b operand.Op) vector     { return f.apply(build.VXORPS, a, b) }
func (f formulas) left(a vector, n uint8) vector         { return f.apply(build.VPSLLD, a, operand.U8(n)) }
func (f formulas) right(a vector, n uint8) vector        { return f.apply(build.VPSRLD, a, operand.U8(n)) }
func (f formulas) number(v float32) vector               { return f.Load(asm.Constant(v)) }
func (f formulas) negate(a vector) vector                { return f.mul(a, asm.Constant(-1)) }
func (f formulas) abs(a vector) vector                   { return f.atLeast(a, f.negate(a)) }

// fused returns a·b + c.
func (f formulas) fused(a, b vector, c operand.Op) vector {
	out := f.Vec()
	build.VMOVUPS(c, out)
	build.VFMADD231PS(b, a, out)
	return out
}

func (f formulas) sqrt(a vector) vector {
	out := f.Vec()
	build.VSQRTPS(a, out)
	return out
}

func (f formulas) log(a vector) vector {
	return f.LogQuotient(a, f.number(1), f.sub(a, asm.Constant(1)))
}

// decay returns exp(−size), kept well above underflow.
func (f formulas) decay(size vector) vector {
	return f.Exp(f.atLeast(f.negate(size), asm.Constant(-25)))
}

// bySign returns negative where test's sign bit is set, and positive elsewhere.
func (f formulas) bySign(test, negative, positive vector) vector {
	mask := f.apply(build.VPSRAD, test, operand.U8(31))
	return f.xor(positive, f.apply(build.VANDPS, f.xor(positive, negative), mask))
}

// uniform steps xoshiro128+, and returns its top 23 bits as a number in (0, 1).
func (f formulas) uniform(s *[4]vector) vector {
	bits, shifted := f.right(f.apply(build.VPADDD, s[0], s[3]), 9), f.left(s[1], 9)
	s[2], s[3] = f.xor(s[2], s[0]), f.xor(s[3], s[1])
	s[1], s[0] = f.xor(s[1], s[2]), f.xor(s[0], s[3])
	s[2], s[3] = f.xor(s[2], shifted), f.xor(f.left(s[3], 11), f.right(s[3], 21))
	build.VCVTDQ2PS(bits, bits)
	return f.fused(bits, f.number(0x1p-23), asm.Constant(0x1p-24))
}

// normal returns a standard normal draw, by Box and Muller's method on half a
// circle, and the squared radius. That less the draw's square is the square of
// an independent draw.
func (f formulas) normal(s *[4]vector) (normal, radius2 vector) {
	radius2 = f.mul(f.log(f.uniform(s)), asm.Constant(-2))
	angle := f.fused(f.uniform(s), f.number(math.Pi), asm.Constant(-math.Pi/2))
	angle2, sine := f.mul(angle, angle), f.number(-1.0/39916800)
	for _, factorial := range []float32{362880, -5040, 120, -6, 1} {
		build.VFMADD213PS(asm.Constant(1/factorial), angle2, sine)
	}
	return f.mul(f.mul(sine, angle), f.sqrt(radius2)), radius2
}
