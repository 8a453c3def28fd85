package main

import (
	"math"
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

// findRun brings the document's Run up to date, and leaves a long one to the caller.
func (l *loop) findRun(word reg.GPVirtual) {
	run, words := asm.Word(l.docField(unsafe.Offsetof(doc.Run))), asm.Word(l.docField(unsafe.Offsetof(doc.Words)))
	CMPL(Mem{Base: words, Index: run, Scale: 4}, word.As32())
	CMOVQNE(l.docField(unsafe.Offsetof(doc.At)), run)
	MOVQ(run, l.docField(unsafe.Offsetof(doc.Run)))
	CMPL(Mem{Base: words, Index: run, Scale: 4, Disp: 4 * draw.MaxRun}, word.As32())
	JEQ(LabelRef("floor"))
}

// weighRun is draw.Doc.weighRun. It moves sums on, and returns the address of
// the topics that follow its last block.
func (l *loop) weighRun(word reg.GPVirtual, lanes reg.VecVirtual, sums reg.Register) reg.GPVirtual {
	Comment("The word's other tokens.")
	isa := asm.AVX2
	topics, words := asm.Word(l.docField(unsafe.Offsetof(doc.Run))), asm.Word(l.docField(unsafe.Offsetof(doc.Words)))
	self := asm.Word(l.docField(unsafe.Offsetof(doc.At)))
	SUBQ(topics, self)
	LEAQ(Mem{Base: words, Index: topics, Scale: 4}, words)
	ADDQ(topics, topics)
	ADDQ(l.docField(unsafe.Offsetof(doc.Topics)), topics)
	shares, theWord := asm.Word(l.docField(unsafe.Offsetof(doc.Shares))), spreadInt(word)

	Label("run")
	others, isSelf := isa.Vec(), spreadInt(self)
	VPCMPEQD(Mem{Base: words}, theWord, others)
	VPCMPEQD(laneNumbers, isSelf, isSelf)
	VANDNPS(others, isSelf, others)
	VANDPS(gather(shares, topics), others, others)
	VADDPS(others, lanes, lanes)
	VMOVUPS(lanes, Mem{Base: sums})
	ADDQ(U8(isa.Bytes()), sums)
	ADDQ(U8(2*draw.BlockSize), topics)
	ADDQ(U8(4*draw.BlockSize), words)
	SUBL(U8(draw.BlockSize), self.As32())
	CMPL(Mem{Base: words}, word.As32())
	JEQ(LabelRef("run"))
	return topics
}

// share is draw.Doc.Share, given n and α + n. It leaves the weight in the latter.
func (l *loop) share(k reg.Register, n, weight reg.VecVirtual) {
	burst := XMM()
	VMOVSS(Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Burst))), Index: k, Scale: 4}, burst)
	VADDSS(burst, n, n)
	VDIVSS(n, weight, weight)
	VMOVSS(weight, Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Shares))), Index: k, Scale: 4})
	VMULSS(burst, weight, weight)
}

// join is draw.DenseDocs.join.
func (l *denseLoop) join() {
	Comment("Count the tokens of the runs that start here.")
	next, at := GP64(), GP64()
	joins, bursts := asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Joins))), asm.Word(asm.Field(l.docs, unsafe.Offsetof(denseDocs.Bursts)))
	MOVLQSX(asm.Field(l.turn, unsafe.Offsetof(turn.Joins)), next)
	JMP(LabelRef("joined"))
	Label("join")
	LEAQ(Mem{Base: next, Index: next, Scale: 2}, next)
	field := func(offset uintptr) Mem { return Mem{Base: joins, Index: next, Scale: 4, Disp: int(offset)} }
	IMUL3L(U32(burstBytes/4), field(unsafe.Offsetof(join.Topic)), at.As32())
	ADDL(field(unsafe.Offsetof(join.Lane)), at.As32())
	INCL(Mem{Base: bursts, Index: at, Scale: 4, Disp: int(unsafe.Offsetof(burst.Repeats))})
	MOVLQSX(field(unsafe.Offsetof(join.Next)), next)
	Label("joined")
	TESTQ(next, next)
	JPL(LabelRef("join"))
}

func (l *denseLoop) continues(lane int) Mem {
	return asm.Field(l.turn, unsafe.Offsetof(turn.Continues)).Offset(4 * lane)
}

// again sets draw.DenseDocs.Again.
func (l *denseLoop) again(lane int, drawn reg.VecVirtual) {
	VANDNPS(l.continues(lane), drawn, drawn)
	VXORPS(constant(l.ISA, math.MaxUint32), drawn, drawn)
	VMOVUPS(drawn, l.lanes(unsafe.Offsetof(denseDocs.Again), lane))
}

// burst brings a topic's repeats m up to date, and turns w into (B·w + m)/(n + B).
func (l *denseLoop) burst(lane int, of Mem, n, w reg.VecVirtual, isOld reg.Register, number Mem) {
	repeats, b := of.Offset(int(unsafe.Offsetof(burst.Repeats))), of.Offset(int(unsafe.Offsetof(burst.Burst)))
	m, t, again := l.Load(repeats), l.Broadcast(number), l.lanes(unsafe.Offsetof(denseDocs.Again), lane)
	if l.ISA == asm.AVX512 {
		isAgain := K()
		VPCMPEQD(again, t, isAgain)
		VPADDD(l.minusOne, m, isOld, m)
		VPSUBD(l.minusOne, m, isAgain, m)
	} else {
		VPCMPEQD(again, t, t)
		VPADDD(isOld, m, m)
		VPSUBD(t, m, m)
	}
	VANDPS(l.continues(lane), m, t)
	VMOVUPS(t, repeats)
	VCVTDQ2PS(m, m)
	VMULPS(b, w, w)
	VADDPS(m, w, w)
	VADDPS(b, n, t)
	VDIVPS(t, w, w)
}
