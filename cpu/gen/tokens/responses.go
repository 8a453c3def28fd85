package main

import (
	"fmt"
	"math"
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

// roundDown is the rounding mode of VROUNDPS and VREDUCEPS, with no exception.
const roundDown = U8(9)

// response is the memory of a field of the lanes' draw.Responses.
func (l *denseLoop) response(field uintptr) Mem { return asm.Field(l.docs, field) }

// overTerms loops over the terms, each at a time, for the vector that starts at a lane.
func (l *denseLoop) overTerms(name string, lane, each int, body func(terms Mem)) {
	terms, left := asm.Word(l.response(unsafe.Offsetof(denseDocs.Terms))), asm.Word(l.response(unsafe.Offsetof(denseDocs.Terms)+8))
	label := fmt.Sprint(name, lane)
	Label(label)
	body(Mem{Base: terms, Disp: 4 * lane})
	ADDQ(U32(uint32(each*termBytes)), terms)
	SUBQ(U8(uint8(each)), left)
	JGT(LabelRef(label))
}

// pull is draw.Responses.pull.
func (l *denseLoop) pull(lane int, old reg.VecVirtual) {
	Comment("Move the terms by the token that leaves, and the last one drawn.")
	stride := l.Broadcast(l.response(unsafe.Offsetof(denseDocs.Stride)))
	base := asm.Word(l.response(unsafe.Offsetof(denseDocs.ByTopic)))
	weightsOf := func(topics Op) func(lane int) Mem {
		at, starts := l.Vec(), AllocLocal(l.Bytes())
		VPMULLD(topics, stride, at)
		VPADDD(stride, at, at)
		VPADDD(l.lanes(unsafe.Offsetof(denseDocs.First), lane), at, at)
		VMOVUPS(at, starts)
		return func(lane int) Mem {
			start := GP64()
			MOVL(starts.Offset(4*lane), start.As32())
			return Mem{Base: base, Index: start, Scale: 4}
		}
	}
	leaving, entering := weightsOf(old), weightsOf(l.lanes(unsafe.Offsetof(denseDocs.Drawn), lane))
	l.overTerms("pull", lane, draw.DensePad, func(terms Mem) {
		changes := l.quads(leaving)
		for i, in := range l.quads(entering) {
			VSUBPS(in, changes[i], changes[i])
		}
		for j, change := range l.transpose(changes) {
			at := terms.Offset(j*termBytes + int(unsafe.Offsetof(term.Pull)))
			pull := l.Load(at)
			VFMADD231PS(terms.Offset(j*termBytes+int(unsafe.Offsetof(term.Slope))), change, pull)
			VMOVUPS(pull, at)
		}
		ADDQ(U8(4*draw.DensePad), base)
	})
}

// exponents stores each topic's exponent, and returns the greatest.
func (l *denseLoop) exponents(lane int) reg.VecVirtual {
	Comment("The exponents, and the greatest among topics that have weight.")
	lowest, zero := l.Load(asm.Constant(-math.MaxFloat32)), l.Zero()
	peak, spread := l.Load(asm.Constant(-math.MaxFloat32)), asm.Word(l.response(unsafe.Offsetof(denseDocs.Spread)))
	l.overExtras("exponents", lane, func(columns, extras Mem) {
		var exponents [draw.DensePad]reg.VecVirtual
		for k := range exponents {
			exponents[k] = l.Load(extraOf(extras, k, unsafe.Offsetof(extra.Base)))
		}
		l.overTerms("term", lane, 1, func(terms Mem) {
			l.addTerm(exponents, l.Load(terms.Offset(int(unsafe.Offsetof(term.Pull)))), spread, lane)
		})
		for k, e := range exponents {
			if l.ISA == asm.AVX512 {
				weighs := K()
				VCMPPS(asm.Less, sumOf(columns, k), zero, weighs)
				VBLENDMPS(e, lowest, weighs, e)
			} else {
				weighs := l.Vec()
				VCMPPS(asm.Less, sumOf(columns, k), zero, weighs)
				VBLENDVPS(weighs, e, lowest, e)
			}
			VMOVUPS(e, extraOf(extras, k, unsafe.Offsetof(extra.Exponent)))
			VMAXPS(peak, e, peak)
		}
	})
	return peak
}

// addTerm adds pull times the next weights in spread to the exponents.
func (l *denseLoop) addTerm(exponents [draw.DensePad]reg.VecVirtual, pull reg.VecVirtual, spread reg.Register, lane int) {
	size := 4
	for k, e := range exponents {
		switch {
		case l.kind == draw.DenseListed:
			size = 4 * draw.Lanes
			VFMADD231PS(Mem{Base: spread, Disp: k*size + 4*lane}, pull, e)
		case l.ISA == asm.AVX512:
			VFMADD231PS_BCST(Mem{Base: spread, Disp: k * size}, pull, e)
		default:
			VFMADD231PS(l.Broadcast(Mem{Base: spread, Disp: k * size}), pull, e)
		}
	}
	ADDQ(U32(uint32(draw.DensePad*size)), spread)
}

// respond multiplies the weights by 2 to their exponents, stores their running
// sums and returns their total.
func (l *denseLoop) respond(lane int, peak reg.VecVirtual) reg.VecVirtual {
	Comment("Sum the weights times their factors.")
	VADDPS(asm.Constant(1), peak, peak)
	sum, least := l.Zero(), l.Load(asm.Constant(draw.LeastExponent))
	var series []reg.VecVirtual
	for _, c := range draw.PowerSeries {
		series = append(series, l.Load(asm.Constant(c)))
	}
	l.overExtras("respond", lane, func(columns, extras Mem) {
		for k := range draw.DensePad {
			x := l.Load(extraOf(extras, k, unsafe.Offsetof(extra.Exponent)))
			VSUBPS(peak, x, x)
			VMAXPS(least, x, x)
			VFMADD231PS(sumOf(columns, k), l.power(x, series), sum)
			VMOVUPS(sum, sumOf(columns, k))
		}
	})
	return sum
}

// power is draw's. It takes about half the instructions of asm.ISA.Exp, whose
// precision a draw does not need.
func (l *denseLoop) power(x reg.VecVirtual, series []reg.VecVirtual) reg.VecVirtual {
	y, fraction, whole := l.Vec(), l.Vec(), l.Vec()
	if l.ISA == asm.AVX512 {
		VREDUCEPS(roundDown, x, fraction)
	} else {
		VROUNDPS(roundDown, x, whole)
		VSUBPS(whole, x, fraction)
	}
	VMOVAPS(series[0], y)
	for _, c := range series[1:] {
		VFMADD213PS(c, fraction, y)
	}
	if l.ISA == asm.AVX512 {
		VSCALEFPS(x, y, y)
		return y
	}
	VCVTPS2DQ(whole, whole)
	VPSLLD(U8(23), whole, whole)
	VPADDD(whole, y, y)
	return y
}
