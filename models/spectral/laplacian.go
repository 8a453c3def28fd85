package spectral

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
)

// laplacian is, for some components of a graph with weights A and degrees D,
//
//	L = ceiling/2 · ( I − (D+τ)^(−½) · A · (D+τ)^(−½) / top )
//
// where top = max D/(D+τ) keeps its eigenvalues within [0, ceiling]. With τ = 0 it is a
// multiple of the normalised Laplacian. A node with no links has a row of zeros.
type laplacian struct {
	// matrix is 2(I − L), as the filter's recurrence takes it.
	matrix *data.Sparse
	top    float64
	// roots are √(D+τ), and bounds the first row of each component, and then the number of rows.
	roots  []float64
	bounds []int
}

// ceiling is a little under 2, so that a filter of the least eigenvalues can be
// centred on 1 and still reach past the greatest. Its recurrence then has a term fewer.
const ceiling = 1.9375

// newLaplacian numbers the components' nodes in turn. τ is regularization times their mean degree.
func newLaplacian(g graph, components [][]int32, regularization float64, threads int) *laplacian {
	nodes := slices.Concat(components...)
	l := &laplacian{roots: make([]float64, len(nodes)), bounds: []int{0}}
	for i, c := range components {
		l.bounds = append(l.bounds, l.bounds[i]+len(c))
	}
	m, rowOf := &data.Sparse{Cols: len(nodes), Offsets: make([]int64, len(nodes)+1)}, make([]uint32, g.Rows())
	tau := 0.0
	for r, node := range nodes {
		rowOf[node], l.roots[r] = uint32(r), g.degree(int(node))
		m.Offsets[r+1] = m.Offsets[r] + g.Offsets[node+1] - g.Offsets[node] + 1
		tau += regularization * l.roots[r] / float64(len(nodes))
	}
	for r, degree := range l.roots {
		l.top, l.roots[r] = max(l.top, share(degree, degree+tau)), math.Sqrt(degree+tau)
	}
	m.Index, m.Values = make([]uint32, m.Offsets[len(nodes)]), make([]float32, m.Offsets[len(nodes)])
	const jobRows = 1 << 11
	parallel.Ranges(threads, len(nodes), jobRows, func(_, lo, hi int) {
		var entries []uint64 // a column, and the bits of its value
		for r := lo; r < hi; r++ {
			others, weights := g.Row(int(nodes[r]))
			entry := func(c uint32, v float64) uint64 { return uint64(c)<<32 | uint64(math.Float32bits(float32(v))) }
			entries = append(entries[:0], entry(uint32(r), 2-ceiling*float64(min(len(others), 1))))
			for i, other := range others {
				c := rowOf[other]
				entries = append(entries, entry(c, ceiling*float64(weights[i])/(l.roots[r]*l.roots[c]*l.top)))
			}
			slices.Sort(entries)
			index, values := m.Row(r)
			for i, e := range entries {
				index[i], values[i] = uint32(e>>32), math.Float32frombits(uint32(e))
			}
		}
	})
	l.matrix = m
	return l
}

// unscaled turns one of L's eigenvalues into that of the matrix without ceiling and top.
func (l *laplacian) unscaled(value float64) float64 { return max(1-l.top*(1-value*2/ceiling), 0) }
