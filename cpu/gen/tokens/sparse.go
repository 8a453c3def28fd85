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
func sparse(name string, kind draw.SparseKind) {
	isa := asm.AVX2
	l := begin(name+isa.Name, kind)
	zero, lastLane := isa.Zero(), constant(isa, 7)

	word, old, next := l.turn()
	l.prefetch(next)

	Comment("Remove the token.")
	weights := asm.Word(l.docField(unsafe.Offsetof(doc.Weights)))
	floor, floorSingle := XMM(), XMM()
	VMOVSD(l.docField(unsafe.Offsetof(doc.Floor)), floor)
	l.count(VSUBSS, VSUBSD, old, weights, floor)
	VCVTSD2SS(floor, zero.AsX(), floorSingle)
	own, oldTopic := l.own(word, old, floorSingle), spreadInt(old)

	lanes, sums := isa.Zero(), asm.Clone(l.sums)
	var runEnd reg.GPVirtual
	if kind == draw.SparseBursty {
		l.findRun(word)
		runEnd = l.weighRun(word, lanes, sums)
	}
	u := isa.Broadcast(l.uniform(zero.AsX()))
	row, blocks := l.row(word)
	if kind == draw.SparseBursty {
		Comment("Where the run would end if it held the row's blocks too.")
		LEAQ(Mem{Base: runEnd, Index: blocks, Scale: 8}, runEnd)
		LEAQ(Mem{Base: runEnd, Index: blocks, Scale: 8}, runEnd)
	}
	block := asm.Clone(row)
	l.weighRow(block, blocks, sums, weights, lanes, oldTopic, own)
	lane, back := l.search(lanes, sums, u, floorSingle, lastLane)

	topic := GP64()
	IMUL3Q(U32(blockBytes), back, topic)
	LEAQ(Mem{Base: block, Index: topic, Scale: 1, Disp: -blockBytes}, topic)
	if kind == draw.SparseBursty {
		Comment("A block before the row is one of the run's.")
		ADDQ(back, back)
		LEAQ(Mem{Base: runEnd, Index: back, Scale: 8, Disp: -2 * draw.BlockSize}, runEnd)
		CMPQ(topic, row)
		CMOVQLT(runEnd, topic)
	}
	MOVWLZX(Mem{Base: topic, Index: lane, Scale: 2}, topic.As32())
	CMPQ(topic, l.tableField(unsafe.Offsetof(table.Floor)+8))
	JEQ(LabelRef("floor"))

	l.count(VADDSS, VADDSD, topic, weights, floor)
	l.end(topic)
}

// row returns the address of a word's first block, and their number.
func (l *loop) row(word reg.Register) (first, blocks reg.GPVirtual) {
	first, blocks = asm.Word(Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Rows))), Index: word, Scale: 8}), GP64()
	MOVWLZX(first.As16(), blocks.As32())
	SHRQ(U8(16), first)
	ADDQ(l.tableField(unsafe.Offsetof(table.Blocks)), first)
	return first, blocks
}

func (l *loop) shape(word reg.Register) Mem {
	return Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Shapes))), Index: word, Scale: uint8(unsafe.Sizeof(shape))}
}

func (l *loop) prefetch(word reg.Register) {
	row, _ := l.row(word)
	for line := range prefetchLines {
		PREFETCHT0(Mem{Base: row, Disp: 64 * line})
	}
	if l.kind != draw.SparsePlain {
		PREFETCHT0(l.shape(word))
	}
}

