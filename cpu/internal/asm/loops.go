package asm

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// SliceData returns a new register that holds the address of a slice parameter's first element.
func SliceData(name string) reg.Register { return build.Load(build.Param(name).Base(), build.GP64()) }

// SliceLen returns a new register that holds a slice parameter's length.
func SliceLen(name string) reg.Register { return build.Load(build.Param(name).Len(), build.GP64()) }

// IntParam returns a new register that holds an int parameter.
func IntParam(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// StepParam is IntParam for a number of 4-byte words, which it gives in bytes.
func StepParam(name string) reg.Register {
	r := IntParam(name)
	build.SHLQ(operand.U8(2), r)
	return r
}

// Clone returns a new 64-bit register with the value of r.
func Clone(r reg.Register) reg.GPVirtual {
	c := build.GP64()
	build.MOVQ(r, c)
	return c
}

// CountDown emits body while count is at least step, taking step from count
// each time. name must be new in the routine.
func CountDown(name string, count reg.Register, step int, body func()) {
	build.CMPQ(count, operand.I32(step))
	build.JL(operand.LabelRef(name + "_done"))
	build.Label(name)
	body()
	build.SUBQ(operand.I32(step), count)
	build.CMPQ(count, operand.I32(step))
	build.JGE(operand.LabelRef(name))
	build.Label(name + "_done")
}

// Table declares a constant vector with value(lane) in each lane.
func (s ISA) Table(name string, value func(lane int) uint32) operand.Mem {
	table := build.GLOBL(name+s.Name, build.RODATA|build.NOPTR)
	for lane := range s.Lanes {
		build.DATA(4*lane, operand.U32(value(lane)))
	}
	return table
}

// Fold combines a vector's lanes by halving. Each time, combine gets registers
// of one width: the lower halves of vectors, to update, and the upper halves.
// The results are in lane 0 of the returned registers.
func (s ISA) Fold(combine func(low, high []reg.Register), vectors ...reg.VecVirtual) []reg.Register {
	low, high := make([]reg.Register, len(vectors)), make([]reg.Register, len(vectors))
	for lanes := s.Lanes; lanes > 1; lanes /= 2 {
		for i, v := range vectors {
			low[i], high[i] = v.AsX(), build.XMM()
			switch {
			case lanes == 16:
				low[i], high[i] = v.AsY(), build.YMM()
				build.VEXTRACTF32X8(operand.U8(1), v, high[i])
			case lanes == 8 && s == AVX512:
				build.VEXTRACTF32X4(operand.U8(1), v.AsY(), high[i])
			case lanes == 8:
				build.VEXTRACTF128(operand.U8(1), v, high[i])
			case lanes == 4:
				build.VPSHUFD(operand.U8(0b1110), low[i], high[i])
			default:
				build.VPSRLQ(operand.U8(32), low[i], high[i])
			}
		}
		combine(low, high)
	}
	return low
}
