package main

import (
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
