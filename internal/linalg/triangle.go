package linalg

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// The routines of this file take row-major n × n matrices without padding. A
// lower triangle has zeros above its diagonal. A result may overwrite an argument.

var spaces = sync.Pool{New: func() any { return new(Matrix) }}

func borrow(n int) *Matrix {
	m := spaces.Get().(*Matrix)
	m.Reset(n, n)
	return m
}

// Cholesky sets root to the lower triangle L for which L·Lᵀ is the symmetric a,
// of which it reads the lower half. It reports false, with root untouched,
// unless a is finite and positive definite.
func Cholesky(root, a []float64, n int) bool {
	u := borrow(n)
	defer spaces.Put(u)
	if u.transposeLower(a); !u.factor(0, n, !isDiagonal(a, n)) {
		return false
	}
	clear(root[:n*n])
	for first := 0; first < n; first += line {
		for i := first; i < n; i++ {
			row, at := root[i*n+first:i*n+min(first+line, i+1)], first*u.stride+i
			for j := range row {
				row[j], at = u.values[at], at+u.stride
			}
		}
	}
	return true
}

// InverseRoot is Cholesky and then Invert, rounded to float32, without the copies between them.
func InverseRoot(out []float32, a []float64, n int) bool {
	u, m, coupled := borrow(n), borrow(n), !isDiagonal(a, n)
	defer spaces.Put(u)
	defer spaces.Put(m)
	if u.transposeLower(a); !u.factor(0, n, coupled) {
		return false
	}
	m.invert(0, n, view{u.values, 1, u.stride}, coupled)
	for i := range n {
		row := out[i*n:][:n]
		for j, v := range m.Row(i)[:i+1] {
			row[j] = float32(v)
		}
		clear(row[i+1:])
	}
	return true
}

// transposeLower sets m's upper triangle from a's lower one. A few columns at a time keep both in cache.
func (m *Matrix) transposeLower(a []float64) {
	values, n, stride := m.values, m.rows, m.stride
	for first := 0; first < n; first += line {
		for i := first; i < n; i++ {
			at := first*stride + i
			for _, v := range a[i*n+first : i*n+min(first+line, i+1)] {
				values[at], at = v, at+stride
			}
		}
	}
}

// factor turns rows [lo, hi) of an upper triangle into those of Lᵀ. The rows before them have been taken off.
func (m *Matrix) factor(lo, hi int, coupled bool) bool {
	if hi-lo == 1 {
		row := m.Row(lo)[lo:]
		pivot := math.Sqrt(row[0])
		scale(row, 1/pivot)
		row[0] = pivot
		return pivot > 0 && pivot <= math.MaxFloat64
	}
	mid := (lo + hi) / 2
	if !m.factor(lo, mid, coupled) {
		return false
	}
	for j, width := mid/line*line, len(tiles)*line; j < m.cols && coupled; j += width {
		m.subtractPanel(span{mid, min(hi, j+width)}, span{lo, mid}, span{j, m.cols}, view{m.values, 1, m.stride}, m)
	}
	return m.factor(mid, hi, coupled)
}

// Invert sets out to the inverse of the lower triangle l.
func Invert(out, l []float64, n int) {
	m := borrow(n)
	defer spaces.Put(m)
	m.invert(0, n, view{l[:n*n], n, 1}, !isDiagonal(l, n))
	for i := range n {
		copy(out[i*n:], m.Row(i))
	}
}

// invert finds rows [lo, hi) of the inverse. The rows before them have been taken off.
func (m *Matrix) invert(lo, hi int, l view, coupled bool) {
	if hi-lo == 1 {
		row := m.Row(lo)
		row[lo] = 1 / l.values[lo*(l.rowStep+l.colStep)]
		scale(row[:lo], row[lo])
		return
	}
	mid := (lo + hi) / 2
	if m.invert(lo, mid, l, coupled); coupled {
		m.subtractLower(span{mid, hi}, span{lo, mid}, l, m)
	}
	m.invert(mid, hi, l, coupled)
}

// subtractLower takes a[rows, depth]·b[depth, :] from m's rows, for a lower triangle b.
func (m *Matrix) subtractLower(rows, depth span, a view, b *Matrix) {
	for j := 0; j < depth.hi; j += len(tiles) * line {
		m.subtractPanel(rows, span{max(depth.lo, j), depth.hi}, span{j, depth.hi}, a, b)
	}
}

// Multiply sets out to the product a·b.
func Multiply(out, a, b []float64, n int) {
	m, negated := borrow(n), borrow(n)
	defer spaces.Put(m)
	defer spaces.Put(negated)
	for i := range n {
		floats.ScaleTo(negated.Row(i), -1, b[i*n:][:n])
	}
	m.subtract(view{a[:n*n], n, 1}, n, n, negated)
	for i := range n {
		copy(out[i*n:], m.Row(i))
	}
}

// MultiplyLower sets out to the product a·b of lower triangles.
func MultiplyLower(out, a, b []float64, n int) {
	const blockRows = 48
	m, negated := borrow(n), borrow(n)
	defer spaces.Put(m)
	defer spaces.Put(negated)
	for i := range n {
		row := negated.Row(i)[:i+1]
		for j, v := range b[i*n:][:len(row)] {
			row[j] = -v
		}
	}
	for lo := 0; lo < n; lo += blockRows {
		hi := min(lo+blockRows, n)
		m.subtractLower(span{lo, hi}, span{0, hi}, view{a[:n*n], n, 1}, negated)
	}
	for i := range n {
		copy(out[i*n:], m.Row(i))
	}
}

// isDiagonal looks below the diagonal.
func isDiagonal(a []float64, n int) bool {
	for i := range n {
		for _, v := range a[i*n:][:i] {
			if v != 0 {
				return false
			}
		}
	}
	return true
}

func scale(values []float64, by float64) {
	for i := range values {
		values[i] *= by
	}
}
