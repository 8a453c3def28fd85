package mix

import (
	"iter"
	"math"
	"math/bits"

	"github.com/gpufit/gpufit/kernels"
)

// Portable is the routines in plain Go.
var Portable = Routines{
	Lanes: 2, Transpose: transpose,
	ScoreDiagonal: scoreDiagonal, ScoreAffine: scoreAffine, ScoreFull: scoreFull, Whiten: whiten, SumRows: sumRows,
	Exponentiate: exponentiate, FirstBySum: firstBySum, FirstByMax: firstByMax, Share: share,
	Moments: moments, Stage: stage, Scatter: scatter,
}

func column(tile []float32, j int) *Lane      { return (*Lane)(tile[j*Tile:]) }
func component(scores []float32, k int) *Lane { return (*Lane)(scores[k*Stride:]) }

// transpose sets tile[j·Tile + row] to x[row·stride + j], for groups of columns.
func transpose(tile, x []float32, stride, groups int) {
	for row := range Tile {
		for j, v := range x[row*stride:][:groups*Group] {
			tile[j*Tile+row] = v
		}
	}
}

// finish turns squared distances into scores.
func finish(scores *Lane, bias float32) {
	for row, q := range scores {
		if !(q < kernels.MaxSquaredDistance) {
			q = kernels.MaxSquaredDistance
		}
		scores[row] = bias - q/2
	}
}

// scoreDiagonal scores a tile by bias − Σ ((x − mean)·factor)² / 2.
func scoreDiagonal(scores, tile, packed []float32, components, cols int) {
	for k := range components {
		q, p := component(scores, k), packed[k*(1+2*cols):]
		clear(q[:])
		for j := range cols {
			mean, factor := p[1+2*j], p[2+2*j]
			for row, x := range column(tile, j) {
				z := (x - mean) * factor
				q[row] += z * z
			}
		}
		finish(q, p[0])
	}
}

// scoreAffine is scoreDiagonal with each mean packed already multiplied by its
// factor, which saves one instruction in three.
func scoreAffine(scores, tile, packed []float32, components, cols int) {
	for k := range components {
		q, p := component(scores, k), packed[k*(1+2*cols):]
		clear(q[:])
		for j := range cols {
			shift, factor := p[1+2*j], p[2+2*j]
			for row, x := range column(tile, j) {
				z := x*factor - shift
				q[row] += z * z
			}
		}
		finish(q, p[0])
	}
}

// whitenGroup writes group g's rows of factor·(x − mean) to z, and returns the
// parameters after the group's. centred keeps x − mean from group to group.
func whitenGroup(z *[Group]Lane, tile, packed, centred []float32, g int) []float32 {
	means, packed := packed[:Group], packed[Group:]
	*z = [Group]Lane{}
	for j, mean := range means {
		t := column(centred, g*Group+j)
		for row, x := range column(tile, g*Group+j) {
			t[row] = x - mean
		}
		for i := j; i < Group; i++ {
			for row := range t {
				z[i][row] += packed[0] * t[row]
			}
			packed = packed[1:]
		}
	}
	for j := range g * Group {
		f0, f1, f2, f3 := packed[0], packed[1], packed[2], packed[3]
		for row, t := range column(centred, j) {
			z[0][row] += f0 * t
			z[1][row] += f1 * t
			z[2][row] += f2 * t
			z[3][row] += f3 * t
		}
		packed = packed[Group:]
	}
	return packed
}

// scoreFull scores a tile by bias − |factor·(x − mean)|² / 2. scratch is as large as the tile.
func scoreFull(scores, tile, packed, scratch []float32, components, groups int) {
	var z [Group]Lane
	for k := range components {
		q, bias := component(scores, k), packed[0]
		packed = packed[1:]
		clear(q[:])
		for g := range groups {
			packed = whitenGroup(&z, tile, packed, scratch, g)
			for row := range q {
				q[row] += z[0][row]*z[0][row] + z[1][row]*z[1][row] + z[2][row]*z[2][row] + z[3][row]*z[3][row]
			}
		}
		finish(q, bias)
	}
}

// whiten writes the tile factor·(x − mean) for one component.
func whiten(whitened, tile, packed, scratch []float32, _, groups int) {
	var z [Group]Lane
	packed = packed[1:]
	for g := range groups {
		packed = whitenGroup(&z, tile, packed, scratch, g)
		for i := range z {
			*column(whitened, g*Group+i) = z[i]
		}
	}
}

