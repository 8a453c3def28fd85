// Package gaussian fits and applies mixtures of Gaussians. Packages gmm and
// dpmm configure it.
//
// Every method alternates a pass of the mixture kernel with an update from that
// pass's moments. The updates are in float64 and in the input's own units.
package gaussian

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/gpufit/gpufit/internal/large"
	"github.com/gpufit/gpufit/internal/linalg"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// Shape is the form of the covariances.
type Shape string

// The shapes, each with the dimensions of its covariances.
const (
	Full      Shape = "full"      // clusters × columns × columns
	Tied      Shape = "tied"      // columns × columns, shared by all clusters
	Diagonal  Shape = "diagonal"  // clusters × columns
	Spherical Shape = "spherical" // clusters
)

var kernelLayouts = map[Shape]kernels.Covariance{
	Full: kernels.CovarianceFull, Tied: kernels.CovarianceTied,
	Diagonal: kernels.CovarianceDiagonal, Spherical: kernels.CovarianceDiagonal,
}

func (s Shape) validate() error {
	if _, ok := kernelLayouts[s]; !ok {
		return fmt.Errorf("the covariance must be %s, %s, %s or %s, not %q", Full, Tied, Diagonal, Spherical, s)
	}
	return nil
}

// layout views the covariances of any shape as a list of square blocks, so that
// each formula is written once. A diagonal covariance is one block of side 1 for
// each column, and a spherical one is one such block that all columns share.
type layout struct {
	shape Shape
	k, d  int
	// Column j's variance is units[j] times its entry in a block. The units are
	// 1, except for spherical covariances of standardised columns.
	units   []float64
	threads int
}

// resized returns the layout of another number of clusters.
func (l layout) resized(k int) layout {
	l.k = k
	return l
}

func (l layout) dims() []int {
	return map[Shape][]int{Full: {l.k, l.d, l.d}, Tied: {l.d, l.d}, Diagonal: {l.k, l.d}, Spherical: {l.k}}[l.shape]
}

func (l layout) side() int {
	if l.shape == Full || l.shape == Tied {
		return l.d
	}
	return 1
}

// own returns the number of values that each cluster has to itself.
func (l layout) own() int {
	switch l.shape {
	case Full:
		return l.d * l.d
	case Diagonal:
		return l.d
	case Spherical:
		return 1
	}
	return 0
}

func (l layout) size() int   { return max(l.k*l.own(), l.side()*l.side()) }
func (l layout) blocks() int { return l.size() / (l.side() * l.side()) }

// freeParameters counts the weights, means and covariances that can vary.
func (l layout) freeParameters() int {
	return l.k - 1 + l.k*l.d + l.blocks()*l.side()*(l.side()+1)/2
}

// at returns the place of cluster k's variance in column j.
func (l layout) at(k, j int) int {
	switch l.shape {
	case Diagonal:
		return k*l.d + j
	case Spherical:
		return k
	}
	return k*l.own() + j*l.d + j
}

// blockOf returns the block that holds cluster k's variance in column j.
func (l layout) blockOf(k, j int) int { return l.at(k, j) / (l.side() * l.side()) }

func (l layout) block(values []float64, b int) []float64 {
	n := l.side() * l.side()
	return values[b*n : (b+1)*n]
}

// counts returns the observations behind each block, from those of each cluster and of all.
func (l layout) counts(sizes []float64, total float64) []float64 {
	if l.shape == Tied {
		return []float64{total}
	}
	each, counts := l.blocks()/l.k, make([]float64, 0, l.blocks())
	for _, size := range sizes {
		if l.shape == Spherical {
			size *= float64(l.d)
		}
		for range each {
			counts = append(counts, size)
		}
	}
	return counts
}

// diagonal returns covariances that give every cluster these variances, or come nearest.
func (l layout) diagonal(variances []float64) []float64 {
	out := large.Slice[float64](l.size())
	for k := range l.k {
		for j, v := range variances {
			if l.shape == Spherical {
				out[k] += v / l.units[j] / float64(l.d)
			} else {
				out[l.at(k, j)] = v
			}
		}
	}
	return out
}

// addOuter adds weight·v·vᵀ to cluster k's part of a scatter.
func (l layout) addOuter(scatter []float64, k int, weight float64, v []float64) {
	own := scatter[k*l.own():]
	switch l.shape {
	case Diagonal:
		for j, a := range v {
			own[j] += weight * a * a
		}
	case Spherical:
		for j, a := range v {
			own[0] += weight * a * a / l.units[j]
		}
	default:
		if weight == 0 {
			return
		}
		for i, a := range v {
			row := own[i*len(v):][:len(v)]
			for j, b := range v {
				row[j] += weight * (a * b)
			}
		}
	}
}

