package main

import (
	"fmt"
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

// These give the fields' offsets.
var (
	denseTable draw.DenseTable
	denseDocs  draw.DenseDocs
	step       draw.Step
	column     draw.Column
	topic      draw.Topic
	extra      draw.Extra
	term       draw.Term
	turn       draw.Turn
	burst      draw.Burst
	join       draw.Join
)

const (
	stepBytes   = int(unsafe.Sizeof(step))
	columnBytes = int(unsafe.Sizeof(column))
	extraBytes  = int(unsafe.Sizeof(extra))
	termBytes   = int(unsafe.Sizeof(term))
	burstBytes  = int(unsafe.Sizeof(burst))
	topicBytes  = int(unsafe.Sizeof(topic))
	// maxPrefetch is how much of a row is prefetched; the processor's own
	// prefetcher follows a longer one.
	maxPrefetch = 512
)

// denseLoop writes the loop that gives each document a lane. It changes the
// counts by comparing every topic's number with the old and the drawn ones:
// scalar stores among the vector loads would stall them.
type denseLoop struct {
	asm.ISA
	kind                                       draw.DenseKind
	table, docs, step, turn, weights, rowBytes reg.Register
	// minusOne and quarters are for AVX-512's masked operations.
	minusOne reg.VecVirtual
	quarters [4]reg.OpmaskVirtual
}

func dense(name string, kind draw.DenseKind, isa asm.ISA) {
	TEXT(name+isa.Name, NOSPLIT, "func(t *byte, lanes *byte, steps []byte)")
	l := &denseLoop{ISA: isa, kind: kind, table: Load(Param("t"), GP64()), docs: Load(Param("lanes"), GP64()), step: Load(Param("steps").Base(), GP64())}
	l.weights = asm.Word(asm.Field(l.table, unsafe.Offsetof(denseTable.Weights)))
	l.rowBytes = asm.Word(asm.Field(l.table, unsafe.Offsetof(denseTable.Topics)+8))
	SHLQ(U8(2), l.rowBytes)
	if isa == asm.AVX512 {
		l.minusOne = constant(isa, 0xffffffff)
		for q := 2; q < len(l.quarters); q++ {
			bits := GP32()
			l.quarters[q] = K()
			MOVL(U32(0xf<<(4*q)), bits)
			KMOVW(bits, l.quarters[q])
		}
	}
	if kind != draw.DensePlain {
		l.turn = asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Turns)))
	}
	left := Load(Param("steps").Len(), GP64())
	JMP(LabelRef("next"))

	Label("step")
	l.prefetch()
	if kind == draw.DenseBursty {
		l.join()
	}
	for lane := 0; lane < draw.Lanes; lane += isa.Lanes {
		old := l.Load(asm.Field(l.step, unsafe.Offsetof(step.Topic)).Offset(4 * lane))
		if kind >= draw.DenseShared {
			l.pull(lane, old)
		}
		target := l.weigh(lane, old)
		if kind >= draw.DenseShared {
			target = l.respond(lane, l.exponents(lane))
		}
		VMULPS(l.uniform(lane), target, target)
		drawn := l.search(lane, target)
		Comment("An idle lane stays idle.")
		VPSRAD(U8(31), old, old)
		VORPS(old, drawn, drawn)
		VMOVUPS(drawn, asm.Field(l.step, unsafe.Offsetof(step.Topic)).Offset(4*lane))
		VMOVUPS(drawn, l.lanes(unsafe.Offsetof(denseDocs.Drawn), lane))
		if kind == draw.DenseBursty {
			l.again(lane, drawn)
		}
	}
	ADDQ(U32(stepBytes), l.step)
	if kind != draw.DensePlain {
		ADDQ(U32(unsafe.Sizeof(turn)), l.turn)
	}
	Label("next")
	DECQ(left)
	JNE(LabelRef("step"))
	asm.Return()
}

// lanes is an array of DenseDocs, from the given lane on.
func (l *denseLoop) lanes(field uintptr, lane int) Mem {
	return asm.Field(l.docs, field).Offset(4 * lane)
}

// row is the memory at base plus a lane's row index in this step, or a later one.
func (l *denseLoop) row(base reg.Register, ahead, lane int) Mem {
	return Mem{Base: base, Index: asm.Word(Mem{Base: l.step, Disp: ahead*stepBytes + 8*lane}), Scale: 4}
}

