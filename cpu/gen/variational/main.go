// Command variational generates the inner loops of variational inference for
// topic models. Package cpu/internal/expect says what each computes.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/kernels"
)

func main() {
	for _, isa := range asm.All {
		table(isa)
		settle(isa)
		blend(isa)
		addTables(isa)
		addRows(isa, "addRows", "float32", 4, isa.Load)
		addRows(isa, "addShares", "uint16", 2, func(from operand.Mem) reg.VecVirtual { return loadShares(isa, from) })
		collapse(isa)
	}
	build.Generate()
}

func begin(isa asm.ISA, name, signature string) {
	build.TEXT(name+isa.Name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

// geometric returns G(counts + prior).
func geometric(isa asm.ISA, counts reg.VecVirtual, prior operand.Op) reg.VecVirtual {
	shape := isa.Vec()
	build.VADDPS(prior, counts, shape)
	build.VMAXPS(asm.Constant(kernels.MinShape), shape, shape)
	return isa.ExpDigamma(shape)
}

func table(isa asm.ISA) {
	begin(isa, "table", "func(row, counts, scales []float32, prior float32)")
	prior := isa.FloatParam("prior")
	isa.EachVector(func(at []operand.Mem) {
		b := geometric(isa, isa.Load(at[1]), prior)
		build.VMULPS(at[2], b, b)
		build.VMOVUPS(b, at[0])
	}, "row", "counts", "scales")
	asm.Return()
}

func settle(isa asm.ISA) {
	begin(isa, "settle", "func(counts, own, sum, priors []float32) float32")
	moved := isa.Zero()
	isa.EachVector(func(at []operand.Mem) {
		counts, up, down := isa.Load(at[1]), isa.Vec(), isa.Load(at[0])
		build.VMULPS(at[2], counts, counts)
		build.VSUBPS(down, counts, up)
		build.VSUBPS(counts, down, down)
		build.VMAXPS(up, down, up)
		build.VADDPS(up, moved, moved)
		build.VMOVUPS(counts, at[0])
		build.VMOVUPS(geometric(isa, counts, at[3]), at[1])
	}, "counts", "own", "sum", "priors")
	result := isa.Total(moved)
	build.VZEROUPPER()
	build.Store(result, build.ReturnIndex(0))
	build.RET()
}

func blend(isa asm.ISA) {
	begin(isa, "blend", "func(counts, base, own, sum, totals []float32, rate, weight float32)")
	rate, weight, keep := isa.FloatParam("rate"), isa.FloatParam("weight"), isa.Load(asm.Constant(1))
	build.VSUBPS(rate, keep, keep)
	isa.EachVector(func(at []operand.Mem) {
		n := isa.Load(at[2])
		build.VMULPS(at[3], n, n)
		build.VFMADD213PS(at[1], weight, n)
		build.VMULPS(rate, n, n)
		build.VFMADD231PS(at[0], keep, n)
		build.VMAXPS(asm.Constant(kernels.MinCount), n, n)
		build.VMOVUPS(n, at[0])
		build.VADDPS(at[4], n, n)
		build.VMOVUPS(n, at[4])
	}, "counts", "base", "own", "sum", "totals")
	asm.Return()
}

func addTables(isa asm.ISA) {
	begin(isa, "addTables", "func(sum, rises, priors, counts []float32)")
	isa.EachVector(func(at []operand.Mem) {
		tables := isa.Load(at[1])
		build.VMULPS(at[2], tables, tables)
		build.VMINPS(at[3], tables, tables)
		build.VADDPS(at[0], tables, tables)
		build.VMOVUPS(tables, at[0])
	}, "sum", "rises", "priors", "counts")
	asm.Return()
}

// eachTopic emits body for each vector of a row of the given length. It passes
// the place of that vector in a row whose values have the given size.
func eachTopic(isa asm.ISA, name string, length reg.Register, body func(in func(row reg.Register, size uint8) operand.Mem)) {
	k := build.GP64()
	build.XORQ(k, k)
	build.Label(name)
	body(func(row reg.Register, size uint8) operand.Mem { return operand.Mem{Base: row, Index: k, Scale: size} })
	build.ADDQ(operand.I32(isa.Lanes), k)
	build.CMPQ(k, length)
	build.JL(operand.LabelRef(name))
}

// rowOf returns the address of the row of table that index points to.
func rowOf(table, index, length reg.Register, size uint8) reg.Register {
	row := build.GP64()
	build.MOVL(operand.Mem{Base: index}, row.As32())
	build.IMULQ(length, row)
	build.LEAQ(operand.Mem{Base: table, Index: row, Scale: size}, row)
	return row
}

func nextEntry(pointers ...reg.Register) {
	for _, p := range pointers {
		build.ADDQ(operand.U8(4), p)
	}
}

func addRows(isa asm.ISA, name, element string, size uint8, load func(operand.Mem) reg.VecVirtual) {
	begin(isa, name, "func(sum []float32, rows []"+element+", index, ahead []uint32, weights []float32)")
	sum, rows, index, ahead, weights := asm.SliceData("sum"), asm.SliceData("rows"), asm.SliceData("index"), asm.SliceData("ahead"), asm.SliceData("weights")
	length := asm.SliceLen("sum")
	asm.CountDown("entries", asm.SliceLen("weights"), 1, func() {
		row, later, weight := rowOf(rows, index, length, size), rowOf(rows, ahead, length, size), isa.Broadcast(operand.Mem{Base: weights})
		eachTopic(isa, "topics", length, func(in func(reg.Register, uint8) operand.Mem) {
			build.PREFETCHT0(in(later, size))
			v := load(in(row, size))
			build.VFMADD213PS(in(sum, 4), weight, v)
			build.VMOVUPS(v, in(sum, 4))
		})
		nextEntry(index, ahead, weights)
	})
	asm.Return()
}
