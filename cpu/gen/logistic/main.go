// Command logistic generates the routines of package logit, which says what they compute.
package main

import (
	"unsafe"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/cpu/internal/logit"
	"github.com/gpufit/gpufit/kernels"
)

// leastSize is the least |ρ| that ω is drawn for. Below it the variance's
// formula cancels, and the mean changes by under a thousandth.
const leastSize = 0.1

var layout logit.Tile

func main() {
	for _, isa := range asm.All {
		begin(formulas{isa})
		draw(formulas{isa})
	}
	build.Generate()
}

// routine is the registers that every loop over a tile's vectors uses.
type routine struct {
	formulas
	tile, logits, counts, after, offset reg.Register
}

func newRoutine(f formulas, name, more string) routine {
	build.TEXT(name+f.Name, build.NOSPLIT, "func(tile *uint32, logits, counts, after []float32"+more+")")
	build.Pragma("noescape")
	return routine{f, asm.IntParam("tile"), asm.SliceData("logits"), asm.SliceData("counts"), asm.SliceData("after"), build.GP64()}
}

// at is the current vector of a row.
func (r routine) at(row reg.Register) operand.Mem {
	return operand.Mem{Base: row, Index: r.offset, Scale: 1}
}

// field is the current vector of one of the tile's arrays.
func (r routine) field(offset uintptr) operand.Mem { return r.at(r.tile).Offset(int(offset)) }

func (r routine) width() reg.Register {
	return asm.Word(asm.Field(r.tile, unsafe.Offsetof(layout.Width)))
}

// each emits body for each vector of the tile. A body is short enough for the
// processor to overlap several, which hides their chains of latency.
func (r routine) each(label string, body func()) {
	build.XORQ(r.offset, r.offset)
	asm.CountDown(label, r.width(), r.Lanes, func() {
		body()
		build.ADDQ(operand.I32(r.Bytes()), r.offset)
	})
}

func (r routine) length() operand.Mem    { return r.field(unsafe.Offsetof(layout.Length)) }
func (r routine) before() operand.Mem    { return r.field(unsafe.Offsetof(layout.Before)) }
func (r routine) odds() operand.Mem      { return r.field(unsafe.Offsetof(layout.Odds)) }
func (r routine) centre() operand.Mem    { return r.field(unsafe.Offsetof(layout.Centre)) }
func (r routine) shift() operand.Mem     { return r.field(unsafe.Offsetof(layout.Offset)) }
func (r routine) jitter() operand.Mem    { return r.field(unsafe.Offsetof(layout.Normal)) }
func (r routine) chiSquare() operand.Mem { return r.field(unsafe.Offsetof(layout.ChiSquare)) }
func (r routine) root() operand.Mem      { return r.field(unsafe.Offsetof(layout.Root)) }
func (r routine) leap() operand.Mem      { return r.field(unsafe.Offsetof(layout.Leap)) }
func (r routine) slack() operand.Mem     { return r.field(unsafe.Offsetof(layout.Slack)) }

func begin(f formulas) {
	r := newRoutine(f, "beginLogits", "")
	step := r.width()
	build.SHLQ(operand.U8(2), step)
	r.each("vectors", func() {
		row, sum, length := asm.SliceLen("logits"), r.number(0), r.number(0)
		build.VMOVUPS(sum, r.before())
		build.SHLQ(operand.U8(2), row)
		build.ADDQ(r.offset, row)
		build.Label("topics")
		build.SUBQ(step, row)
		build.VMOVUPS(sum, operand.Mem{Base: r.after, Index: row, Scale: 1})
		build.VADDPS(r.Exp(r.Load(operand.Mem{Base: r.logits, Index: row, Scale: 1})), sum, sum)
		build.VADDPS(operand.Mem{Base: r.counts, Index: row, Scale: 1}, length, length)
		build.CMPQ(row, step)
		build.JGE(operand.LabelRef("topics"))
		build.VMOVUPS(length, r.length())
	})
	asm.Return()
}