// each calls do for every block, on several threads where that pays.
func (l layout) each(do func(b int)) {
	side := l.side()
	parallel.Ranges(l.threads, l.blocks(), max(1<<17/(side*side*side+64), 1), func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			do(b)
		}
	})
}

func lower(values []float64, side int) blas64.Triangular {
	return blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: side, Stride: side, Data: values}
}

var errNotPositive = errors.New("a covariance is not finite and positive definite")

// roots returns each block's lower Cholesky factor. If mend is set, a block that
// rounding has left indefinite has its diagonal raised, in place, until it is not.
func (l layout) roots(covariances []float64, mend bool) ([]float64, error) {
	return factorise(l, covariances, mend, linalg.Cholesky, math.Sqrt)
}

// factors returns the inverses of the roots.
func (l layout) factors(covariances []float64, mend bool) ([]float32, error) {
	return factorise(l, covariances, mend, linalg.InverseRoot, func(v float64) float32 { return float32(1 / math.Sqrt(v)) })
}

// factorise applies ofBlock to each block, or ofScalar where their side is 1.
func factorise[T num.Float](l layout, covariances []float64, mend bool, ofBlock func([]T, []float64, int) bool, ofScalar func(float64) T) ([]T, error) {
	side, out := l.side(), large.Slice[T](len(covariances))
	if side == 1 {
		for i, v := range covariances {
			if out[i] = ofScalar(v); !positive(v) {
				return nil, errNotPositive
			}
		}
		return out, nil
	}
	failed := make([]bool, l.blocks())
	l.each(func(b int) {
		from := l.block(covariances, b)
		for raise := 1e-7; !ofBlock(out[b*len(from):], from, side); raise *= 4 {
			if failed[b] = !mend || raise > 1e12; failed[b] {
				return
			}
			for i := range side {
				from[i*side+i] *= 1 + raise
			}
		}
	})
	if slices.Contains(failed, true) {
		return nil, errNotPositive
	}
	return out, nil
}

func positive(v float64) bool { return v > 0 && v <= math.MaxFloat64 }

// inverses returns the inverse of each triangular block.
func (l layout) inverses(roots []float64) []float64 {
	out := large.Slice[float64](len(roots))
	if l.side() > 1 {
		l.each(func(b int) { linalg.Invert(l.block(out, b), l.block(roots, b), l.side()) })
		return out
	}
	for i, v := range roots {
		out[i] = 1 / v
	}
	return out
}

// logDeterminant returns that of triangular block b.
func (l layout) logDeterminant(triangles []float64, b int) float64 {
	return logProduct(l.block(triangles, b), l.side()+1)
}

// logProduct returns the sum of the logarithms of every step-th value. It takes few of them.
func logProduct[T float32 | float64](values []T, step int) (sum float64) {
	product := 1.0
	for i := 0; i < len(values); i += step {
		if product *= float64(values[i]); product < 1e-100 || product > 1e100 {
			sum, product = sum+math.Log(product), 1
		}
	}
	return sum + math.Log(product)
}

// gaussians returns the kernel's parameters. factors are the inverses of the covariances' roots.
func (l layout) gaussians(logWeights, means []float64, factors []float32) *kernels.Gaussians {
	g := &kernels.Gaussians{Bias: slices.Clone(logWeights), Means: num.Convert[float32](means), Factors: factors}
	if l.shape == Spherical {
		g.Factors = make([]float32, 0, l.k*l.d)
		for _, f := range factors {
			for _, unit := range l.units {
				g.Factors = append(g.Factors, float32(float64(f)/math.Sqrt(unit)))
			}
		}
		l.shape = Diagonal
	}
	for k := range l.k {
		g.Bias[k] += logProduct(g.Factors[l.at(k, 0):l.at(k, l.d-1)+1], l.at(k, 1)-l.at(k, 0)) - float64(l.d)/2*math.Log(2*math.Pi)
	}
	return g
}

// drawSize returns the number of means and factors that the kernel takes for k clusters.
func (l layout) drawSize(k int) int {
	if l.shape == Spherical {
		return 2 * k * l.d
	}
	return k*l.d + l.resized(k).size()
}

// pickRows returns the given rows of a matrix of that width. A width of 0 stands
// for values that all rows share.
func pickRows(values []float64, width int, rows []int) []float64 {
	if width == 0 {
		return slices.Clone(values)
	}
	out := large.Slice[float64](width * len(rows))[:0]
	for _, r := range rows {
		out = append(out, values[r*width:][:width]...)
	}
	return out
}
