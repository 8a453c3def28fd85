package random

import (
	"math"
	"math/rand/v2"
)

// Tables draws the number of tables that n customers take in a Chinese
// restaurant of concentration a > 0, where the customer who finds i others
// opens one with probability a/(a+i). The time grows with the result, not with n.
func Tables(r *rand.Rand, n int64, a float64) int64 { return TablesAfter(r, 0, n, a) }

// TablesAfter is Tables for the customers who come after the first few are seated.
func TablesAfter(r *rand.Rand, seated, n int64, a float64) (tables int64) {
	i := seated
	if i == 0 && n > 0 {
		i, tables = 1, 1
	}
	for ; i < n && (n-i < 16 || float64(i) < 8*a); i++ {
		if r.Float64()*(a+float64(i)) < a {
			tables++
		}
	}
	// Tables are now rare. Skip to the next that would open at this customer's
	// rate, and thin by how far the rate has fallen since.
	for ; i < n; i++ {
		from := float64(i)
		skip := r.ExpFloat64() / math.Log1p(a/from)
		if !(skip < float64(n-i)) {
			break
		}
		if i += int64(skip); r.Float64()*(a+float64(i)) < a+from {
			tables++
		}
	}
	return tables
}

// Slice moves x by one step of slice sampling (Neal 2003), which leaves the
// density on [lo, hi] unchanged. width is a guess at the density's spread.
func Slice(r *rand.Rand, x, width, lo, hi float64, logDensity func(float64) float64) float64 {
	level := logDensity(x) - r.ExpFloat64()
	left := x - width*r.Float64()
	right := left + width
	for left > lo && logDensity(left) > level {
		left -= width
	}
	for right < hi && logDensity(right) > level {
		right += width
	}
	left, right = max(left, lo), min(right, hi)
	// The interval closes on x long before this, unless the density is not a number.
	for range 100 {
		next := left + (right-left)*r.Float64()
		switch {
		case logDensity(next) > level:
			return next
		case next < x:
			left = next
		default:
			right = next
		}
	}
	return x
}
