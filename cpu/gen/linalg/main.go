// Command linalg generates the register tiles of the float64 product in package
// internal/linalg, whose tileFunc says what a tile computes, and its rotation.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

const cacheLine = 64

func main() {
	for _, isa := range asm.All {
		// The sums take up to three quarters of the registers.
		for lines := 1; lines*cacheLine <= isa.Registers/8*isa.Bytes(); lines++ {
			generate(isa, lines)
		}
		generateRotation(isa)
	}
	build.Generate()
}

func generateRotation(isa asm.ISA) {
	build.TEXT("rotate"+isa.Name, build.NOSPLIT, "func(x, y []float64, c, s float64)")
	build.Pragma("noescape")
	x, y, c, s := asm.SliceData("x"), asm.SliceData("y"), isa.Vec(), isa.Vec()
	build.VBROADCASTSD(build.Load(build.Param("c"), build.XMM()), c)
	build.VBROADCASTSD(build.Load(build.Param("s"), build.XMM()), s)
	asm.CountDown("values", build.Load(build.Param("x").Len(), build.GP64()), isa.Bytes()/8, func() {
		u, v, first, second := isa.Load(operand.Mem{Base: x}), isa.Load(operand.Mem{Base: y}), isa.Vec(), isa.Vec()
		build.VMULPD(c, u, first)
		build.VMULPD(c, v, second)
		build.VFMADD231PD(s, v, first)
		build.VFNMADD231PD(s, u, second)
		build.VMOVUPD(first, operand.Mem{Base: x})
		build.VMOVUPD(second, operand.Mem{Base: y})
		build.ADDQ(operand.U8(isa.Bytes()), x)
		build.ADDQ(operand.U8(isa.Bytes()), y)
	})
	asm.Return()
}

// tile is one routine's shape and its parameters, with steps in bytes.
type tile struct {
	asm.ISA
	vectors int

	c, cStep, a, aRow, aCol, bStep reg.Register
}

func step(name string) reg.Register {
	r := asm.IntParam(name)
	build.SHLQ(operand.U8(3), r)
	return r
}

func generate(isa asm.ISA, lines int) {
	build.TEXT(fmt.Sprintf("tile%d%s", lines, isa.Name), build.NOSPLIT,
		"func(c []float64, cStep int, a []float64, aRow, aCol int, b []float64, bStep, rows, depth int)")
	build.Pragma("noescape")
	t := tile{isa, lines * cacheLine / isa.Bytes(), asm.SliceData("c"), step("cStep"), asm.SliceData("a"), step("aRow"), step("aCol"), step("bStep")}
	rows := asm.IntParam("rows")
	for _, height := range []int{6, 4, 2, 1} {
		name := fmt.Sprint("rows", height)
		asm.CountDown(name, rows, height, func() { t.emit(name+"_depth", height) })
	}
	asm.Return()
}

// emit computes the next height rows, and moves c and a past them.
func (t tile) emit(label string, height int) {
	sums, from := make([][]reg.VecVirtual, height), asm.Clone(t.c)
	var thirds []reg.Register // each addresses three rows of a
	for i := range sums {
		if sums[i] = t.loadRow(from); i%3 == 0 {
			thirds = append(thirds, asm.Clone(t.a))
		}
		build.ADDQ(t.cStep, from)
		build.ADDQ(t.aRow, t.a)
	}
	b := asm.SliceData("b")
	asm.CountDown(label, asm.IntParam("depth"), 1, func() {
		right := t.loadRow(b)
		for i, row := range sums {
			at, left := operand.Mem{Base: thirds[i/3]}, t.Vec()
			if i%3 > 0 {
				at = at.Idx(t.aRow, uint8(i%3))
			}
			build.VBROADCASTSD(at, left)
			for v, sum := range row {
				build.VFNMADD231PD(left, right[v], sum)
			}
		}
		for _, third := range thirds {
			build.ADDQ(t.aCol, third)
		}
		build.ADDQ(t.bStep, b)
	})
	for _, row := range sums {
		for v, sum := range row {
			build.VMOVUPD(sum, operand.Mem{Base: t.c, Disp: v * t.Bytes()})
		}
		build.ADDQ(t.cStep, t.c)
	}
}

func (t tile) loadRow(from reg.Register) (row []reg.VecVirtual) {
	for v := range t.vectors {
		row = append(row, t.Load(operand.Mem{Base: from, Disp: v * t.Bytes()}))
	}
	return row
}