// own is draw.SparseKind.Own, in every lane. It also scales the floor to the word.
func (l *loop) own(word, old reg.GPVirtual, floor reg.VecVirtual) reg.VecVirtual {
	at := old
	if l.kind != draw.SparsePlain {
		of := l.shape(word)
		at = GP64()
		VMULSS(of.Offset(int(unsafe.Offsetof(shape.Scale))), floor, floor)
		MOVL(of.Offset(int(unsafe.Offsetof(shape.Own))), at.As32())
		ADDQ(old, at)
	}
	own := Mem{Base: asm.Word(l.tableField(unsafe.Offsetof(table.Own))), Index: at, Scale: 4}
	if l.kind != draw.SparseBursty {
		return asm.AVX2.Broadcast(own)
	}
	marked := asm.Word(l.docField(unsafe.Offsetof(doc.Marked)))
	MOVWLSX(Mem{Base: marked, Index: asm.Word(l.docField(unsafe.Offsetof(doc.At))), Scale: 2}, marked.As32())
	SARL(U8(31), marked.As32())
	ANDNL(own, marked.As32(), marked.As32())
	return spreadInt(marked)
}

// spreadInt returns a vector with a register's low 32 bits in every lane.
func spreadInt(r reg.GPVirtual) reg.VecVirtual {
	v := YMM()
	VMOVD(r.As32(), v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

// weighRow adds the row's weights to lanes, and moves block and sums past it.
func (l *loop) weighRow(block, blocks, sums, weights reg.GPVirtual, lanes, oldTopic, own reg.VecVirtual) {
	Comment("Running sums down each lane.")
	isa := asm.AVX2
	loop := func(label string, docWeights func() Op) {
		Label(label)
		isOld, w := isa.Vec(), isa.Load(Mem{Base: block, Disp: blockWeights})
		VPMOVZXWD(Mem{Base: block}, isOld)
		VPCMPEQD(oldTopic, isOld, isOld)
		VANDPS(own, isOld, isOld)
		VSUBPS(isOld, w, w)
		VMULPS(docWeights(), w, w)
		VADDPS(w, lanes, lanes)
		VMOVUPS(lanes, Mem{Base: sums})
		ADDQ(U8(blockBytes), block)
		ADDQ(U8(isa.Bytes()), sums)
		DECL(blocks.As32())
		JNE(LabelRef(label))
	}
	CMPQ(blocks, l.tableField(unsafe.Offsetof(table.Whole)))
	JNE(LabelRef("weigh"))
	Comment("A whole row's topics are neighbours.")
	loop("whole", func() Op {
		first := GP64()
		MOVWLZX(Mem{Base: block}, first.As32())
		return Mem{Base: weights, Index: first, Scale: 4}
	})
	JMP(LabelRef("weighed"))
	loop("weigh", func() Op { return gather(weights, block) })
	Label("weighed")
}

// search returns the lane that is drawn, and its block counted from the last,
// which is 0. It jumps to "floor" instead where the draw lands there.
func (l *loop) search(lanes reg.VecVirtual, sums reg.Register, u, floorSingle, lastLane reg.VecVirtual) (lane, block reg.GPVirtual) {
	isa := asm.AVX2
	Comment("The target, its lane, and what is left of it in each lane.")
	across, target := prefixSums(lanes), isa.Vec()
	VPERMPS(across, lastLane, target)
	VADDPS(isa.Broadcast(floorSingle), target, target)
	VMULPS(u, target, target)
	lane = isa.Compare(across, asm.LessEqual, target)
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
	block = GP64()
	MOVLQSX(Mem{Base: l.sums, Index: lane, Scale: 4}, block)
	return lane, block
}

// count is draw.SparseKind.Count, with the document's floor also in a register.
func (l *loop) count(single, double func(...Op), k, weights, floor reg.Register) {
	if l.kind == draw.SparseUncounted {
		return
	}
	n, weight, at := XMM(), XMM(), Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Counts))), Index: k, Scale: 4}
	VMOVSS(at, n)
	single(one, n, n)
	VMOVSS(n, at)
	VADDSS(Mem{Base: asm.Word(l.docField(unsafe.Offsetof(doc.Prior))), Index: k, Scale: 4}, n, weight)
	if l.kind == draw.SparseBursty {
		l.share(k, n, weight)
	}
	VMOVSS(weight, Mem{Base: weights, Index: k, Scale: 4})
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
