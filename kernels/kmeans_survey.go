package kernels

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// Survey is what every backend needs to know of the points of a k-means run.
type Survey struct {
	// Scales are powers of two, one for each column and a last for the weights.
	// A cluster's fixed-point sums are a row of that many int64s. A row x of
	// weight w adds w·x[j]·Scales[j] to entry j and w·Scales[columns] to the
	// last, each cut to an integer. The scales are the largest at which no sum
	// can overflow, so the cut is under 2⁻⁶¹ of the column's Σ|w·x|.
	Scales []float64

	// Nearly all dense rows lie within Radius of Origin. Both come from a
	// sample, so they may guide a backend's speed but not its results.
	Origin []float32
	Radius float64

	threads int
	units   []float64 // 1/Scales
	sums    ClusterSums
}

// Survey checks the points and measures them, in one pass on the given threads.
func (p Points) Survey(threads int) (*Survey, error) {
	if err := p.ValidateShape(); err != nil {
		return nil, err
	}
	const maxParts, minRows = 32, 1 << 14
	size := max((p.Rows()+maxParts-1)/maxParts, minRows)
	parts, faults := make([][]float64, maxParts), make([]error, maxParts)
	parallel.Ranges(threads, p.Rows(), size, func(_, lo, hi int) {
		parts[lo/size], faults[lo/size] = p.magnitudes(lo, hi)
	})
	if err := cmp.Or(faults...); err != nil {
		return nil, err
	}
	s := &Survey{Scales: make([]float64, p.Cols()+1), units: make([]float64, p.Cols()+1), threads: threads}
	for _, part := range parts {
		for j, total := range part {
			s.Scales[j] += total
		}
	}
	for j, total := range s.Scales {
		_, exponent := math.Frexp(total)
		s.Scales[j], s.units[j] = math.Ldexp(1, 62-exponent), math.Ldexp(1, exponent-62)
	}
	if p.Dense != nil {
		s.Locate(p)
	}
	return s, nil
}

// magnitudes returns each column's Σ|w·x| over rows [lo, hi), and then Σw.
func (p Points) magnitudes(lo, hi int) ([]float64, error) {
	totals, weight := make([]float64, p.Cols()+1), 0.0
	for r := lo; r < hi; r++ {
		w := p.Weight(r)
		weight += w
		if p.Dense != nil {
			row := p.Dense.Row(r)
			totals := totals[:len(row)]
			for j, v := range row {
				if !withinRange(v) {
					return nil, outOfRange(r, j, v)
				}
				totals[j] += w * math.Abs(float64(v))
			}
			continue
		}
		index, values := p.Sparse.Row(r)
		for i, v := range values {
			if !withinRange(v) {
				return nil, outOfRange(r, int(index[i]), v)
			}
			totals[index[i]] += w * math.Abs(float64(v))
		}
	}
	totals[p.Cols()] = weight
	return totals, nil
}

// Locate sets Origin and Radius for dense points, by medians and quantiles, which outliers do not move.
func (s *Survey) Locate(p Points) {
	const medianOf, quantileOf, least = 31, 1024, 1e-12
	key := random.New(0, "survey")
	sample := func(i, of int) []float32 { // one row from each of so many equal runs
		lo, hi := i*p.Rows()/of, (i+1)*p.Rows()/of
		memory.Touch(memory.Scattered)
		return p.Dense.Row(lo + key.At(int64(i)).Below(hi-lo))
	}
	rows, column := make([][]float32, medianOf), make([]float32, medianOf)
	for i := range rows {
		rows[i] = sample(i, medianOf)
	}
	s.Origin = make([]float32, p.Cols())
	for j := range s.Origin {
		for i, row := range rows {
			column[i] = row[j]
		}
		slices.Sort(column)
		s.Origin[j] = column[medianOf/2]
	}
	squares := make([]float64, min(quantileOf, p.Rows()))
	for i := range squares {
		squares[i] = SquaredDistance(sample(i, len(squares)), s.Origin)
	}
	slices.Sort(squares)
	farthest, usual := math.Sqrt(squares[len(squares)-1]), math.Sqrt(squares[len(squares)*99/100])
	s.Radius = max(min(1.25*farthest, 4*cmp.Or(usual, farthest)), least)
}

// Decode converts fixed-point sums. The result is valid until the next call.
func (s *Survey) Decode(fixed []int64) *ClusterSums {
	cols := len(s.Scales) - 1
	clusters := len(fixed) / (cols + 1)
	s.sums.Weights = num.Resize(s.sums.Weights, clusters)
	s.sums.Sums = num.Resize(s.sums.Sums, clusters*cols)
	EachCentre(s.threads, clusters, cols, func(k int) {
		from, to, units := fixed[k*(cols+1):][:cols+1], s.sums.Sums[k*cols:][:cols], s.units[:cols+1]
		for j := range to {
			to[j] = float64(from[j]) * units[j]
		}
		s.sums.Weights[k] = float64(from[cols]) * units[cols]
	})
	return &s.sums
}

// EachCentre calls do for each of some centres of cols columns, on several
// threads where they hold enough values to repay that.
func EachCentre(threads, clusters, cols int, do func(k int)) {
	const jobValues = 1 << 15
	parallel.Ranges(threads, clusters, max(jobValues/cols, 1), func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			do(k)
		}
	})
}

// SquaredDistance returns Σ(a−b)² in float64.
func SquaredDistance(a, b []float32) float64 {
	total := 0.0
	for j, v := range a {
		d := float64(v) - float64(b[j])
		total += d * d
	}
	return total
}

// SquaredNorm returns Σa² in float64.
func SquaredNorm(a []float32) float64 {
	var even, odd float64 // two chains of additions overlap
	for ; len(a) >= 4; a = a[4:] {
		v0, v1, v2, v3 := float64(a[0]), float64(a[1]), float64(a[2]), float64(a[3])
		even, odd = even+(v0*v0+v2*v2), odd+(v1*v1+v3*v3)
	}
	for _, v := range a {
		even += float64(v) * float64(v)
	}
	return even + odd
}
