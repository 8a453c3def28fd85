// Command neural generates the inner loops of the neural layers. Package
// cpu/internal/layer says what each computes.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/gpufit/gpufit/cpu/internal/asm"
	"github.com/gpufit/gpufit/kernels"
)

func main() {
	for _, isa := range asm.All {
		linear(isa)
		exponential(isa)
		negativeBinomial(isa)
		adam(isa)
		gather(isa)
	}
	build.Generate()
}

func linear(isa asm.ISA) {
	elementwise(isa, "mulAdd", "dst, a, b, c", "", 0, func(l *loop) {
		l.set("dst", l.mulAdd(l.get("a"), l.get("b"), l.get("c")))
	})
	elementwise(isa, "combine", "dst, x, y", "a, b, c", 0, func(l *loop) {
		l.set("dst", l.mulAdd(l.get("x"), l.get("a"), l.mulAdd(l.get("y"), l.get("b"), l.get("c"))))
	})
	elementwise(isa, "dot", "x, y", "", 1, func(l *loop) { l.total(0, l.mul(l.get("x"), l.get("y"))) })
	elementwise(isa, "moments", "x", "pivot", 2, func(l *loop) {
		d := l.sub(l.get("x"), l.get("pivot"))
		l.total(0, d)
		l.total(1, l.mul(d, d))
	})
}

// logit returns a·x + c.
func (l *loop) logit() vec { return l.mulAdd(l.get("x"), l.get("a"), l.get("c")) }

// exp bounds its argument below, and the caller does so above.
func (l *loop) exp(d vec) vec { return l.Exp(l.max(d, asm.Constant(-kernels.MaxExponent))) }

// softplus returns ln(1 + eᵗ) and its slope. With e = exp(−|t|), ln(1 + e) is 2·atanh(e/(2 + e)).
func (l *loop) softplus(t vec) (value, slope vec) {
	e := l.exp(l.min(t, l.sub(l.Zero(), t)))
	s := l.div(e, l.add(e, asm.Constant(2)))
	// The offset keeps the series clear of denormal numbers.
	squared, series := l.mulAdd(s, s, asm.Constant(0x1p-60)), l.Load(asm.Constant(2.0/13))
	for _, odd := range []float32{11, 9, 7, 5, 3, 1} {
		build.VFMADD213PS(asm.Constant(2/odd), squared, series)
	}
	value = l.mulAdd(series, s, l.max(l.Zero(), t))
	// The slope's numerator is 1 where t is positive, and otherwise e.
	step := l.min(l.mul(t, asm.Constant(0x1p100)), asm.Constant(1))
	return value, l.div(l.max(e, step), l.add(e, asm.Constant(1)))
}

func exponential(isa asm.ISA) {
	elementwise(isa, "highest", "top, x", "a, c", 0, func(l *loop) { l.set("top", l.max(l.get("top"), l.logit())) })
	elementwise(isa, "addExp", "sums, x, top", "a, c", 0, func(l *loop) {
		l.set("sums", l.add(l.exp(l.sub(l.logit(), l.get("top"))), l.get("sums")))
	})
	elementwise(isa, "scaledExp", "dst, x, top, weights", "a, c, mean", 2, func(l *loop) {
		e := l.mul(l.exp(l.min(l.sub(l.logit(), l.get("top")), asm.Constant(kernels.MaxExponent))), l.get("weights"))
		l.total(1, l.mul(e, l.sub(l.get("x"), l.get("mean"))))
		l.total(0, e)
		l.set("dst", e)
	})
	elementwise(isa, "activate", "dst, slopes, x, bias, mask", "", 0, func(l *loop) {
		value, slope := l.softplus(l.add(l.get("x"), l.get("bias")))
		mask := l.get("mask")
		l.set("dst", l.mul(value, mask))
		l.set("slopes", l.mul(slope, mask))
	})
}

