package wasserstein

import (
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
)

// Barycentres on a line. A row's quantile function steps from bin j to bin j+1 at
// the level of its j-th running sum. At each level the best bin for a centre is
// the median of its rows' bins (power 1), or the one nearest to their mean
// position (power 2). One sweep up the levels of all rows finds either.

// steps lists the levels below 1 of all rows, in ascending order. Each is three
// words: the level's bits, the row and the bin.
type steps []uint32

const stepWords = 3

// sortSteps is a radix sort. A level below 1 has 30 bits, which are ordered as it is.
func sortSteps(rows *data.Dense) (steps, error) {
	const digit, passes = 10, 3
	var starts [passes][1<<digit + 1]int
	total := 0
	for _, level := range rows.Values {
		if bits := math.Float32bits(level); level < 1 {
			for pass := range starts {
				starts[pass][bits>>(pass*digit)%(1<<digit)+1] += stepWords
			}
			total += stepWords
		}
	}
	for pass := range starts {
		for i := range 1 << digit {
			starts[pass][i+1] += starts[pass][i]
		}
	}
	sorted, err := memory.Bulk[uint32](int64(total))
	if err != nil {
		return nil, err
	}
	spare, err := memory.Bulk[uint32](int64(total))
	if err != nil {
		memory.Release(sorted)
		return nil, err
	}
	defer memory.Release(spare)
	place := func(dst []uint32, pass int, bits, row, bin uint32) {
		at := &starts[pass][bits>>(pass*digit)%(1<<digit)]
		*(*[stepWords]uint32)(dst[*at:]) = [stepWords]uint32{bits, row, bin}
		*at += stepWords
	}
	for r := range rows.Rows {
		for bin, level := range rows.Row(r) {
			if level < 1 {
				place(sorted, 0, math.Float32bits(level), uint32(r), uint32(bin))
			}
		}
	}
	for pass, from, to := 1, sorted, spare; pass < passes; pass, from, to = pass+1, to, from {
		for i := 0; i < total; i += stepWords {
			place(to, pass, from[i], from[i+1], from[i+2])
		}
	}
	return sorted, nil
}

// barycentres returns running sums for bins at the positions x, which start at 0.
// shares holds each row's part of its cluster. A cluster with no rows has all its mass in the last bin.
func (s steps) barycentres(x []float64, power, clusters int, labels []int32, shares []float64) *data.Dense {
	centres := data.NewDense(clusters, len(x))
	for i := range centres.Values {
		centres.Values[i] = 1
	}
	if power == 1 {
		s.medians(centres, labels, shares)
	} else if len(x) > 1 {
		s.means(centres, x, labels, shares)
	}
	return centres
}

func (s steps) medians(centres *data.Dense, labels []int32, shares []float64) {
	const half = 0.5 - 1e-12
	passed := make([]float64, len(centres.Values))
	for ; len(s) >= stepWords; s = s[stepWords:] {
		at := int(labels[s[1]])*centres.Cols + int(s[2])
		if passed[at] += shares[s[1]]; passed[at] >= half {
			centres.Values[at], passed[at] = math.Float32frombits(s[0]), math.Inf(-1)
		}
	}
	for k := range centres.Rows { // Rounding may have settled two ties differently.
		sums := centres.Row(k)
		for bin := 1; bin < len(sums); bin++ {
			sums[bin] = max(sums[bin], sums[bin-1])
		}
	}
}

func (s steps) means(centres *data.Dense, x []float64, labels []int32, shares []float64) {
	gaps, middles := make([]float64, len(x)), make([]float64, len(x))
	for bin := range len(x) - 1 {
		gaps[bin], middles[bin] = x[bin+1]-x[bin], (x[bin]+x[bin+1])/2
	}
	middles[len(x)-1] = math.Inf(1)
	means, bins := make([]float64, centres.Rows), make([]int, centres.Rows)
	for ; len(s) >= stepWords; s = s[stepWords:] {
		k := labels[s[1]]
		for means[k] += shares[s[1]] * gaps[s[2]]; means[k] > middles[bins[k]]; bins[k]++ {
			centres.Row(int(k))[bins[k]] = math.Float32frombits(s[0])
		}
	}
}