func (l *denseLoop) prefetch() {
	Comment("Prefetch the next step's rows.")
	line, end := GP64(), GP64()
	MOVL(U32(maxPrefetch), end.As32())
	CMPQ(l.rowBytes, end)
	CMOVQLT(l.rowBytes, end)
	ADDQ(l.weights, end)
	MOVQ(l.weights, line)
	Label("prefetch")
	for lane := range draw.Lanes {
		PREFETCHT0(l.row(line, 1, lane))
	}
	ADDQ(U8(64), line)
	CMPQ(line, end)
	JCS(LabelRef("prefetch"))
}

// overTopics loops over the topics, four at a time, for the vector that starts
// at a lane. body gets the address of those topics' columns.
func (l *denseLoop) overTopics(name string, lane int, body func(columns Mem)) {
	columns, left := asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Columns))), GP64()
	MOVQ(l.rowBytes, left)
	label := fmt.Sprint(name, lane)
	Label(label)
	body(Mem{Base: columns, Disp: 4 * lane})
	ADDQ(U32(draw.DensePad*columnBytes), columns)
	SUBQ(U8(4*draw.DensePad), left)
	JNE(LabelRef(label))
}

// overExtras is overTopics that also gives body those topics' extras, where the kind has any.
func (l *denseLoop) overExtras(name string, lane int, body func(columns, extras Mem)) {
	if l.kind == draw.DensePlain {
		l.overTopics(name, lane, func(columns Mem) { body(columns, Mem{}) })
		return
	}
	extras := asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Extras)))
	l.overTopics(name, lane, func(columns Mem) {
		body(columns, Mem{Base: extras, Disp: 4 * lane})
		ADDQ(U32(draw.DensePad*extraBytes), extras)
	})
}

func sumOf(columns Mem, k int) Mem {
	return columns.Offset(k*columnBytes + int(unsafe.Offsetof(column.Sum)))
}

func extraOf(extras Mem, k int, field uintptr) Mem { return extras.Offset(k*extraBytes + int(field)) }

// weigh brings the counts up to date, stores the running sums of the weights,
// and returns their total. Where there are responses it stores the weights themselves.
func (l *denseLoop) weigh(lane int, old reg.VecVirtual) reg.VecVirtual {
	Comment("Update the counts and sum the weights.")
	drawn, sum := l.Load(l.lanes(unsafe.Offsetof(denseDocs.Drawn), lane)), l.Zero()
	topics, base := asm.Word(asm.Field(l.table, unsafe.Offsetof(denseTable.Topics))), GP64()
	MOVQ(l.weights, base)
	var own reg.VecVirtual
	var bursts reg.Register
	if l.kind == draw.DenseBursty {
		bursts = asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Bursts)))
	}
	if l.kind != draw.DensePlain {
		own = l.Load(asm.Field(l.turn, unsafe.Offsetof(turn.Own)).Offset(4 * lane))
	}
	l.overExtras("weigh", lane, func(columns, extras Mem) {
		for k, w := range l.transpose(l.quads(func(i int) Mem { return l.row(base, 0, lane+i) })) {
			field := func(offset uintptr) Mem { return asm.Field(topics, offset).Offset(k * topicBytes) }
			count := columns.Offset(k*columnBytes + int(unsafe.Offsetof(column.Count)))
			n := l.Load(count)
			if l.kind == draw.DensePlain {
				own = l.Broadcast(field(unsafe.Offsetof(topic.Own)))
			}
			isOld := l.moveToken(n, w, old, drawn, own, field(unsafe.Offsetof(topic.Number)))
			VMOVUPS(n, count)
			VCVTDQ2PS(n, n)
			if l.kind == draw.DenseBursty {
				l.burst(lane, Mem{Base: bursts, Disp: k*burstBytes + 4*lane}, n, w, isOld, field(unsafe.Offsetof(topic.Number)))
			}
			if l.kind == draw.DensePlain {
				VADDPS(l.Broadcast(field(unsafe.Offsetof(topic.Prior))), n, n)
			} else {
				VFMADD213PS(extraOf(extras, k, unsafe.Offsetof(extra.Prior)), l.Broadcast(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Counted))), n)
			}
			VMULPS(n, w, w)
			if l.kind < draw.DenseShared {
				VADDPS(w, sum, sum)
				w = sum
			}
			VMOVUPS(w, sumOf(columns, k))
		}
		ADDQ(U8(draw.DensePad*topicBytes), topics)
		ADDQ(U8(4*draw.DensePad), base)
		if l.kind == draw.DenseBursty {
			ADDQ(U32(draw.DensePad*burstBytes), bursts)
		}
	})
	return sum
}

