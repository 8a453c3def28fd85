package update

import (
	"math"

	"github.com/gpufit/gpufit/kernels"
)

const portableTile = 32

// dot takes a multiple of four values.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	return (s0 + s1) + (s2 + s3)
}

func ratios(sum, own, other []float32, index, _ []uint32, values []float32) {
	clear(sum)
	for i, x := range values {
		b := other[int(index[i])*len(own):][:len(sum)]
		ratio := x / max(dot(own, b), kernels.MinMean)
		for k, v := range b {
			sum[k] += ratio * v
		}
	}
}

func residuals(sum, own, other []float32, index, _ []uint32, values, weights []float32, shift float32) (total, squares float32) {
	clear(sum)
	for i, j := range index {
		b := other[int(j)*len(own):][:len(sum)]
		e := dot(own, b) + (shift - values[i])
		weighted := weights[i] * e
		total, squares = total+weighted, squares+weighted*e
		for k, v := range b {
			sum[k] += weighted * v
		}
	}
	return total, squares
}

func dots(means, own, other []float32, index, _ []uint32) {
	for i := range means {
		means[i] = dot(own, other[int(index[i])*len(own):])
	}
}

func add(sum, part []float32) {
	for k := range sum {
		sum[k] += part[k]
	}
}

func divide(means, values []float32) {
	for i, mean := range means {
		means[i] = values[i] / max(mean, kernels.MinMean)
	}
}

func logRatios(means, values []float32) {
	for i, mean := range means {
		means[i] = float32(math.Log(float64(max(values[i], kernels.MinMean)) / float64(max(mean, kernels.MinMean))))
	}
}

// rises moves μ up by the recurrence ψ(a + 1) = ψ(a) + 1/a, to where the asymptotic series holds.
func rises(means, values []float32) {
	for i, mean := range means {
		a, n, rise := max(mean, kernels.MinMean), values[i], float32(0)
		if n == 1 {
			means[i] = 1 / a
			continue
		}
		for range 4 {
			rise, a = rise+n/(a+n)/a, a+1
		}
		p, q := 1/a, 1/(a+n)
		means[i] = rise + float32(math.Log1p(float64(n*p))) + n*p*q*(0.5+(p+q)*(1.0/12-(p*p+q*q)/120))
	}
}

func scaler(geometric bool) ScaleFunc {
	return func(own, sum, rate, totals []float32, prior, l2 float32) {
		for k, a := range own {
			count, r := prior+a*sum[k], max(rate[k], kernels.MinMean)
			next := min(count/(r+l2*a), a+2*r/l2)
			if totals[k] += next; geometric {
				next = ExpDigamma(count) / (r + l2*a)
			}
			own[k] = max(next, min(sum[k], kernels.MinFactor))
		}
	}
}

// ExpDigamma returns exp ψ(n) = exp ψ(n+4) · exp(−Σ_{i<4} 1/(n+i)), with the
// first factor from its asymptotic series.
func ExpDigamma(n float32) float32 {
	u, top, y := n*(n+3), -3-2*n, n+3.5
	r := 1 / y
	return (y + r*(1.0/24+r*r*(-37.0/5760+r*r*(10313.0/2903040)))) * float32(math.Exp(float64(top/u+top/(u+2))))
}

func extrapolate(dst, from, to []float32, step float32) {
	for i := range dst {
		dst[i] = max(0, to[i]+step*(to[i]-from[i]))
	}
}

func descend(tile, targets, gram, steps, fit []float32, rank int, l1 float32) {
	type line = [portableTile]float32
	for k := range rank {
		var lower line
		sums, row := line(targets[k*portableTile:]), gram[k*rank:][:rank]
		for l, g := range row {
			if l == k {
				lower = sums
				continue
			}
			for i, a := range (*line)(tile[l*portableTile:]) {
				sums[i] -= g * a
			}
		}
		own := (*line)(tile[k*portableTile:])
		for i, sum := range &sums {
			own[i] = max(0, (sum-l1)*steps[2*k]+steps[2*k+1]*own[i])
			fit[i] += own[i] * (row[k]*own[i] - 2*lower[i])
		}
	}
}

func transpose(dst []float32, dstStep int, src []float32, srcStep, cols int) {
	for i := range 8 {
		for j, v := range src[i*srcStep:][:cols] {
			dst[j*dstStep+i] = v
		}
	}
}
