package kerneltest

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
)

// nmfEntry is a stored value, placed by the rows of the two factors.
type nmfEntry struct {
	own, other int
	x          float64
}

func nmfEntries(m kernels.Matrix, side kernels.Side) (entries []nmfEntry) {
	add := func(r, c int, x float32) {
		at := [2]int{r, c}
		entries = append(entries, nmfEntry{at[side], at[side.Other()], float64(x)})
	}
	for r := range m.Len(kernels.ByRows) {
		if m.Dense != nil {
			for c, x := range m.Dense.Row(r) {
				add(r, c, x)
			}
			continue
		}
		index, values := m.Sparse.Row(r)
		for i, x := range values {
			add(r, int(index[i]), x)
		}
	}
	return entries
}

// inFloat64 returns a matrix's rows.
func inFloat64(m *data.Dense) [][]float64 {
	rows := make([][]float64, m.Rows)
	for r := range rows {
		for _, v := range m.Row(r) {
			rows[r] = append(rows[r], float64(v))
		}
	}
	return rows
}

func plainDot(a, b []float64) (sum float64) {
	for k := range a {
		sum += a[k] * b[k]
	}
	return sum
}

// nmfLossReference returns the loss, and the sum of its terms' sizes.
func nmfLossReference(entries []nmfEntry, p kernels.NMFPass, own, other [][]float64) (loss, size float64) {
	for _, e := range entries {
		mean := plainDot(own[e.own], other[e.other])
		floored := max(mean, kernels.MinMean)
		var whole, atZero float64
		switch p.Divergence {
		case kernels.KL:
			if whole, atZero = mean-e.x, mean; e.x > 0 {
				whole += e.x * math.Log(e.x/floored)
			}
		case kernels.Frobenius:
			whole, atZero = (e.x-mean)*(e.x-mean)/2, mean*mean/2
		case kernels.Tables:
			whole = num.Lgamma(floored) - num.Lgamma(e.x+floored)
		}
		if loss, size = loss+whole, size+math.Abs(whole)+atZero; !p.Observed {
			loss -= atZero
		}
	}
	return loss, size
}

// nmfSumsReference returns the S and D of a rule.
func nmfSumsReference(entries []nmfEntry, p kernels.NMFPass, own, other [][]float64) (above, below [][]float64) {
	zeros := data.NewDense(len(own), len(own[0]))
	above, below = inFloat64(zeros), inFloat64(zeros)
	for _, e := range entries {
		mean := max(plainDot(own[e.own], other[e.other]), kernels.MinMean)
		s, d := e.x/mean, 1.0
		switch p.Divergence {
		case kernels.Frobenius:
			s, d = e.x, mean
		case kernels.Tables:
			s = mathext.Digamma(e.x+mean) - mathext.Digamma(mean)
		}
		for k, b := range other[e.other] {
			if above[e.own][k] += s * b; p.Observed {
				below[e.own][k] += d * b
			}
		}
	}
	return above, below
}

// nmfRuleReference updates own in place.
func nmfRuleReference(rule kernels.Multiplicative, own, above, below [][]float64) kernels.UpdateSums {
	sums, prior, l2 := kernels.UpdateSums{Means: make([]float64, len(own[0]))}, float64(rule.Prior), float64(rule.L2)
	for r, row := range own {
		for k, a := range row {
			n, rate := prior+a*above[r][k], below[r][k]
			if rule.Rate != nil {
				rate += float64(rule.Rate[k])
			}
			rate = max(rate, kernels.MinMean)
			mean := min(n/(rate+l2*a), a+2*rate/l2)
			if sums.Means[k] += mean; rule.Measure {
				sums.Shapes += num.Lgamma(n) - num.Lgamma(prior) - (n-prior)*mathext.Digamma(n)
			}
			if rule.Geometric {
				mean = math.Exp(mathext.Digamma(n)) / (rate + l2*a)
			}
			row[k] = max(mean, min(above[r][k], kernels.MinFactor))
		}
	}
	return sums
}

// descentReference takes each step from the gradient, and returns the fit.
func descentReference(d kernels.Descent, rows, targets [][]float64) (fit float64) {
	rank, l1, l2 := len(rows[0]), float64(d.L1), float64(d.L2)
	gram := inFloat64(&data.Dense{Rows: rank, Cols: rank, Values: d.Gram})
	for r, a := range rows {
		for step := range d.Sweeps * rank {
			k := step % rank
			if gradient := plainDot(gram[k], a) - targets[r][k] + l1 + l2*a[k]; gradient != 0 {
				a[k] = max(0, a[k]-gradient/(gram[k][k]+l2))
			}
		}
		for k := range a {
			fit += a[k] * (plainDot(gram[k], a) - 2*targets[r][k])
		}
	}
	return fit
}