func draw(f formulas) {
	r := newRoutine(f, "drawLogits", ", means []float32, precision float32")
	means, precision := asm.SliceData("means"), r.FloatParam("precision")
	r.each("enter", func() {
		shift := r.log(r.atLeast(r.add(r.Load(r.before()), r.at(r.after)), asm.Constant(logit.LeastRest)))
		build.VMOVUPS(shift, r.shift())
		build.VMOVUPS(r.sub(r.Load(r.at(r.logits)), shift), r.odds())
		build.VMOVUPS(r.sub(r.Load(r.at(means)), shift), r.centre())
	})
	asm.CountDown("rounds", asm.Word(asm.Field(r.tile, unsafe.Offsetof(layout.Rounds))), 1, func() {
		r.each("noise", r.noise)
		r.each("gibbs", func() { r.gibbs(precision) })
		r.each("metropolis", func() { r.metropolis(precision) })
	})
	r.each("leave", func() {
		next := r.atMost(r.atLeast(r.add(r.Load(r.odds()), r.shift()), asm.Constant(-kernels.MaxLogit)), asm.Constant(kernels.MaxLogit))
		power := r.Exp(next)
		build.VMOVUPS(next, r.at(r.logits))
		build.VMOVUPS(power, r.at(r.after))
		build.VMOVUPS(r.add(power, r.before()), r.before())
	})
	asm.Return()
}

// noise draws what a round needs.
func (r routine) noise() {
	var state [4]vector
	word := func(i int) operand.Mem {
		return r.field(unsafe.Offsetof(layout.Random) + uintptr(i)*unsafe.Sizeof(layout.Random[0]))
	}
	for i := range state {
		state[i] = r.Load(word(i))
	}
	normal, radius2 := r.normal(&state)
	build.VMOVUPS(normal, r.jitter())
	build.VMOVUPS(r.atLeast(r.sub(radius2, r.mul(normal, normal)), asm.Constant(0)), r.chiSquare())
	normal, _ = r.normal(&state)
	build.VMOVUPS(normal, r.leap())
	build.VMOVUPS(r.uniform(&state), r.root())
	build.VMOVUPS(r.log(r.uniform(&state)), r.slack())
	for i, v := range state {
		build.VMOVUPS(v, word(i))
	}
}

// gibbs draws ω and then ρ. With c = |ρ| and T = tanh(c/2), ω's mean is N·T/2c,
// and its variance over its squared mean is (2T − c·(1−T²))/(N·c·T²).
func (r routine) gibbs(precision vector) {
	one, length := asm.Constant(1), r.Load(r.length())
	c := r.atLeast(r.abs(r.Load(r.odds())), asm.Constant(leastSize))
	e := r.decay(c)
	t := r.div(r.sub(r.number(1), e), r.add(e, one))
	t2 := r.mul(t, t)
	scale := r.div(r.number(0.5), r.mul(r.mul(c, t2), r.atLeast(length, one)))
	y := r.mul(r.mul(r.atLeast(r.fused(c, r.sub(t2, one), r.add(t, t)), asm.Constant(0)), scale), r.chiSquare())
	mean := r.mul(r.mul(r.mul(length, length), scale), r.mul(t2, t))
	// The inverse Gaussian is its mean times one of two roots, whose product is 1.
	middle, half := r.add(y, one), r.sqrt(r.mul(y, r.add(y, asm.Constant(2))))
	larger := r.add(middle, half)
	root := r.bySign(r.fused(r.add(larger, one), r.Load(r.root()), asm.Constant(-1)), larger, r.sub(middle, half))
	total := r.fused(mean, root, precision)
	shift := r.fused(precision, r.Load(r.centre()), r.fused(length, r.number(-0.5), r.at(r.counts)))
	build.VMOVUPS(r.div(r.fused(r.sqrt(total), r.Load(r.jitter()), shift), total), r.odds())
}

// metropolis proposes ρ′. The log-likelihood is n·min(ρ,0) − (N−n)·max(ρ,0) − N·log(1 + exp(−|ρ|)).
func (r routine) metropolis(precision vector) {
	zero, one := asm.Constant(0), asm.Constant(1)
	odds, count := r.Load(r.odds()), r.Load(r.at(r.counts))
	h := r.mul(count, asm.Constant(0.25))
	next := r.add(r.div(r.fused(r.sub(odds, r.centre()), r.sqrt(h), r.leap()), r.sqrt(r.add(h, precision))), r.centre())
	gain := r.mul(count, r.sub(r.atMost(next, zero), r.atMost(odds, zero)))
	gain = r.fused(r.sub(count, r.length()), r.sub(r.atLeast(next, zero), r.atLeast(odds, zero)), gain)
	from, to := r.decay(r.abs(odds)), r.decay(r.abs(next))
	gain = r.fused(r.LogQuotient(r.add(from, one), r.add(to, one), r.sub(from, to)), r.Load(r.length()), gain)
	build.VMOVUPS(r.bySign(r.sub(gain, r.slack()), odds, next), r.odds())
}
