package gaussian

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// statistics are what the rows say of each cluster under one assignment. Once
// complete they are never changed.
type statistics struct {
	layout
	sizes, means []float64
	// scatter is about those means, and laid out as covariances are.
	scatter []float64
	// total is the weight of all rows. The others are as in kernels.MixtureStats.
	total, logLikelihood, entropy float64
}

// statistics recentres the moments of a pass, which are about the given means.
func (l layout) statistics(pass *kernels.MixtureStats, about []float32) *statistics {
	s := &statistics{
		layout: l, sizes: pass.Sizes, means: num.Convert[float64](about), scatter: pass.Scatter,
		total: floats.Sum(pass.Sizes), logLikelihood: pass.LogLikelihood, entropy: pass.Entropy,
	}
	if l.shape == Spherical {
		s.scatter = make([]float64, l.k)
		for i, v := range pass.Scatter {
			s.scatter[i/l.d] += v / l.units[i%l.d]
		}
	}
	for k, size := range s.sizes {
		if shift := pass.Sums[k*l.d:][:l.d]; size > 0 {
			floats.Scale(1/size, shift)
			floats.Add(s.mean(k), shift)
			l.addOuter(s.scatter, k, -size, shift)
		}
	}
	// Rounding may have left a variance below zero, and the kernel fills only the lower triangles.
	l.each(func(b int) { mirror(l.block(s.scatter, b), l.side()) })
	return s
}

// mirror copies a block's lower triangle to its upper one, and raises its diagonal to 0.
func mirror(block []float64, side int) {
	const strip = 8 // columns, which stay in cache
	for first := 0; first < side; first += strip {
		for i := first; i < side; i++ {
			for j := first; j < min(first+strip, i); j++ {
				block[j*side+i] = block[i*side+j]
			}
		}
	}
	for i := range side {
		block[i*side+i] = max(block[i*side+i], 0)
	}
}

func (s *statistics) mean(k int) []float64 { return s.means[k*s.d:][:s.d] }

// repeats reports whether every row is wholly in one cluster, and the clusters have
// the sizes and means that they had before, to within rounding beside these variances.
func (s *statistics) repeats(before *statistics, variances []float64) bool {
	const rounding = 1e-6
	if s.entropy > rounding*s.total || !slices.Equal(s.sizes, before.sizes) {
		return false
	}
	for i, mean := range s.means {
		if gap := mean - before.means[i]; gap*gap > rounding*rounding*variances[i%s.d] {
			return false
		}
	}
	return true
}

// ownScatter returns the part of the scatter that is cluster k's alone.
func (s *statistics) ownScatter(k int) []float64 { return s.scatter[k*s.own():][:s.own()] }

// pick returns a copy with the given clusters, in that order.
func (s *statistics) pick(clusters []int) *statistics {
	out := *s
	out.k, out.sizes, out.means = len(clusters), pickRows(s.sizes, 1, clusters), pickRows(s.means, s.d, clusters)
	out.scatter = pickRows(s.scatter, s.own(), clusters)
	return &out
}

func (s *statistics) clone() *statistics { return s.pick(num.UpTo[int](s.k)) }

// sorted returns statistics with the largest cluster first.
func (s *statistics) sorted() *statistics {
	if order := num.Descending(s.sizes); !slices.IsSorted(order) {
		return s.pick(order)
	}
	return s
}

// first returns the first n clusters, without a copy.
func (s *statistics) first(n int) *statistics {
	out := *s
	out.k, out.sizes, out.means = n, s.sizes[:n], s.means[:n*s.d]
	out.scatter = s.scatter[:out.size()]
	return &out
}

// merged returns a copy in which cluster a has b's rows too, and b has none.
func (s *statistics) merged(a, b int) *statistics {
	out := s.clone()
	out.merge(a, b)
	return out
}

// merge is merged in place.
func (s *statistics) merge(a, b int) {
	s.absorb(a, s, b)
	clear(s.ownScatter(b))
	s.sizes[b] = 0
}

// absorb gives cluster a the rows of cluster b of from.
func (s *statistics) absorb(a int, from *statistics, b int) {
	size := s.sizes[a] + from.sizes[b]
	apart := floats.SubTo(make([]float64, s.d), from.mean(b), s.mean(a))
	floats.Add(s.ownScatter(a), from.ownScatter(b))
	s.addOuter(s.scatter, a, s.sizes[a]*from.sizes[b]/size, apart)
	floats.AddScaled(s.mean(a), from.sizes[b]/size, apart)
	s.sizes[a] = size
}
