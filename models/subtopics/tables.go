package subtopics

import (
	"math/rand/v2"
	"slices"
)

// divider divides a word's tables in a topic among the sub-topics. With the word's
// priors integrated out, sub-topic s has a negative binomial number h of them:
//
//	p(h) ∝ Γ(a+h)/h! · pʰ
//
// That is a Poisson number of groups, those of j tables at the rate a·pʲ/j. So given
// the sum n, the group of any one table is of size j and in s with a probability in
// proportion to a·pʲ·Z(n−j), where Z(n) is that of the sum n.
type divider struct {
	// tables and groups are the result.
	tables, groups []int32
	// odds is p, and is overwritten.
	odds, scratch, z []float64
}

func newDivider(subtopics int) *divider {
	return &divider{tables: make([]int32, subtopics), groups: make([]int32, subtopics), odds: make([]float64, subtopics), scratch: make([]float64, subtopics)}
}

func (d *divider) divide(r *rand.Rand, n int, shapes []float32) {
	most := slices.Max(d.odds)
	for s := range d.odds {
		d.odds[s], d.scratch[s], d.tables[s], d.groups[s] = d.odds[s]/most, 0, 0, 0
	}
	d.z = append(d.z[:0], 1)
	for m := 1; m <= n; m++ {
		sum := 0.0
		for s, p := range d.odds {
			d.scratch[s] = p * (d.z[m-1] + d.scratch[s]) // Σ pʲ·Z(m−j)
			sum += float64(shapes[s]) * d.scratch[s]
		}
		d.z = append(d.z, sum/float64(m))
	}
	for n > 0 {
		s, size := d.group(r, n, shapes)
		d.tables[s] += int32(size)
		d.groups[s]++
		n -= size
	}
}

// group draws the sub-topic and the size of one group among n tables.
func (d *divider) group(r *rand.Rand, n int, shapes []float32) (s, size int) {
	left := r.Float64() * float64(n) * d.z[n]
	for s, a := range shapes {
		d.scratch[s] = float64(a)
	}
	for size = 1; size <= n; size++ {
		for s, p := range d.odds {
			d.scratch[s] *= p
			if left -= d.scratch[s] * d.z[n-size]; left < 0 {
				return s, size
			}
		}
	}
	return slices.Index(d.odds, 1), n // by rounding alone
}
