package layer

import (
	"math"

	"github.com/gpufit/gpufit/kernels"
)

func mulAdd(dst, a, b, c []float32) {
	a, b, c = a[:len(dst)], b[:len(dst)], c[:len(dst)]
	for i := range dst {
		dst[i] = a[i]*b[i] + c[i]
	}
}

func combine(dst, x, y []float32, a, b, c float32) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = a*x[i] + (b*y[i] + c)
	}
}

func dot(x, y []float32) (sum float32) {
	for i, v := range y[:len(x)] {
		sum += x[i] * v
	}
	return sum
}

func moments(x []float32, pivot float32) (sum, squares float32) {
	for _, v := range x {
		sum, squares = sum+(v-pivot), squares+(v-pivot)*(v-pivot)
	}
	return sum, squares
}

func gather(dst, table []float32, step int, index []uint32, values []float32) {
	clear(dst)
	for i, row := range index {
		by := values[i]
		for j, v := range table[int(row)*step:][:len(dst)] {
			dst[j] += by * v
		}
	}
}

func exp(d float32) float32 {
	return float32(math.Exp(float64(min(max(d, -kernels.MaxExponent), kernels.MaxExponent))))
}

func softplus(t float32) (value, slope float32) {
	e := exp(min(t, -t))
	if value = float32(math.Log1p(float64(e))); t > 0 {
		return t + value, 1 / (1 + e)
	}
	return value, e / (1 + e)
}

func highest(top, x []float32, a, c float32) {
	for i, v := range x[:len(top)] {
		top[i] = max(top[i], a*v+c)
	}
}

func addExp(sums, x, top []float32, a, c float32) {
	for i, v := range x[:len(sums)] {
		sums[i] += exp(a*v + c - top[i])
	}
}

func scaledExp(dst, x, top, weights []float32, a, c, mean float32) (sum, moment float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = weights[i] * exp(a*v+c-top[i])
		sum, moment = sum+dst[i], moment+dst[i]*(v-mean)
	}
	return sum, moment
}

func activate(dst, slopes, x, bias, mask []float32) {
	for i := range dst {
		value, slope := softplus(x[i] + bias[i])
		dst[i], slopes[i] = value*mask[i], slope*mask[i]
	}
}

func countLoss(losses, pulls, x, top, counts []float32, a, c, r float32) {
	for i, n := range counts[:len(losses)] {
		t := a*x[i] + c - top[i]
		value, slope := softplus(t)
		losses[i] += (r+n)*value - n*t
		pulls[i] += (r+n)*slope - n
	}
}

func countGradient(dst, x, top, counts, weights []float32, a, c, r, mean float32) (sum, moment, softs float32) {
	for i, n := range counts[:len(dst)] {
		value, slope := softplus(a*x[i] + c - top[i])
		g := weights[i] * ((r+n)*slope - n)
		dst[i] += g
		sum, moment, softs = sum+g, moment+g*(x[i]-mean), softs+weights[i]*value
	}
	return sum, moment, softs
}

func adam(weights, gradient, first, second []float32, rate, epsilon float32) {
	for i, g := range gradient[:len(weights)] {
		// The small terms keep the moments of an absent word from decaying into denormal numbers.
		first[i] = float32(kernels.AdamFirstDecay*first[i]+(1-kernels.AdamFirstDecay)*g+0x1p-70) - 0x1p-70
		second[i] = kernels.AdamSecondDecay*second[i] + 0x1p-110 + (1-kernels.AdamSecondDecay)*g*g
		weights[i] -= rate * first[i] / (float32(math.Sqrt(float64(second[i]))) + epsilon)
	}
}
