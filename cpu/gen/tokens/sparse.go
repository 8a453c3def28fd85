package main

import (
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

const (
	blockBytes   = int(unsafe.Sizeof(draw.Block{}))
	blockWeights = int(unsafe.Offsetof(draw.Block{}.Weight))
	// prefetchLines covers the row of most tokens; the processor's own
	// prefetcher follows a longer one.
	prefetchLines = 4
)

// sparse writes the loop over blocks of a word's non-zero topics.
func sparse() {
	isa := asm.AVX2
	l := begin("sparse" + isa.Name)
	zero, lastLane := isa.Zero(), constant(isa, 7)

	row, old, nextRow := l.turn()
	rows, blocks := asm.Word(l.tableField(unsafe.Offsetof(table.Rows))), GP64()
	MOVWLZX(Mem{Base: rows, Index: row, Scale: 8}, blocks.As32())
	for _, r := range []reg.GPVirtual{row, nextRow} {
		MOVQ(Mem{Base: rows, Index: r, Scale: 8}, r)
		SHRQ(U8(16), r)
		ADDQ(l.tableField(unsafe.Offsetof(table.Blocks)), r)
	}
	for line := range prefetchLines {
		PREFETCHT0(Mem{Base: nextRow, Disp: 64 * line})
	}

	Comment("Remove the token.")
	weights := asm.Word(l.docField(unsafe.Offsetof(doc.Weights)))
	floor := XMM()
	VMOVSD(l.docField(unsafe.Offsetof(doc.Floor)), floor)
	l.count(VSUBSS, VSUBSD, old, weights, floor)
	own := isa.Broadcast(Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Own))), Index: old, Scale: 4})
	oldTopic := isa.Vec()
	VMOVD(old.As32(), oldTopic.AsX())
	VPBROADCASTD(oldTopic.AsX(), oldTopic)
	u, floorSingle := isa.Broadcast(l.uniform(zero.AsX())), XMM()
	VCVTSD2SS(floor, zero.AsX(), floorSingle)

	Comment("Running sums down each lane.")
	lanes, block, sums := isa.Zero(), GP64(), GP64()
	MOVQ(row, block)
	MOVQ(l.sums, sums)
	Label("weigh")
	isOld, w := isa.Vec(), isa.Load(Mem{Base: block, Disp: blockWeights})
	VPMOVZXWD(Mem{Base: block}, isOld)
	VPCMPEQD(oldTopic, isOld, isOld)
	VANDPS(own, isOld, isOld)
	VSUBPS(isOld, w, w)
	VMULPS(gather(weights, block), w, w)
	VADDPS(w, lanes, lanes)
	VMOVUPS(lanes, Mem{Base: sums})
	ADDQ(U8(blockBytes), block)
	ADDQ(U8(isa.Bytes()), sums)
	DECL(blocks.As32())
	JNE(LabelRef("weigh"))

	Comment("The target, its lane, and what is left of it in each lane.")
	across, target := prefixSums(lanes), isa.Vec()
	VPERMPS(across, lastLane, target)
	VADDPS(isa.Broadcast(floorSingle), target, target)
	VMULPS(u, target, target)
	lane := isa.Compare(across, asm.LessEqual, target)
	POPCNTL(lane.As32(), lane.As32())
	VSUBPS(lanes, across, across)
	VSUBPS(across, target, target)

	Comment("In each lane, go back a block for every earlier sum above the target.")
	back, above := isa.Zero(), isa.Vec()
	JMP(LabelRef("earlier"))
	Label("search")
	VCMPPS(asm.Less, Mem{Base: sums, Disp: -isa.Bytes()}, target, above)
	VPADDD(above, back, back)
	Label("earlier")
	SUBQ(U8(isa.Bytes()), sums)
	CMPQ(sums, l.sums)
	JNE(LabelRef("search"))
	CMPL(lane.As32(), U8(draw.BlockSize))
	JEQ(LabelRef("floor"))
	VMOVUPS(back, Mem{Base: l.sums})
	topic := GP64()
	MOVLQSX(Mem{Base: l.sums, Index: lane, Scale: 4}, topic)
	IMUL3Q(U32(blockBytes), topic, topic)
	ADDQ(block, topic)
	MOVWLZX(Mem{Base: topic, Index: lane, Scale: 2, Disp: -blockBytes}, topic.As32())
	CMPQ(topic, l.tableField(unsafe.Offsetof(table.Floor)+8))
	JEQ(LabelRef("floor"))

	l.count(VADDSS, VADDSD, topic, weights, floor)
	l.end(topic)
}

// count is draw.Doc.count, with the document's floor also in a register.
func (l *loop) count(single, double func(...Op), k, weights, floor reg.Register) {
	n, at := XMM(), Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Counts))), Index: k, Scale: 4}
	VMOVSS(at, n)
	single(one, n, n)
	VMOVSS(n, at)
	VADDSS(Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Prior))), Index: k, Scale: 4}, n, n)
	VMOVSS(n, Mem{Base: weights, Index: k, Scale: 4})
	double(Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Floor))), Index: k, Scale: 8}, floor, floor)
	VMOVSD(floor, l.docField(unsafe.Offsetof(doc.Floor)))
}

// gather loads the weights of a block's topics by broadcasts and blends, which
// need no shuffle unit. A gather instruction takes three times as long on AMD
// processors, and on Intel's with current microcode.
func gather(weights, block reg.Register) reg.VecVirtual {
	var parts []reg.VecVirtual
	for pair := range draw.BlockSize / 2 {
		even, odd := GP64(), GP64()
		MOVL(Mem{Base: block, Disp: 4 * pair}, odd.As32())
		MOVWLZX(odd.As16(), even.As32())
		SHRL(U8(16), odd.As32())
		v := asm.AVX2.Broadcast(Mem{Base: weights, Index: even, Scale: 4})
		VBLENDPS(U8(0xaa), asm.AVX2.Broadcast(Mem{Base: weights, Index: odd, Scale: 4}), v, v)
		parts = append(parts, v)
	}
	VBLENDPS(U8(0xcc), parts[1], parts[0], parts[0])
	VBLENDPS(U8(0xcc), parts[3], parts[2], parts[2])
	VBLENDPS(U8(0xf0), parts[2], parts[0], parts[0])
	return parts[0]
}

// prefixSums is draw's.
func prefixSums(x reg.VecVirtual) reg.VecVirtual {
	sums, t := YMM(), YMM()
	VPSLLDQ(U8(4), x, t)
	VADDPS(t, x, sums)
	VPSLLDQ(U8(8), sums, t)
	VADDPS(t, sums, sums)
	VPERMILPS(U8(0xff), sums, t)
	VPERM2F128(U8(0x08), t, t, t)
	VADDPS(t, sums, sums)
	return sums
}
