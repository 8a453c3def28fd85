package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

type vec = reg.VecVirtual

// maxMasked is the most values that one set of masks covers.
const maxMasked = 64

// masksFor returns the address of maxMasked lanes, of which the first n are all ones.
var masksFor = func() func(n reg.Register) operand.Mem {
	table := build.GLOBL("masks", build.RODATA|build.NOPTR)
	for i := range maxMasked {
		build.DATA(8*i, operand.U64(^uint64(0)*uint64(1-2*i/maxMasked)))
	}
	return func(n reg.Register) operand.Mem {
		base, back := build.GP64(), asm.Clone(n)
		build.LEAQ(table, base)
		build.NEGQ(back)
		return operand.Mem{Base: base, Index: back, Scale: 4, Disp: 4 * maxMasked}
	}
}()

// mask picks the lanes of a partial vector. The nil mask picks all.
type mask struct {
	lanes vec
	bits  reg.OpmaskVirtual // for AVX-512
}

func newMask(isa asm.ISA, at operand.Mem) *mask {
	m := &mask{lanes: isa.Load(at)}
	if isa == asm.AVX512 {
		m.bits = build.K()
		build.VPMOVD2M(m.lanes, m.bits)
	}
	return m
}

func (m *mask) load(isa asm.ISA, from operand.Mem) vec {
	v := isa.Vec()
	switch {
	case m == nil:
		build.VMOVUPS(from, v)
	case isa == asm.AVX512:
		build.VMOVUPS_Z(from, m.bits, v)
	default:
		build.VMASKMOVPS(from, m.lanes, v)
	}
	return v
}

func (m *mask) store(isa asm.ISA, v vec, to operand.Mem) {
	switch {
	case m == nil:
		build.VMOVUPS(v, to)
	case isa == asm.AVX512:
		build.VMOVUPS(v, m.bits, to)
	default:
		build.VMASKMOVPS(v, m.lanes, to)
	}
}

// loop is the body of a routine that treats each place of some slices alike.
type loop struct {
	asm.ISA
	mask    *mask
	slices  map[string]operand.Mem
	scalars map[string]vec
	sums    []vec
}

// elementwise emits a routine on slices as long as the first, which returns the given number of sums.
func elementwise(isa asm.ISA, name, slices, scalars string, sums int, body func(l *loop)) {
	signature := slices + " []float32"
	if scalars != "" {
		signature += ", " + scalars + " float32"
	}
	build.TEXT(name+isa.Name, build.NOSPLIT, fmt.Sprintf("func(%s) (%s)", signature, strings.Repeat("float32,", sums)))
	build.Pragma("noescape")
	l, offset := &loop{ISA: isa, slices: map[string]operand.Mem{}, scalars: map[string]vec{}}, build.GP64()
	build.XORQ(offset, offset)
	names := strings.Split(slices, ", ")
	for _, name := range names {
		l.slices[name] = operand.Mem{Base: asm.SliceData(name), Index: offset, Scale: 1}
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(scalars, ",", "")) {
		l.scalars[name] = isa.Broadcast(build.Load(build.Param(name), build.XMM()))
	}
	for range sums {
		l.sums = append(l.sums, isa.Zero())
	}
	left := asm.SliceLen(names[0])
	asm.CountDown("vectors", left, isa.Lanes, func() {
		body(l)
		build.ADDQ(operand.I32(isa.Bytes()), offset)
	})
	build.TESTQ(left, left)
	build.JZ(operand.LabelRef("done"))
	l.mask = newMask(isa, masksFor(left))
	body(l)
	build.Label("done")
	for i, total := range isa.Fold(addHalves, l.sums...) {
		build.Store(total, build.ReturnIndex(i))
	}
	asm.Return()
}

func addHalves(low, high []reg.Register) {
	for i := range low {
		build.VADDPS(high[i], low[i], low[i])
	}
}

// get returns a scalar, which must not be changed, or the current vector of a slice.
func (l *loop) get(name string) vec {
	if v, ok := l.scalars[name]; ok {
		return v
	}
	return l.mask.load(l.ISA, l.slices[name])
}

func (l *loop) set(name string, v vec) { l.mask.store(l.ISA, v, l.slices[name]) }

// total adds v to sum number i.
func (l *loop) total(i int, v vec) {
	if l.mask != nil {
		v = l.apply(build.VANDPS, v, l.mask.lanes)
	}
	build.VADDPS(v, l.sums[i], l.sums[i])
}

func (l *loop) apply(instruction func(...operand.Op), a vec, b operand.Op) vec {
	v := l.Vec()
	instruction(b, a, v)
	return v
}

func (l *loop) add(a vec, b operand.Op) vec { return l.apply(build.VADDPS, a, b) }
func (l *loop) sub(a vec, b operand.Op) vec { return l.apply(build.VSUBPS, a, b) }
func (l *loop) mul(a vec, b operand.Op) vec { return l.apply(build.VMULPS, a, b) }
func (l *loop) div(a vec, b operand.Op) vec { return l.apply(build.VDIVPS, a, b) }
func (l *loop) max(a vec, b operand.Op) vec { return l.apply(build.VMAXPS, a, b) }
func (l *loop) min(a vec, b operand.Op) vec { return l.apply(build.VMINPS, a, b) }

// mulAdd returns a·b + c.
func (l *loop) mulAdd(a, b vec, c operand.Op) vec {
	v := l.Vec()
	build.VMOVAPS(a, v)
	build.VFMADD213PS(c, b, v)
	return v
}
