package linalg

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Eigen returns the eigenvalues, the greatest first, of the symmetric row-major
// n × n matrix a, of which it reads the upper half, and its unit eigenvectors as
// columns. It reports false unless that half is finite. The method is Householder's
// reduction and implicit QR steps (Golub and Van Loan 2013, section 8.3).
func Eigen(a []float64, n int) (values, vectors []float64, ok bool) {
	largest, diagonal := 0.0, make([]float64, n)
	for i := range n {
		diagonal[i] = a[i*n+i]
		for _, v := range a[i*n+i : (i+1)*n] {
			largest = max(largest, math.Abs(v))
		}
	}
	if !(largest <= math.MaxFloat64) {
		return nil, nil, false
	}
	largest = cmp.Or(largest, 1)
	m, axes := borrow(n), borrow(n)
	defer spaces.Put(m)
	defer spaces.Put(axes)
	// With the large entries first, small eigenvalues keep more of their digits.
	order := descending(diagonal)
	for i, p := range order {
		axes.Row(i)[p] = 1
		for j, q := range order {
			m.values[i*m.stride+j] = a[min(p, q)*n+max(p, q)] / largest
		}
	}
	t := m.reduce(axes)
	if !t.diagonalize(axes) {
		return nil, nil, false
	}
	values, vectors = make([]float64, n), make([]float64, n*n)
	for j, p := range descending(t.diagonal) {
		values[j] = t.diagonal[p] * largest
		for i, v := range axes.Row(p) {
			vectors[i*n+j] = v
		}
	}
	return values, vectors, true
}

// descending returns the places of the values, from the greatest down.
func descending(values []float64) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(values[j], values[i]) })
	return order
}

// negligible is the size, beside a largest entry of 1, of one that is taken for 0.
const negligible = 1e-50

// tridiagonal is a symmetric matrix in which beside[i] joins rows i and i+1.
type tridiagonal struct{ diagonal, beside []float64 }

// reduce reflects the symmetric m until it is tridiagonal, and the rows of axes with it. It spoils m.
func (m *Matrix) reduce(axes *Matrix) tridiagonal {
	n := m.rows
	t := tridiagonal{make([]float64, n), make([]float64, n)}
	// A reflection is I − v·vᵀ. With w = m·v − (vᵀ·m·v/2)·v, it takes v·wᵀ + w·vᵀ from m.
	var wv, vw Matrix
	wv.Reset(2, n)
	vw.Reset(2, n)
	for i := range n {
		t.diagonal[i] = m.Row(i)[i]
		rest, x := span{i + 1, n}, m.Row(i)[i+1:]
		if len(x) < 2 || floats.Dot(x[1:], x[1:]) < negligible*negligible {
			copy(t.beside[i:i+1], x)
			continue
		}
		clear(wv.values)
		w, v, norm := wv.Row(0), wv.Row(1), math.Copysign(math.Sqrt(floats.Dot(x, x)), x[0])
		t.beside[i], x[0] = -norm, x[0]+norm
		floats.ScaleTo(v[i+1:], 1/math.Sqrt(norm*x[0]), x)
		wv.subtractFrom(0, span{0, 1}, rest, view{v, 0, 1}, axes)
		scale(w, -1)
		axes.subtractFrom(0, rest, span{0, 1}, view{v, 1, 0}, &wv)

		clear(w)
		wv.subtractFrom(i+1, span{0, 1}, rest, view{v, 0, 1}, m)
		scale(w, -1)
		floats.AddScaled(w, -floats.Dot(w, v)/2, v)
		copy(vw.Row(0), v)
		copy(vw.Row(1), w)
		m.subtractFrom(i+1, rest, span{0, 2}, view{vw.values, 1, vw.stride}, &wv)
	}
	return t
}

// diagonalize rotates t until only its diagonal is left, and the rows of axes with it.
func (t tridiagonal) diagonalize(axes *Matrix) bool {
	for hi, steps := axes.rows-1, 0; hi > 0; {
		lo := hi
		for lo > 0 && t.joins(lo-1) {
			lo--
		}
		if lo == hi {
			hi--
			continue
		}
		if steps++; steps > 30*axes.rows {
			return false
		}
		t.step(lo, hi, axes)
	}
	return true
}

// joins reports whether beside[i] is more than rounding, and clears it if not.
func (t tridiagonal) joins(i int) bool {
	const rounding = 0x1p-53
	if t.beside[i]*t.beside[i] <= rounding*rounding*math.Abs(t.diagonal[i]*t.diagonal[i+1])+negligible*negligible {
		t.beside[i] = 0
	}
	return t.beside[i] != 0
}

// step is one QR step, with Wilkinson's shift, on rows lo to hi inclusive.
func (t tridiagonal) step(lo, hi int, axes *Matrix) {
	d, e := t.diagonal, t.beside
	half := (d[hi-1] - d[hi]) / 2
	shift := d[hi] - e[hi-1]*e[hi-1]/(half+math.Copysign(math.Hypot(half, e[hi-1]), half))
	x, bulge := d[lo]-shift, e[lo]
	for i := lo; i < hi; i++ {
		c, s, r := 1.0, 0.0, math.Hypot(x, bulge)
		if r > 0 {
			c, s = x/r, bulge/r
		}
		if i > lo {
			e[i-1] = r
		}
		g := s*(d[i+1]-d[i]) + 2*c*e[i]
		d[i], d[i+1], e[i] = d[i]+s*g, d[i+1]-s*g, c*g-e[i]
		x, bulge = e[i], s*e[i+1]
		e[i+1] *= c
		rotate(axes.values[i*axes.stride:][:axes.stride], axes.values[(i+1)*axes.stride:][:axes.stride], c, s)
	}
}

// rotate sets x to c·x + s·y, and y to c·y − s·x. They are as long as each other, in whole lines.
var rotate = portableRotate

func portableRotate(x, y []float64, c, s float64) {
	for i, v := range y[:len(x)] {
		x[i], y[i] = c*x[i]+s*v, c*v-s*x[i]
	}
}
