package main

import (
	"unsafe"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/draw"
)

// These give the fields' offsets. A slice field's offset is that of its pointer.
var (
	doc   draw.Doc
	table draw.SparseTable
	shape draw.Shape
)

// loop is the sparse routine's frame: the turns over the documents.
type loop struct {
	kind        draw.SparseKind
	table, sums reg.Register
	// doc is the document whose turn it is, and index its place in docs.
	doc, index reg.GPVirtual
	stopped    Mem
}

// begin opens a routine. Code between it and turn runs once.
func begin(name string, kind draw.SparseKind) *loop {
	TEXT(name, NOSPLIT, "func(t *byte, docs []*byte, sums []float32) uint64")
	l := &loop{kind: kind, table: Load(Param("t"), GP64()), sums: Load(Param("sums").Base(), GP64()), index: GP64(), stopped: AllocLocal(8)}
	MOVQ(U32(0), l.stopped)
	return l
}

// turn starts a document's turn. It returns the token's word and topic, and
// the next token's word, or this one's at the end of the document.
func (l *loop) turn() (word, old, next reg.GPVirtual) {
	Label("round")
	XORL(l.index.As32(), l.index.As32())
	Label("turn")
	l.doc = GP64()
	Load(Param("docs").Base(), l.doc)
	MOVQ(Mem{Base: l.doc, Index: l.index, Scale: 8}, l.doc)
	at, words := asm.Word(l.docField(unsafe.Offsetof(doc.At))), asm.Word(l.docField(unsafe.Offsetof(doc.Words)))
	word, next, old = GP64(), GP64(), asm.Word(l.docField(unsafe.Offsetof(doc.Topics)))
	MOVWLZX(Mem{Base: old, Index: at, Scale: 2}, old.As32())
	MOVL(Mem{Base: words, Index: at, Scale: 4}, word.As32())
	LEAQ(Mem{Base: at, Disp: 1}, next)
	CMPQ(next, l.length())
	CMOVQEQ(at, next)
	MOVL(Mem{Base: words, Index: next, Scale: 4}, next.As32())
	return word, old, next
}

func (l *loop) docField(offset uintptr) Mem   { return asm.Field(l.doc, offset) }
func (l *loop) tableField(offset uintptr) Mem { return asm.Field(l.table, offset) }
func (l *loop) length() Mem                   { return l.docField(unsafe.Offsetof(doc.Words) + 8) }

// uniform is draw.Doc.Uniform, in the low lane.
func (l *loop) uniform(zero reg.Register) reg.VecVirtual {
	state := asm.Word(l.docField(unsafe.Offsetof(doc.Random)))
	IMULQ(multiplier, state)
	ADDQ(increment, state)
	MOVQ(state, l.docField(unsafe.Offsetof(doc.Random)))
	SHRQ(U8(40), state)
	u := XMM()
	VCVTSI2SSL(state.As32(), zero, u)
	VMULSS(toUnit, u, u)
	return u
}

// end stores the drawn topic and closes the routine. A jump to "floor" leaves
// the token to the caller instead.
func (l *loop) end(topic reg.GPVirtual) {
	at, topics := asm.Word(l.docField(unsafe.Offsetof(doc.At))), asm.Word(l.docField(unsafe.Offsetof(doc.Topics)))
	MOVW(topic.As16(), Mem{Base: topics, Index: at, Scale: 2})
	INCQ(at)
	MOVQ(at, l.docField(unsafe.Offsetof(doc.At)))
	CMPQ(at, l.length())
	JEQ(LabelRef("finished"))

	Label("next")
	INCQ(l.index)
	CMPQ(l.index, Load(Param("docs").Len(), GP64()))
	JNE(LabelRef("turn"))
	CMPQ(l.stopped, U8(0))
	JEQ(LabelRef("round"))
	Store(asm.Word(l.stopped), ReturnIndex(0))
	asm.Return()

	l.stop("finished", 1)
	l.stop("floor", 1<<draw.InStep)
}

func (l *loop) stop(label string, firstBit uint32) {
	Label(label)
	bit := GP64()
	MOVL(U32(firstBit), bit.As32())
	SHLXQ(l.index, bit, bit)
	ORQ(bit, l.stopped)
	JMP(LabelRef("next"))
}
