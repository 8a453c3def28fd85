package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawView returns a matrix stored by rows or by columns, with gaps between them.
func drawView[T word](t *rapid.T, rows, cols int, value func() T) view[T] {
	m := view[T]{rows: rows, cols: cols, rowStep: cols + rapid.IntRange(0, 3).Draw(t, "gap"), colStep: 1}
	if rapid.Bool().Draw(t, "by columns") {
		m.rowStep, m.colStep = 1, rows+2
	}
	m.values = make([]T, rows*m.rowStep+cols*m.colStep)
	for i := range m.values {
		m.values[i] = value()
	}
	return m
}

// checkProduct compares with sums in float64. The gaps in c must stay as they were.
func checkProduct[T word](t *testing.T, value func(*rand.Rand) T, times func(a, b T) float64, tolerance float64) {
	var p panels[T]
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		next := func() T { return value(r) }
		rows, depth, cols := r.IntN(blockRows+20), []int{0, 1, 2, 7, 33, blockDepth + 1}[r.IntN(6)], 1+r.IntN(2*maxPanel+10)
		a, b, add := drawView(t, rows, depth, next), drawView(t, depth, cols, next), rapid.Bool().Draw(t, "add")
		step := cols + 3
		before := drawView(t, rows, step, next).values[:rows*step]
		want := make([]float64, len(before))
		for at, v := range before {
			i, j := at/step, at%step
			if add || j >= cols {
				want[at] = float64(v)
			}
			for k := 0; k < depth && j < cols; k++ {
				want[at] += times(a.values[i*a.rowStep+k*a.colStep], b.values[k*b.rowStep+j*b.colStep])
			}
		}
		for _, isa := range ISAs() {
			c := slices.Clone(before)
			p.pack(isa, b)
			p.multiply(c, step, a, add)
			for at, v := range c {
				if !(math.Abs(float64(v)-want[at]) <= tolerance) {
					t.Fatalf("%s, %d×%d×%d: (%d, %d) is %v, want %v", isa, rows, depth, cols, at/step, at%step, v, want[at])
				}
			}
		}
	})
}

func TestFloatProduct(t *testing.T) {
	checkProduct(t, func(r *rand.Rand) float32 { return float32(r.NormFloat64()) },
		func(a, b float32) float64 { return float64(a) * float64(b) }, 2e-4)
}

func TestPairProductIsExact(t *testing.T) {
	checkProduct(t, func(r *rand.Rand) int32 { return (r.Int32N(4001)-2000)<<16 | (r.Int32N(4001)-2000)&0xffff },
		func(a, b int32) float64 { return float64(int16(a))*float64(int16(b)) + float64(a>>16)*float64(b>>16) }, 0)
}

func BenchmarkProduct(b *testing.B) {
	for _, isa := range ISAs() {
		for _, shape := range [][3]int{{960, 32, 32}, {960, 128, 1024}, {1000, 1000, 1000}} {
			rows, depth, cols := shape[0], shape[1], shape[2]
			b.Run(fmt.Sprintf("%s/%dx%dx%d", isa, rows, depth, cols), func(b *testing.B) {
				values, c := make([]float32, max(rows, cols)*depth), make([]float32, rows*cols)
				for i := range values {
					values[i] = rand.Float32()
				}
				var p panels[float32]
				p.pack(isa, rowMajor(values, depth, cols))
				for b.Loop() {
					p.multiply(c, cols, rowMajor(values, rows, depth), false)
				}
				b.ReportMetric(2e-9*float64(rows*depth*cols*b.N)/b.Elapsed().Seconds(), "GFLOP/s")
			})
		}
	}
}