func negativeBinomial(isa asm.ISA) {
	elementwise(isa, "countLoss", "losses, pulls, x, top, counts", "a, c, r", 0, func(l *loop) {
		t, n := l.sub(l.logit(), l.get("top")), l.get("counts")
		value, slope := l.softplus(t)
		size := l.add(n, l.get("r"))
		l.set("losses", l.add(l.sub(l.mul(size, value), l.mul(n, t)), l.get("losses")))
		l.set("pulls", l.add(l.sub(l.mul(size, slope), n), l.get("pulls")))
	})
	elementwise(isa, "countGradient", "dst, x, top, counts, weights", "a, c, r, mean", 3, func(l *loop) {
		value, slope := l.softplus(l.sub(l.logit(), l.get("top")))
		n, weight := l.get("counts"), l.get("weights")
		g := l.mul(l.sub(l.mul(l.add(n, l.get("r")), slope), n), weight)
		l.set("dst", l.add(g, l.get("dst")))
		l.total(0, g)
		l.total(1, l.mul(g, l.sub(l.get("x"), l.get("mean"))))
		l.total(2, l.mul(value, weight))
	})
}

func adam(isa asm.ISA) {
	elementwise(isa, "adam", "weights, gradient, first, second", "rate, epsilon", 0, func(l *loop) {
		g := l.get("gradient")
		m := l.mulAdd(l.get("first"), l.Load(asm.Constant(kernels.AdamFirstDecay)), l.mul(g, asm.Constant(1-kernels.AdamFirstDecay)))
		// The moments of an absent word would decay into denormal numbers.
		m = l.sub(l.add(m, asm.Constant(0x1p-70)), asm.Constant(0x1p-70))
		v := l.mulAdd(g, l.mul(g, asm.Constant(1-kernels.AdamSecondDecay)), l.mulAdd(l.get("second"), l.Load(asm.Constant(kernels.AdamSecondDecay)), asm.Constant(0x1p-110)))
		l.set("first", m)
		l.set("second", v)
		build.VSQRTPS(v, v)
		l.set("weights", l.sub(l.get("weights"), l.div(l.mul(m, l.get("rate")), l.add(v, l.get("epsilon")))))
	})
}

// gather goes through the entries once for every four vectors of dst.
func gather(isa asm.ISA) {
	const vectors = 4
	build.TEXT("gather"+isa.Name, build.NOSPLIT, "func(dst, table []float32, step int, index []uint32, values []float32)")
	build.Pragma("noescape")
	dst, table, step, left := asm.SliceData("dst"), asm.SliceData("table"), asm.StepParam("step"), asm.SliceLen("dst")
	build.Label("columns")
	width := build.GP64()
	build.MOVQ(operand.U32(maxMasked), width)
	build.CMPQ(left, width)
	build.CMOVQLT(left, width)
	lanes, masks, sums := masksFor(width), make([]*mask, vectors), make([]vec, vectors)
	for v := range sums {
		masks[v], sums[v] = newMask(isa, lanes.Offset(v*isa.Bytes())), isa.Zero()
	}
	index, values := asm.SliceData("index"), asm.SliceData("values")
	asm.CountDown("entries", asm.SliceLen("index"), 1, func() {
		row, by := build.GP64(), isa.Broadcast(operand.Mem{Base: values})
		build.MOVL(operand.Mem{Base: index}, row.As32())
		build.IMULQ(step, row)
		build.ADDQ(table, row)
		for v, sum := range sums {
			build.VFMADD231PS(masks[v].load(isa, operand.Mem{Base: row, Disp: v * isa.Bytes()}), by, sum)
		}
		build.ADDQ(operand.I32(4), index)
		build.ADDQ(operand.I32(4), values)
	})
	for v, sum := range sums {
		masks[v].store(isa, sum, operand.Mem{Base: dst, Disp: v * isa.Bytes()})
	}
	build.ADDQ(operand.I32(vectors*isa.Bytes()), dst)
	build.ADDQ(operand.I32(vectors*isa.Bytes()), table)
	build.SUBQ(operand.I32(vectors*isa.Lanes), left)
	build.JG(operand.LabelRef("columns"))
	asm.Return()
}
