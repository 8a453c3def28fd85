package report

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models/eval"
)

// profile is the square roots of a component's largest probabilities, scaled to
// length 1. The product of two is their Bhattacharyya coefficient, and their
// distance is √2 times Hellinger's.
type profile struct {
	columns []int
	roots   []float64
}

func newProfile(columns []int, probabilities []float64, size int) (p profile) {
	for _, i := range eval.Top(probabilities, size) {
		p.columns, p.roots = append(p.columns, columns[i]), append(p.roots, math.Sqrt(probabilities[i]))
	}
	floats.Scale(1/floats.Norm(p.roots, 2), p.roots)
	return p
}

// neighbour is another component and its likeness, from 0 to 1.
type neighbour struct {
	component int
	likeness  float64
}

// nearest returns up to n neighbours of each profile, the most alike first.
// Profiles that share no word are not neighbours.
func nearest(profiles []profile, width, n int) [][]neighbour {
	users := make([][]neighbour, width) // of each word, with their roots
	for k, p := range profiles {
		for i, w := range p.columns {
			users[w] = append(users[w], neighbour{k, p.roots[i]})
		}
	}
	out := make([][]neighbour, len(profiles))
	parallel.Ranges(0, len(profiles), 64, func(_, lo, hi int) {
		likeness := make([]float64, len(profiles))
		for k := lo; k < hi; k++ {
			clear(likeness)
			for i, w := range profiles[k].columns {
				for _, user := range users[w] {
					likeness[user.component] += profiles[k].roots[i] * user.likeness
				}
			}
			likeness[k] = 0
			for _, j := range eval.Top(likeness, n) {
				if likeness[j] > 0 {
					out[k] = append(out[k], neighbour{j, likeness[j]})
				}
			}
		}
	})
	return out
}

// principalCoordinates is classical scaling of the profiles' distances: the two
// leading eigenvectors of their centred Gram matrix G. G is never formed.
// Subspace iteration shrinks it to a small symmetric matrix, whose eigenvalues
// are always real.
func principalCoordinates(profiles []profile, width int) []point {
	const block, steps = 8, 12
	basis, key := make([][]float64, min(block, len(profiles))), random.New(0, "topic map").Rand()
	for j := range basis {
		for range profiles {
			basis[j] = append(basis[j], key.NormFloat64())
		}
	}
	for range steps {
		parallel.For(0, len(basis), func(_, j int) { basis[j] = gramTimes(profiles, width, basis[j]) })
		orthonormalize(basis)
	}
	small := mat.NewSymDense(len(basis), nil)
	for i := range basis {
		image := gramTimes(profiles, width, basis[i])
		for j := range i + 1 {
			small.SetSym(i, j, floats.Dot(image, basis[j]))
		}
	}
	places := make([]point, len(profiles))
	var eigen mat.EigenSym
	if !eigen.Factorize(small, true) {
		return places
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for axis := range min(2, len(basis)) {
		column := len(basis) - 1 - axis // the eigenvalues ascend
		length := math.Sqrt(max(eigen.Values(nil)[column], 0))
		for j, vector := range basis {
			for k, v := range vector {
				places[k][axis] += length * vectors.At(j, column) * v
			}
		}
	}
	return places
}

// gramTimes returns G·v.
func gramTimes(profiles []profile, width int, v []float64) []float64 {
	sums, out := make([]float64, width), make([]float64, len(v))
	mean := floats.Sum(v) / float64(len(v))
	for k, p := range profiles {
		for i, w := range p.columns {
			sums[w] += (v[k] - mean) * p.roots[i]
		}
	}
	for k, p := range profiles {
		for i, w := range p.columns {
			out[k] += sums[w] * p.roots[i]
		}
	}
	floats.AddConst(-floats.Sum(out)/float64(len(out)), out)
	return out
}

// orthonormalize is Gram-Schmidt. A vector that adds nothing becomes 0.
func orthonormalize(vectors [][]float64) {
	for i, v := range vectors {
		for _, earlier := range vectors[:i] {
			floats.AddScaled(v, -floats.Dot(v, earlier), earlier)
		}
		if length := floats.Norm(v, 2); length > 1e-7 {
			floats.Scale(1/length, v)
		} else {
			clear(v)
		}
	}
}
