// Command product generates the register tiles of the matrix product, for
// float32 and for pairs of int16. cpu.tileFunc says what a tile computes.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

const tileRows = 6

// kind is a type of word, and how to add the product of two vectors of it to a third.
type kind struct {
	name, word string
	addProduct func(isa asm.ISA, a, b, sum reg.VecVirtual)
}

var kinds = []kind{
	{"float", "float32", func(_ asm.ISA, a, b, sum reg.VecVirtual) { build.VFMADD231PS(a, b, sum) }},
	{"pair", "int32", func(isa asm.ISA, a, b, sum reg.VecVirtual) {
		if isa == asm.AVX512 {
			build.VPDPWSSD(a, b, sum)
			return
		}
		product := isa.Vec()
		build.VPMADDWD(a, b, product)
		build.VPADDD(product, sum, sum)
	}},
}

func main() {
	for _, isa := range asm.All {
		for _, k := range kinds {
			// The sums take three quarters of the registers.
			for vectors := 1; vectors <= isa.Registers/8; vectors++ {
				generate(isa, k, vectors)
			}
		}
	}
	build.Generate()
}

// tile is one routine's shape and its parameters, with steps in bytes.
type tile struct {
	asm.ISA
	kind    kind
	vectors int

	c, cStep, start, startStep, a, aRow, aCol reg.Register
}

func generate(isa asm.ISA, k kind, vectors int) {
	build.TEXT(fmt.Sprintf("%sTile%d%s", k.name, vectors, isa.Name), build.NOSPLIT, fmt.Sprintf(
		"func(c []%[1]s, cStep int, start []%[1]s, startStep int, a []%[1]s, aRow, aCol int, panel []%[1]s, rows, depth int)", k.word))
	build.Pragma("noescape")
	t := tile{
		ISA: isa, kind: k, vectors: vectors,
		c: asm.SliceData("c"), cStep: asm.StepParam("cStep"), start: asm.SliceData("start"), startStep: asm.StepParam("startStep"),
		a: asm.SliceData("a"), aRow: asm.StepParam("aRow"), aCol: asm.StepParam("aCol"),
	}
	rows := asm.IntParam("rows")
	for _, height := range []int{tileRows, 2, 1} {
		name := fmt.Sprint("rows", height)
		asm.CountDown(name, rows, height, func() { t.emit(name+"_depth", height) })
	}
	asm.Return()
}

// emit computes the next height rows, and moves c, start and a past them.
func (t tile) emit(label string, height int) {
	sums := make([][]reg.VecVirtual, height)
	for i := range sums {
		sums[i] = t.loadRow(t.start)
		build.ADDQ(t.startStep, t.start)
	}
	// One register addresses three rows of a.
	var thirds []reg.Register
	for i := range height {
		if i%3 == 0 {
			thirds = append(thirds, asm.Clone(t.a))
		}
		build.ADDQ(t.aRow, t.a)
	}
	panel := asm.SliceData("panel")
	asm.CountDown(label, asm.IntParam("depth"), 1, func() {
		b := t.loadRow(panel)
		for i, row := range sums {
			from := operand.Mem{Base: thirds[i/3]}
			if i%3 > 0 {
				from = from.Idx(t.aRow, uint8(i%3))
			}
			a := t.Broadcast(from)
			for v, sum := range row {
				t.kind.addProduct(t.ISA, a, b[v], sum)
			}
		}
		for _, third := range thirds {
			build.ADDQ(t.aCol, third)
		}
		build.ADDQ(operand.I32(t.vectors*t.Bytes()), panel)
	})
	for _, row := range sums {
		for v, sum := range row {
			build.VMOVUPS(sum, operand.Mem{Base: t.c, Disp: v * t.Bytes()})
		}
		build.ADDQ(t.cStep, t.c)
	}
}

func (t tile) loadRow(from reg.Register) []reg.VecVirtual {
	row := make([]reg.VecVirtual, t.vectors)
	for v := range row {
		row[v] = t.Load(operand.Mem{Base: from, Disp: v * t.Bytes()})
	}
	return row
}
