// Package linalg is the float64 algebra that the host does between the kernels'
// passes, where gonum's is too slow: a product, and the triangular routines and
// the eigensolver built on it. Each call runs on one thread. Every element is summed
// in order of depth, so AVX2 and AVX-512 give the same bytes.
package linalg

import "unsafe"

//go:generate go run ../../cpu/gen/linalg -out tiles_amd64.s -stubs tiles_amd64.go -pkg linalg

const (
	// line is the number of values in a cache line, and in the widest vector.
	line = 8
	// blockDepth rows of a panel stay in the first cache while the left factor passes.
	blockDepth = 96
)

// tileFunc computes, for each of rows rows i and each column j of one panel,
//
//	c[i·cStep + j] −= Σ_{p<depth} a[i·aRow + p·aCol] · b[p·bStep + j]
//
// It checks no bounds.
type tileFunc func(c []float64, cStep int, a []float64, aRow, aCol int, b []float64, bStep, rows, depth int)

// tiles[n] takes a panel that is n+1 lines wide.
var tiles = []tileFunc{portableTile}

func portableTile(c []float64, cStep int, a []float64, aRow, aCol int, b []float64, bStep, rows, depth int) {
	for i := range rows {
		out := (*[line]float64)(c[i*cStep:])
		s0, s1, s2, s3, s4, s5, s6, s7 := out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7]
		for p := range depth {
			u, v := a[i*aRow+p*aCol], (*[line]float64)(b[p*bStep:])
			s0, s1, s2, s3 = s0-u*v[0], s1-u*v[1], s2-u*v[2], s3-u*v[3]
			s4, s5, s6, s7 = s4-u*v[4], s5-u*v[5], s6-u*v[6], s7-u*v[7]
		}
		*out = [line]float64{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}

// Matrix is row-major, with each row padded to whole cache lines. The zero value is empty.
type Matrix struct {
	rows, cols, stride int
	values             []float64
}

// Reset makes m rows × cols zeros, in the memory that it has if that is enough.
func (m *Matrix) Reset(rows, cols int) {
	// An odd number of lines spreads a column over the cache's sets.
	m.rows, m.cols, m.stride = rows, cols, ((cols+line-1)/line|1)*line
	n := rows * m.stride
	if n <= cap(m.values) {
		m.values = m.values[:n]
		clear(m.values)
		return
	}
	values := make([]float64, n+line)
	m.values = values[-uintptr(unsafe.Pointer(&values[0]))/8%line:][:n]
}

// Row returns row i.
func (m *Matrix) Row(i int) []float64 { return m.values[i*m.stride:][:m.cols] }

// SubtractProduct takes a·b from m.
func (m *Matrix) SubtractProduct(a, b *Matrix) {
	m.subtract(view{a.values, a.stride, 1}, a.rows, a.cols, b)
}

// SubtractGram takes aᵀ·a from m.
func (m *Matrix) SubtractGram(a *Matrix) {
	m.subtract(view{a.values, 1, a.stride}, a.cols, a.rows, a)
}

func (m *Matrix) subtract(a view, rows, depth int, b *Matrix) {
	if rows != m.rows || depth != b.rows || b.cols != m.cols {
		panic("linalg: the factors of a product do not match")
	}
	m.subtractFrom(0, span{0, rows}, span{0, depth}, a, b)
}

// subtractFrom is subtractPanel for every panel, from the line that holds column first.
func (m *Matrix) subtractFrom(first int, rows, depth span, a view, b *Matrix) {
	for j := first / line * line; j < m.cols; j += len(tiles) * line {
		m.subtractPanel(rows, depth, span{j, m.cols}, a, b)
	}
}

// span is the numbers from lo up to hi.
type span struct{ lo, hi int }

// view is a matrix whose element (i, p) is values[i·rowStep + p·colStep].
type view struct {
	values           []float64
	rowStep, colStep int
}

// subtractPanel takes a[rows, depth]·b[depth, cols] from m[rows, cols], for the
// first panel of cols, which start on a line and are rounded up to one.
func (m *Matrix) subtractPanel(rows, depth, cols span, a view, b *Matrix) {
	tile := tiles[min((cols.hi-cols.lo-1)/line, len(tiles)-1)]
	for p := depth.lo; p < depth.hi && rows.lo < rows.hi; p += blockDepth {
		tile(m.values[rows.lo*m.stride+cols.lo:], m.stride, a.values[rows.lo*a.rowStep+p*a.colStep:], a.rowStep, a.colStep,
			b.values[p*b.stride+cols.lo:], b.stride, rows.hi-rows.lo, min(blockDepth, depth.hi-p))
	}
}
