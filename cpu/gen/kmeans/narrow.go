package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
)

// prefetchBytes is how far ahead narrow asks for rows.
const prefetchBytes = 2048

// rowVector is a vector's worth of rows, and their nearest centres so far.
type rowVector struct {
	columns      []reg.VecVirtual
	least, label reg.VecVirtual
}

func (g generator) narrow(cols int) {
	places := make([]operand.Mem, cols) // of each lane's value of a column, within its source vector
	for j := range places {
		places[j] = g.Table(fmt.Sprintf("column%dOf%d", j, cols), func(lane int) uint32 { return uint32((lane*cols + j) % g.Lanes) })
	}
	g.routine(fmt.Sprint("narrow", cols), "func(labels []int32, distances, x, centres []float32)")
	labels, distances, x, one := asm.SliceData("labels"), asm.SliceData("distances"), asm.SliceData("x"), g.constant(1)
	group := make([]rowVector, g.Registers/16)
	asm.CountDown("rows", asm.SliceLen("labels"), len(group)*g.Lanes, func() {
		for i := range group {
			group[i] = rowVector{g.deinterleave(x, places), g.constant(math.MaxInt32), g.Zero()}
			build.ADDQ(operand.I32(cols*g.Bytes()), x)
		}
		centre, number := asm.SliceData("centres"), g.Zero()
		asm.CountDown("centre", asm.SliceLen("centres"), cols, func() {
			var c []reg.VecVirtual
			for j := range cols {
				c = append(c, g.Broadcast(operand.Mem{Base: centre, Disp: 4 * j}))
			}
			for _, rows := range group {
				g.consider(rows, c, number)
			}
			build.VPADDD(one, number, number)
			build.ADDQ(operand.U8(4*cols), centre)
		})
		for _, rows := range group {
			build.VMOVUPS(rows.label, operand.Mem{Base: labels})
			build.VMOVUPS(rows.least, operand.Mem{Base: distances})
			build.ADDQ(operand.U8(g.Bytes()), labels)
			build.ADDQ(operand.U8(g.Bytes()), distances)
		}
	})
	asm.Return()
}

// deinterleave reads a vector's worth of rows at x, and returns their columns.
func (g generator) deinterleave(x reg.Register, places []operand.Mem) (columns []reg.VecVirtual) {
	cols := len(places)
	for j, place := range places {
		build.PREFETCHT0(operand.Mem{Base: x, Disp: prefetchBytes + j*g.Bytes()})
		column, from := g.Vec(), g.Load(place)
		build.VPERMPS(operand.Mem{Base: x}, from, column)
		for source := 1; source < cols; source++ {
			taken, values := 0, operand.Mem{Base: x, Disp: source * g.Bytes()}
			for lane := range g.Lanes {
				if (lane*cols+j)/g.Lanes == source {
					taken |= 1 << lane
				}
			}
			part := g.Vec()
			build.VPERMPS(values, from, part)
			if g.wide {
				bits, mask := build.GP32(), build.K()
				build.MOVL(operand.U32(taken), bits)
				build.KMOVW(bits, mask)
				build.VBLENDMPS(part, column, mask, column)
			} else {
				build.VBLENDPS(operand.U8(taken), part, column, column)
			}
		}
		columns = append(columns, column)
	}
	return columns
}

// consider gives the centre c, of the given number, to the rows that it is strictly nearer to.
func (g generator) consider(rows rowVector, c []reg.VecVirtual, number reg.VecVirtual) {
	distance := g.Vec()
	for j, column := range rows.columns {
		d := g.Vec()
		build.VSUBPS(c[j], column, d)
		if j == 0 {
			build.VMULPS(d, d, distance)
		} else {
			build.VFMADD231PS(d, d, distance)
		}
	}
	// Distances are not negative, so they compare as integers, which is quicker.
	if g.wide {
		nearer := build.K()
		build.VPCMPGTD(distance, rows.least, nearer)
		build.VPBLENDMD(number, rows.label, nearer, rows.label)
	} else {
		nearer := g.Vec()
		build.VPCMPGTD(distance, rows.least, nearer)
		build.VBLENDVPS(nearer, number, rows.label, rows.label)
	}
	build.VPMINSD(distance, rows.least, rows.least)
}
