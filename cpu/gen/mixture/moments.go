package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // reads as assembly
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/mix"
)

// pairs returns the number of pairs of vectors in a slice argument.
func pairs(isa asm.ISA, slice string) reg.Register {
	n := asm.SliceLen(slice)
	SHRQ(U8(bits.Len(uint(isa.Lanes))), n)
	return n
}

// eachMember runs body with the address of each member's share and of its values from x.
func eachMember(x, stride reg.Register, body func(share, values Mem)) {
	members, shares, rows := asm.IntParam("members"), asm.SliceData("shares"), asm.Clone(x)
	repeat(immediate(mix.Block/mix.Tile), func() {
		left, row, offset := asm.Word(at(members, 0)), GP64(), GP64()
		top, done := newLabel(), newLabel()
		TESTQ(left, left)
		JZ(done)
		Label(string(top))
		TZCNTQ(left, row)
		MOVQ(row, offset)
		IMULQ(stride, offset)
		ADDQ(rows, offset)
		body(Mem{Base: shares, Index: row, Scale: 4}, at(offset, 0))
		BLSRQ(left, left)
		JNZ(top)
		Label(string(done))
		IMUL3Q(U32(mix.Tile), stride, offset)
		ADDQ(offset, rows)
		advance(shares, columnBytes)
		advance(members, 8)
	})
}

// moments takes two vectors of columns at a time. It writes the staged rows if
// staging is set, and otherwise sums the squares.
func moments(isa asm.ISA, name string, staging bool) {
	begin(isa, name, "func(sums, out, mean, x, shares []float32, members *[4]uint64, stride int) float32")
	x, stride, column, size := asm.SliceData("x"), asm.IntParam("stride"), immediate(0), XMM()
	SHLQ(U8(2), stride)
	columns := func(slice string) Mem { return Mem{Base: asm.SliceData(slice), Index: column, Scale: 1} }
	repeat(pairs(isa, "mean"), func() {
		from, out, step := columns("mean"), asm.SliceData("out"), asm.SliceLen("mean")
		mean := []reg.VecVirtual{isa.Load(from), isa.Load(from.Offset(isa.Bytes()))}
		sums, squares := vectors(2, isa.Zero), vectors(2, isa.Zero)
		ADDQ(column, out)
		VXORPS(size, size, size)
		eachMember(x, stride, func(share, values Mem) {
			r := isa.Broadcast(share)
			VADDSS(r.AsX(), size, size)
			if staging {
				VSQRTSS(r.AsX(), r.AsX(), r.AsX())
				VBROADCASTSS(r.AsX(), r)
			}
			for v := range mean {
				t, rt := isa.Load(values.Offset(v*isa.Bytes())), isa.Vec()
				VSUBPS(mean[v], t, t)
				VMULPS(r, t, rt)
				if staging {
					VMOVUPS(rt, at(out, v*isa.Bytes()))
					VFMADD231PS(r, rt, sums[v])
				} else {
					VADDPS(rt, sums[v], sums[v])
					VFMADD231PS(rt, t, squares[v])
				}
			}
			if staging {
				LEAQ(Mem{Base: out, Index: step, Scale: 4, Disp: 4 * mix.StagedPadding}, out)
			}
		})
		for v := range mean {
			addTo(columns("sums").Offset(v*isa.Bytes()), sums[v])
			if !staging {
				addTo(at(out, v*isa.Bytes()), squares[v])
			}
		}
		advance(x, 2*isa.Bytes())
		advance(column, 2*isa.Bytes())
	})
	Store(size, ReturnIndex(0))
	asm.Return()
}

// laneMoments follows mix.LaneFunc.
func laneMoments(isa asm.ISA, cols int) {
	begin(isa, fmt.Sprint("laneMoments", cols), "func(sums, tile, mean, shares []float32, members uint64)")
	out, tile, mean, shares, members := asm.SliceData("sums"), asm.SliceData("tile"), asm.SliceData("mean"), asm.SliceData("shares"), asm.IntParam("members")
	// Shifting by these moves each lane's bit to its sign.
	shifts := isa.Table(fmt.Sprint("memberShifts", cols), func(lane int) uint32 { return uint32(31 - lane) })
	sums := vectors(mix.LaneSums(cols), isa.Zero)
	repeat(immediate(mix.Tile/isa.Lanes), func() {
		share, t, next := isa.Vec(), vectors(cols, isa.Vec), sums[1:]
		VMOVQ(members, share.AsX())
		VPBROADCASTD(share.AsX(), share)
		VPSLLVD(shifts, share, share)
		VPSRAD(U8(31), share, share)
		VANDPS(at(shares, 0), share, share)
		VADDPS(share, sums[0], sums[0])
		for i := range t {
			VBROADCASTSS(at(mean, 4*i), t[i])
			weighted := isa.Load(at(tile, i*columnBytes))
			VSUBPS(t[i], weighted, t[i])
			VMULPS(share, t[i], weighted)
			VADDPS(weighted, next[0], next[0])
			for j := range i + 1 {
				VFMADD231PS(weighted, t[j], next[1+j])
			}
			next = next[i+2:]
		}
		SHRQ(U8(isa.Lanes), members)
		advance(tile, isa.Bytes())
		advance(shares, isa.Bytes())
	})
	for i, sum := range sums {
		addTo(at(out, i*isa.Bytes()), sum)
	}
	asm.Return()
}

// scatter holds a square of Lanes × Lanes in registers while the staged rows go by.
func scatter(isa asm.ISA) {
	begin(isa, "scatter", "func(scatter, staged []float32, rows, width, cols int)")
	out, width, left, squares, bands := asm.SliceData("scatter"), asm.IntParam("width"), asm.SliceData("staged"), immediate(1), asm.IntParam("cols")
	SHLQ(U8(2), width)
	step := asm.Clone(width)
	advance(step, 4*mix.StagedPadding)
	advance(bands, isa.Lanes-1)
	SHRQ(U8(bits.Len(uint(isa.Lanes))-1), bands)
	repeat(bands, func() {
		corner, right := asm.Clone(out), asm.SliceData("staged")
		repeat(asm.Clone(squares), func() {
			a, b, total := asm.Clone(left), asm.Clone(right), vectors(isa.Lanes, isa.Zero)
			repeat(asm.IntParam("rows"), func() {
				v := isa.Load(at(b, 0))
				for i := range total {
					if isa == asm.AVX512 {
						VFMADD231PS_BCST(at(a, 4*i), v, total[i])
					} else {
						VFMADD231PS(isa.Broadcast(at(a, 4*i)), v, total[i])
					}
				}
				ADDQ(step, a)
				ADDQ(step, b)
			})
			MOVQ(corner, a)
			for i := range total {
				addTo(at(a, 0), total[i])
				ADDQ(width, a)
			}
			advance(corner, isa.Bytes())
			advance(right, isa.Bytes())
		})
		IMUL3Q(U32(isa.Lanes), width, corner)
		ADDQ(corner, out)
		advance(left, isa.Bytes())
		INCQ(squares)
	})
	asm.Return()
}