// moveToken adds the last token to a topic's counts n in the lanes that drew
// it, and removes this token from n and the weights w in the lanes that have it.
// It returns the latter lanes as a mask.
func (l *denseLoop) moveToken(n, w, old, drawn, own reg.VecVirtual, number Mem) reg.Register {
	k := l.Broadcast(number)
	if l.ISA == asm.AVX512 {
		isOld, isDrawn := K(), K()
		VPCMPEQD(k, old, isOld)
		VPCMPEQD(k, drawn, isDrawn)
		VPADDD(l.minusOne, n, isOld, n)
		VPSUBD(l.minusOne, n, isDrawn, n)
		VSUBPS(own, w, isOld, w)
		return isOld
	}
	isOld := l.Vec()
	VPCMPEQD(k, old, isOld)
	VPCMPEQD(k, drawn, k)
	VPADDD(isOld, n, n)
	VPSUBD(k, n, n)
	VANDPS(own, isOld, k)
	VSUBPS(k, w, w)
	return isOld
}

// quads reads four values for each lane of a vector. The loads do a
// transposition across 128-bit quarters, and transpose does the rest.
func (l *denseLoop) quads(of func(lane int) Mem) (rows [4]reg.VecVirtual) {
	for i := range rows {
		rows[i] = l.Vec()
		// A broadcast costs what a load does, and tells avo that the whole register is new.
		if l.ISA == asm.AVX512 {
			VBROADCASTF32X4(of(i), rows[i])
		} else {
			VBROADCASTF128(of(i), rows[i])
		}
		VINSERTF128(U8(1), of(4+i), rows[i].AsY(), rows[i].AsY())
		for q := 2; q < l.Lanes/4; q++ {
			VBROADCASTF32X4(of(4*q+i), l.quarters[q], rows[i])
		}
	}
	return rows
}

// transpose turns quads into one vector for each of the four values.
func (l *denseLoop) transpose(rows [4]reg.VecVirtual) [4]reg.VecVirtual {
	pairs := [4]reg.VecVirtual{l.Vec(), l.Vec(), l.Vec(), l.Vec()}
	for i := 0; i < 4; i += 2 {
		VSHUFPS(U8(0x44), rows[i+1], rows[i], pairs[i])
		VSHUFPS(U8(0xee), rows[i+1], rows[i], pairs[i+1])
	}
	for i := range 2 {
		VSHUFPS(U8(0x88), pairs[i+2], pairs[i], rows[2*i])
		VSHUFPS(U8(0xdd), pairs[i+2], pairs[i], rows[2*i+1])
	}
	return rows
}

// uniform is draw.DenseDocs.uniform.
func (l *denseLoop) uniform(lane int) reg.VecVirtual {
	counter := l.lanes(unsafe.Offsetof(denseDocs.Counter), lane)
	x, shifted := l.Broadcast(counterStride), l.Vec()
	fold := func(bits U8) {
		VPSRLD(bits, x, shifted)
		VXORPS(shifted, x, x)
	}
	VPADDD(counter, x, x)
	VMOVUPS(x, counter)
	fold(16)
	VPMULLD(l.Broadcast(hash1), x, x)
	VXORPS(l.lanes(unsafe.Offsetof(denseDocs.Key), lane), x, x)
	fold(13)
	VPMULLD(l.Broadcast(hash2), x, x)
	fold(16)
	VPSRLD(U8(8), x, x)
	VCVTDQ2PS(x, x)
	VMULPS(l.Broadcast(toUnit), x, x)
	return x
}

// search counts the running sums that the target reaches.
func (l *denseLoop) search(lane int, target reg.VecVirtual) reg.VecVirtual {
	Comment("Count the sums that the target reaches.")
	k := l.Zero()
	l.overTopics("search", lane, func(columns Mem) {
		for i := range draw.DensePad {
			sum := sumOf(columns, i)
			if l.ISA == asm.AVX512 {
				reached := K()
				VCMPPS(asm.GreaterEqual, sum, target, reached)
				VPSUBD(l.minusOne, k, reached, k)
			} else {
				reached := l.Vec()
				VCMPPS(asm.GreaterEqual, sum, target, reached)
				VPSUBD(reached, k, k)
			}
		}
	})
	VPMINSD(l.Broadcast(asm.Field(l.table, unsafe.Offsetof(denseTable.Last))), k, k)
	return k
}
