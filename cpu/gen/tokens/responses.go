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

// weightBytes is the size of one weight in draw.Responses.Spread.
func (l *denseLoop) weightBytes() int {
	if l.kind == draw.DenseListed {
		return 4 * draw.Lanes
	}
	return 4
}

// weight is the memory of the k-th weight from spread on.
func (l *denseLoop) weight(spread reg.Register, k, lane int) Mem {
	if l.kind == draw.DenseShared {
		lane = 0
	}
	return Mem{Base: spread, Disp: k*l.weightBytes() + 4*lane}
}

// start is draw's. It takes one term at a time.
func start(name string, kind draw.DenseKind, isa asm.ISA) {
	TEXT(name+isa.Name, NOSPLIT, "func(lanes *byte)")
	l := &denseLoop{ISA: isa, kind: kind, docs: Load(Param("lanes"), GP64())}
	l.rowBytes = asm.Word(l.response(unsafe.Offsetof(denseDocs.Columns) + 8))
	SHLQ(U8(2), l.rowBytes)
	for lane := 0; lane < draw.Lanes; lane += isa.Lanes {
		zero, spread := l.Zero(), asm.Word(l.response(unsafe.Offsetof(denseDocs.Spread)))
		l.overExtras("clear", lane, func(_, extras Mem) {
			for k := range draw.DensePad {
				VMOVUPS(zero, extraOf(extras, k, unsafe.Offsetof(extra.Base)))
			}
		})
		l.overTerms("term", lane, 1, func(terms Mem) { l.startTerm(terms, spread, lane) })
	}
	asm.Return()
}

func (l *denseLoop) startTerm(terms Mem, spread reg.Register, lane int) {
	pull := l.Load(terms.Offset(int(unsafe.Offsetof(term.Pull))))
	l.overExtras("topics", lane, func(columns, extras Mem) {
		for k := range draw.DensePad {
			u, slope, n, base := l.Vec(), l.Vec(), l.Vec(), extraOf(extras, k, unsafe.Offsetof(extra.Base))
			if l.kind == draw.DenseListed {
				VMOVUPS(l.weight(spread, k, lane), u)
			} else {
				VBROADCASTSS(l.weight(spread, k, lane), u)
			}
			VMULPS(terms.Offset(int(unsafe.Offsetof(term.Slope))), u, slope)
			VMULPS(asm.Constant(-0.5), u, u)
			VFMADD213PS(base, slope, u)
			VMOVUPS(u, base)
			VCVTDQ2PS(columns.Offset(k*columnBytes+int(unsafe.Offsetof(column.Count))), n)
			VFNMADD231PS(n, slope, pull)
		}
		ADDQ(U32(uint32(draw.DensePad*l.weightBytes())), spread)
	})
	VMOVUPS(pull, terms.Offset(int(unsafe.Offsetof(term.Pull))))
}

// exponents stores each topic's exponent, and returns the greatest. It takes as
// many topics at once as the registers hold, so that no sum waits for another.
func (l *denseLoop) exponents(lane int) reg.VecVirtual {
	Comment("The exponents, and the greatest among topics that have weight.")
	peak, spread := l.Load(asm.Constant(-math.MaxFloat32)), asm.Word(l.response(unsafe.Offsetof(denseDocs.Spread)))
	columns := Mem{Base: asm.Word(l.response(unsafe.Offsetof(denseDocs.Columns))), Disp: 4 * lane}
	extras := Mem{Base: asm.Word(l.response(unsafe.Offsetof(denseDocs.Extras))), Disp: 4 * lane}
	left := asm.Clone(l.rowBytes)
	for _, topics := range []int{l.Registers / 2, draw.DensePad} {
		name := fmt.Sprintf("exponents%d_", topics)
		asm.CountDown(fmt.Sprint(name, lane), left, 4*topics, func() {
			exponents, weights := make([]reg.VecVirtual, topics), asm.Clone(spread)
			for k := range exponents {
				exponents[k] = l.Load(extraOf(extras, k, unsafe.Offsetof(extra.Base)))
			}
			l.overTerms(name+"term", lane, 1, func(terms Mem) {
				l.addTerm(exponents, l.Load(terms.Offset(int(unsafe.Offsetof(term.Pull)))), weights, lane)
			})
			l.keep(exponents, columns, extras, peak)
			ADDQ(U32(uint32(topics*l.weightBytes())), spread)
			ADDQ(U32(uint32(topics*columnBytes)), columns.Base)
			ADDQ(U32(uint32(topics*extraBytes)), extras.Base)
		})
	}
	return peak
}

// addTerm adds pull times one term's weights to the exponents, and moves on to the next term's.
func (l *denseLoop) addTerm(exponents []reg.VecVirtual, pull reg.VecVirtual, weights reg.Register, lane int) {
	for k, e := range exponents {
		switch u := l.weight(weights, k, lane); {
		case l.kind == draw.DenseListed:
			VFMADD231PS(u, pull, e)
		case l.ISA == asm.AVX512:
			VFMADD231PS_BCST(u, pull, e)
		default:
			VFMADD231PS(l.Broadcast(u), pull, e)
		}
	}
	step := GP64()
	IMUL3Q(U8(uint8(l.weightBytes()/4)), l.rowBytes, step)
	ADDQ(step, weights)
}

// keep stores the exponents, and raises peak to those of topics that have weight.
func (l *denseLoop) keep(exponents []reg.VecVirtual, columns, extras Mem, peak reg.VecVirtual) {
	lowest, zero := l.Load(asm.Constant(-math.MaxFloat32)), l.Zero()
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
	}
	for n := len(exponents) / 2; n > 0; n /= 2 {
		for k, e := range exponents[:n] {
			VMAXPS(exponents[n+k], e, e)
		}
	}
	VMAXPS(peak, exponents[0], peak)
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
