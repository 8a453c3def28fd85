package metalda

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/models"
)

// A comparison averages over at most maxContexts settings of the other
// covariates, and over fewer where that would make more than maxCases with its own.
const (
	maxContexts = 512
	minContexts = 32
	maxCases    = 4096
)

// comparison is one covariate's effects.
type comparison struct {
	// cases are the reference, and then the value of each effect.
	cases   []value
	effects []models.Effect
	// contexts are the other covariates' values.
	contexts []pattern
}

// compare lists the effects of variable i, without their numbers.
func (d design) compare(i int, rows [][]value) comparison {
	var c comparison
	v, reference := &d[i], d[i].Reference
	if v.Numeric {
		if v.Compared[0] == v.Compared[1] {
			return c
		}
		for _, x := range v.Compared {
			c.cases = append(c.cases, value{v.slope(), float32(v.standardise(x))})
		}
		reference = v.spell(v.Compared[0])
		c.effects = []models.Effect{{Covariate: v.Name, Value: v.spell(v.Compared[1]), Reference: reference, Rows: v.Rows[len(v.Levels)]}}
	} else {
		c.cases = []value{{int32(v.first + max(slices.Index(v.Levels, reference), 0)), 1}}
	}
	for at, level := range v.Levels {
		if this := (value{int32(v.first + at), 1}); this != c.cases[0] {
			c.cases = append(c.cases, this)
			c.effects = append(c.effects, models.Effect{Covariate: v.Name, Value: cmp.Or(level, missingName), Reference: reference, Rows: v.Rows[at]})
		}
	}
	others := make([][]value, len(rows))
	for r, row := range rows {
		others[r] = slices.Concat(row[:i], row[i+1:])
	}
	c.contexts, _ = groupRows(others)
	c.contexts = thin(c.contexts, len(rows), min(max(maxCases/len(c.cases), minContexts), maxContexts))
	return c
}

// spell writes a number, or the day that it stands for.
func (v *variable) spell(x float64) string {
	if v.Dates {
		return data.DateOf(float32(x))
	}
	return strconv.FormatFloat(x, 'f', -1, 32)
}

// thin takes up to limit evenly spaced documents from sorted patterns.
func thin(patterns []pattern, docs, limit int) (kept []pattern) {
	if len(patterns) <= limit {
		return patterns
	}
	seen, taken := 0, 0
	for _, p := range patterns {
		seen += p.docs
		if due := (seen*limit + docs/2) / docs; due > taken {
			kept, taken = append(kept, pattern{p.values, due - taken}), due
		}
	}
	return kept
}

// multipliers returns exp of the sum of the values' terms, up to a common factor.
func multipliers(coefficients *data.Dense, values ...value) []float64 {
	out := make([]float64, coefficients.Cols)
	for _, v := range values {
		for k, b := range coefficients.Row(int(v.term)) {
			out[k] += float64(v.x) * float64(b)
		}
	}
	top := floats.Max(out)
	for k, log := range out {
		out[k] = math.Exp(max(log-top, -300))
	}
	return out
}

// shares returns each case's expected share of each topic, α/Σα, averaged over the contexts.
func (c *comparison) shares(coefficients *data.Dense) [][]float64 {
	const intercept = 0
	contexts, shares := make([][]float64, len(c.contexts)), make([][]float64, len(c.cases))
	parallel.Ranges(0, len(contexts), 64, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			contexts[i] = multipliers(coefficients, append([]value{{intercept, 1}}, c.contexts[i].values...)...)
		}
	})
	parallel.For(0, len(shares), func(_, i int) {
		own, sum := multipliers(coefficients, c.cases[i]), make([]float64, coefficients.Cols)
		for at, context := range contexts {
			floats.AddScaled(sum, float64(c.contexts[at].docs)/floats.Dot(context, own), context)
		}
		floats.Mul(sum, own)
		floats.Scale(1/floats.Sum(sum), sum)
		shares[i] = sum
	})
	return shares
}

// The sums that are kept of the draws of one effect on one topic.
const (
	sumBase = iota
	sumBaseSquares
	sumChange
	sumSquares
	sumCubes
	sumSteps // of the squared differences between successive draws
	lastChange
	sumsKept
)

// effects gathers the draws of every comparison.
type effects struct {
	comparisons []comparison
	draws       int
	// sums is effects × topics × sumsKept.
	sums []float64
}

func newEffects(d design, rows [][]value, topics int) *effects {
	e, count := &effects{}, 0
	for i := range d {
		if c := d.compare(i, rows); c.effects != nil {
			e.comparisons, count = append(e.comparisons, c), count+len(c.effects)
		}
	}
	e.sums = make([]float64, count*topics*sumsKept)
	return e
}

func (e *effects) add(coefficients *data.Dense) {
	s := e.sums
	for _, c := range e.comparisons {
		shares := c.shares(coefficients)
		for _, own := range shares[1:] {
			for k, base := range shares[0] {
				change := own[k] - base
				if step := change - s[lastChange]; e.draws > 0 {
					s[sumSteps] += step * step
				}
				s[sumBase], s[sumChange], s[sumSquares] = s[sumBase]+base, s[sumChange]+change, s[sumSquares]+change*change
				s[sumBaseSquares], s[sumCubes] = s[sumBaseSquares]+base*base, s[sumCubes]+change*change*change
				s[lastChange], s = change, s[sumsKept:]
			}
		}
	}
	e.draws++
}

// interval bounds one effect, from the sums s of n draws. A large change in a
// small share is lopsided, so the interval leans with the draws' skewness, by the
// first Cornish-Fisher term, and no share loses more than it can have had.
func interval(s []float64, n float64, widths []float64) (low, high float64) {
	base, mean := s[sumBase]/n, s[sumChange]/n
	variance := s[sumSquares]/n - mean*mean
	if !(variance > 1e-20) {
		return mean, mean
	}
	deviation, lag := math.Sqrt(variance), min(max(1-s[sumSteps]/(n-1)/variance/2, 0), 1)
	size := max(n*(1-lag)/(1+lag), 3)
	skew := (s[sumCubes]/n - 3*mean*variance - mean*mean*mean) / (variance * deviation)
	const z, doubt = 1.96, 10 // few draws say little of the skewness
	lean, width := min(max(skew, -2), 2)*(z*z-1)/6*size/(size+doubt), widths[int(size)]
	mostBase := base + width*math.Sqrt(max(s[sumBaseSquares]/n-base*base, 0))
	return max(mean+deviation*(lean-width), -mostBase, -1), min(mean+deviation*(lean+width), 1)
}

func (e *effects) summarise(topics int) (all []models.Effect) {
	s, n := e.sums, float64(e.draws)
	widths := make([]float64, e.draws+1) // in standard deviations, by the effective number of draws
	for size := 3; size < len(widths); size++ {
		m := float64(size)
		widths[size] = distuv.StudentsT{Sigma: 1, Nu: m - 1}.Quantile((1+models.EffectCoverage)/2) * math.Sqrt((m+1)/(m-1))
	}
	for _, c := range e.comparisons {
		for _, effect := range c.effects {
			for range topics {
				low, high := interval(s, n, widths)
				effect.Base, effect.Change = append(effect.Base, float32(s[sumBase]/n)), append(effect.Change, float32(s[sumChange]/n))
				effect.Low, effect.High = append(effect.Low, float32(low)), append(effect.High, float32(high))
				s = s[sumsKept:]
			}
			all = append(all, effect)
		}
	}
	return all
}
