package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/mix"
	"github.com/gpufit/gpufit/kernels"
)

// transpose loads four columns of four rows into each 128-bit part of four
// vectors, and transposes every part at once.
func transpose(isa asm.ISA) {
	begin(isa, "transpose", "func(tile, x []float32, stride, groups int)")
	tile, x, stride := asm.SliceData("tile"), asm.SliceData("x"), asm.IntParam("stride")
	SHLQ(U8(2), stride)
	repeat(immediate(mix.Tile/isa.Lanes), func() {
		to, from, row := asm.Clone(tile), asm.Clone(x), GP64()
		repeat(asm.IntParam("groups"), func() {
			MOVQ(from, row)
			in := vectors(4, isa.Vec)
			for r := range isa.Lanes {
				switch v := in[r%4]; {
				case r < 4:
					VMOVUPS(at(row, 0), v.AsX())
				case isa == asm.AVX512:
					VINSERTF32X4(U8(r/4), at(row, 0), v, v)
				default:
					VINSERTF128(U8(r/4), at(row, 0), v, v)
				}
				ADDQ(stride, row)
			}
			for half, unpack := range []func(...Op){VUNPCKLPS, VUNPCKHPS} {
				a, b, out := isa.Vec(), isa.Vec(), isa.Vec()
				unpack(in[1], in[0], a)
				unpack(in[3], in[2], b)
				VUNPCKLPD(b, a, out)
				VMOVUPS(out, at(to, 2*half*columnBytes))
				VUNPCKHPD(b, a, out)
				VMOVUPS(out, at(to, (2*half+1)*columnBytes))
			}
			advance(from, 4*mix.Group)
			advance(to, mix.Group*columnBytes)
		})
		IMUL3Q(U32(isa.Lanes), stride, row)
		ADDQ(row, x)
		advance(tile, isa.Bytes())
	})
	asm.Return()
}

// finish stores bias − q/2 for capped squared distances q. VMINPS gives the cap for a NaN.
func finish(isa asm.ISA, q []reg.VecVirtual, bias, scores Mem) {
	b := isa.Broadcast(bias)
	for v := range q {
		VMINPS(asm.Constant(kernels.MaxSquaredDistance), q[v], q[v])
		VFNMADD132PS(asm.Constant(0.5), b, q[v])
		VMOVUPS(q[v], scores.Offset(v*isa.Bytes()))
	}
}

func scoreDiagonal(isa asm.ISA, name string, affine bool) {
	begin(isa, name, "func(scores, tile, packed []float32, components, cols int)")
	scores, packed := asm.SliceData("scores"), asm.SliceData("packed")
	repeat(asm.IntParam("components"), func() {
		bias, x := asm.Clone(packed), asm.SliceData("tile")
		q := vectors(mix.Tile/isa.Lanes, isa.Zero)
		repeat(asm.IntParam("cols"), func() {
			mean, factor := isa.Broadcast(at(packed, 4)), isa.Broadcast(at(packed, 8))
			for v := range q {
				z := isa.Vec()
				if affine {
					VMOVUPS(at(x, v*isa.Bytes()), z)
					VFMSUB213PS(mean, factor, z)
				} else {
					VSUBPS(at(x, v*isa.Bytes()), mean, z)
					VMULPS(factor, z, z)
				}
				VFMADD231PS(z, z, q[v])
			}
			advance(packed, 8)
			advance(x, columnBytes)
		})
		finish(isa, q, at(bias, 0), at(scores, 0))
		advance(packed, 4)
		advance(scores, componentBytes)
	})
	asm.Return()
}