// sumRows sets sum, a width long, to Σ counts[i]·(row index[i] of the table).
func sumRows(sum, table []float32, index []uint32, counts []float32) {
	clear(sum)
	for i, w := range index {
		for k, v := range table[int(w)*len(sum):][:len(sum)] {
			sum[k] += counts[i] * v
		}
	}
}

// exponentiate replaces each score by e = exp(score − peak), where peak is the
// row's highest. A row's total is Σ e, and its gap is Σ e·(score − peak) / total.
func exponentiate(scores []float32, components int, peaks, totals, gaps *Lane) {
	*peaks, *totals, *gaps = *component(scores, 0), Lane{}, Lane{}
	for k := 1; k < components; k++ {
		for row, s := range component(scores, k) {
			peaks[row] = max(peaks[row], s)
		}
	}
	for k := range components {
		s := component(scores, k)
		for row := range s {
			d := s[row] - peaks[row]
			s[row] = 0
			if d > MinExponent {
				s[row] = float32(math.Exp(float64(d)))
				totals[row] += s[row]
				gaps[row] += s[row] * d
			}
		}
	}
	for row := range gaps {
		gaps[row] /= totals[row]
	}
}

// firstBySum labels each row with the first component at which the running sum
// of its values reaches its target.
func firstBySum(scores []float32, components int, targets *Lane, labels *[Tile]int32) {
	for row, target := range targets {
		k, sum := 0, scores[row]
		for ; sum < target && k < components-1; sum += scores[k*Stride+row] {
			k++
		}
		labels[row] = int32(k)
	}
}

// firstByMax labels each row with the first component whose value reaches its target.
func firstByMax(scores []float32, components int, targets *Lane, labels *[Tile]int32) {
	for row, target := range targets {
		k := 0
		for scores[k*Stride+row] < target && k < components-1 {
			k++
		}
		labels[row] = int32(k)
	}
}

// share replaces each e by weight·e / total. It marks the responsibilities that
// count in the given tile's word of each component's members.
func share(scores []float32, totals, weights *Lane, members []Members, tile int) {
	for k := range members {
		e, word := component(scores, k), uint64(0)
		for row := range e {
			if totals[row]*kernels.MinResponsibility <= e[row] {
				word |= 1 << row
			}
			e[row] *= weights[row] / totals[row]
		}
		members[k][tile] = word
	}
}

// Rows yields the members in order.
func Rows(members *Members) iter.Seq[int] {
	return func(yield func(int) bool) {
		for t, word := range members {
			for ; word != 0; word &= word - 1 {
				if !yield(t*Tile + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// moments adds Σ share·(x − mean) to sums and Σ share·(x − mean)² to squares,
// over the members, and returns Σ share. The mean is a width long.
func moments(sums, squares, mean, x, shares []float32, members *Members, stride int) (size float32) {
	for j, m := range mean[:stride] {
		var sum, square float32
		size = 0
		for row := range Rows(members) {
			t := x[row*stride+j] - m
			size += shares[row]
			sum += shares[row] * t
			square += shares[row] * t * t
		}
		sums[j] += sum
		squares[j] += square
	}
	return size
}

// stage is moments that, in place of the squares, writes √share·(x − mean) as a
// row of staged for each member.
func stage(sums, staged, mean, x, shares []float32, members *Members, stride int) (size float32) {
	for row := range Rows(members) {
		root := float32(math.Sqrt(float64(shares[row])))
		size += shares[row]
		for j, m := range mean {
			staged[j] = root * (x[row*stride+j] - m)
			sums[j] += root * staged[j]
		}
		staged = staged[StagedStride(len(mean)):]
	}
	return size
}

// scatter adds stagedᵀ·staged to the lower triangle of the first cols rows of a
// width × width matrix. It may change the rest. There is at least one row.
func scatter(scatter, staged []float32, rows, width, cols int) {
	for i := range cols {
		for j := 0; j <= i; j += Group {
			var s0, s1, s2, s3 float32
			for row := range rows {
				t := staged[row*StagedStride(width):]
				a, b := t[i], t[j:j+Group]
				s0, s1, s2, s3 = s0+a*b[0], s1+a*b[1], s2+a*b[2], s3+a*b[3]
			}
			out := scatter[i*width+j:][:Group]
			out[0], out[1], out[2], out[3] = out[0]+s0, out[1]+s1, out[2]+s2, out[3]+s3
		}
	}
}
