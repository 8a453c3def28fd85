// Package num has the small operations on numbers, and on slices of them, that
// neither the standard library nor gonum has in the form that is needed.
package num

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
)

// Float is either width of floating-point number.
type Float interface{ float32 | float64 }

// UpTo returns 0, 1, ..., n−1.
func UpTo[T int | raw.Number](n int) []T {
	out := make([]T, n)
	for i := range out {
		out[i] = T(i)
	}
	return out
}

// Descending returns the places of the values, the largest first and equal ones in order.
func Descending[T cmp.Ordered](values []T) []int {
	order := UpTo[int](len(values))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order
}

// Convert returns a copy of values in another width.
func Convert[To, From Float](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

// Fill sets every one of the values to v.
func Fill[T any](values []T, v T) {
	for i := range values {
		values[i] = v
	}
}

// Resize returns n values, in the memory of s where they fit. The caller overwrites them.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Diagonal returns the square matrix that has the values on its diagonal, row by row.
func Diagonal[T Float](values []T) []T {
	m := make([]T, len(values)*len(values))
	for k, v := range values {
		m[k*len(values)+k] = v
	}
	return m
}

// Lgamma returns log |Γ(x)|.
func Lgamma(x float64) float64 {
	v, _ := math.Lgamma(x)
	return v
}

// CheckCount refuses a number of things, such as "topics", that is not from least to most.
func CheckCount[T int | int64](things string, n, least, most T) error {
	if n < least || n > most {
		return fmt.Errorf("the number of %s must be from %d to %d, not %d", things, least, most, n)
	}
	return nil
}