// triangular multiplies by each component's factor, a group of its rows by as
// many vectors as fill half of the registers. It stores the product if keep is
// set, and otherwise the score.
func triangular(isa asm.ISA, name string, keep bool) {
	begin(isa, name, "func(out, tile, packed, scratch []float32, components, groups int)")
	n := isa.Registers / 2 / mix.Group
	out, tile := asm.SliceData("out"), asm.SliceData("tile")
	repeat(immediate(mix.Tile/isa.Lanes/n), func() {
		to, packed := asm.Clone(out), asm.SliceData("packed")
		repeat(asm.IntParam("components"), func() {
			bias, x, done := asm.Clone(packed), asm.Clone(tile), immediate(0)
			centred, q := asm.SliceData("scratch"), vectors(n, isa.Zero)
			advance(packed, 4)
			repeat(asm.IntParam("groups"), func() {
				z := triangle(isa, n, x, centred, packed)
				rectangle(isa, z, asm.Clone(done), packed)
				for i := range z {
					for v := range q {
						if keep {
							VMOVUPS(z[i][v], at(to, i*columnBytes+v*isa.Bytes()))
						} else {
							VFMADD231PS(z[i][v], z[i][v], q[v])
						}
					}
				}
				if keep {
					advance(to, mix.Group*columnBytes)
				}
				INCQ(done)
			})
			if !keep {
				finish(isa, q, at(bias, 0), at(to, 0))
				advance(to, componentBytes)
			}
		})
		advance(out, n*isa.Bytes())
		advance(tile, n*isa.Bytes())
	})
	asm.Return()
}

// triangle centres a group's columns, and returns their products with the
// group's triangle. It moves the three pointers past what it used.
func triangle(isa asm.ISA, n int, x, centred, packed reg.Register) (z [mix.Group][]reg.VecVirtual) {
	next := 4 * mix.Group
	for j := range mix.Group {
		mean, t := isa.Broadcast(at(packed, 4*j)), vectors(n, isa.Vec)
		for v := range t {
			VMOVUPS(at(x, j*columnBytes+v*isa.Bytes()), t[v])
			VSUBPS(mean, t[v], t[v])
			VMOVUPS(t[v], at(centred, (j*n+v)*isa.Bytes()))
		}
		for i := j; i < mix.Group; i++ {
			f, multiply := isa.Broadcast(at(packed, next)), VFMADD231PS
			next += 4
			if j == 0 {
				z[i], multiply = vectors(n, isa.Vec), VMULPS
			}
			for v := range t {
				multiply(f, t[v], z[i][v])
			}
		}
	}
	advance(packed, next)
	advance(x, mix.Group*columnBytes)
	advance(centred, mix.Group*n*isa.Bytes())
	return z
}

// rectangle adds to z the products with the given number of earlier groups' columns.
func rectangle(isa asm.ISA, z [mix.Group][]reg.VecVirtual, groups, packed reg.Register) {
	centred, n := asm.SliceData("scratch"), len(z[0])
	repeatIfAny(groups, func() {
		for j := range mix.Group {
			t := vectors(n, isa.Vec)
			for v := range t {
				VMOVUPS(at(centred, (j*n+v)*isa.Bytes()), t[v])
			}
			for i := range z {
				f := isa.Broadcast(at(packed, 4*(j*mix.Group+i)))
				for v := range t {
					VFMADD231PS(f, t[v], z[i][v])
				}
			}
		}
		advance(packed, 4*mix.Group*mix.Group)
		advance(centred, mix.Group*n*isa.Bytes())
	})
}

func sumRows(isa asm.ISA) {
	begin(isa, "sumRows", "func(sum, table []float32, index []uint32, counts []float32)")
	sum, table, stride := asm.SliceData("sum"), asm.SliceData("table"), asm.SliceLen("sum")
	SHLQ(U8(2), stride)
	repeat(pairs(isa, "sum"), func() {
		index, counts, total := asm.SliceData("index"), asm.SliceData("counts"), vectors(2, isa.Zero)
		repeatIfAny(asm.SliceLen("index"), func() {
			row, count := GP64(), isa.Broadcast(at(counts, 0))
			MOVL(at(index, 0), row.As32())
			IMULQ(stride, row)
			for v := range total {
				VFMADD231PS(Mem{Base: table, Index: row, Scale: 1, Disp: v * isa.Bytes()}, count, total[v])
			}
			advance(index, 4)
			advance(counts, 4)
		})
		for v := range total {
			VMOVUPS(total[v], at(sum, v*isa.Bytes()))
		}
		advance(sum, 2*isa.Bytes())
		advance(table, 2*isa.Bytes())
	})
	asm.Return()
}
