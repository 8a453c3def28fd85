package models

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/eval"
)

// Factors is the part of a Summary that a factorisation adds.
type Factors struct {
	// Signed says that loadings and rows' scores may be negative.
	Signed bool `json:"signed"`
	// Measure names what the components share out, such as "variance" or "counts".
	Measure string `json:"measure"`
	// Explained is each component's fraction of the input's Measure. Where it is
	// nil, the components divide up only what the model fits, as Shares says.
	Explained []float64 `json:"explained,omitempty"`
}

// Scree returns each component's Explained or, failing that, its share.
func (s *Summary) Scree() []float64 {
	if s.Factors != nil && s.Factors.Explained != nil {
		return s.Factors.Explained
	}
	return s.Shares
}

// Signed reports whether the model is a factorisation with loadings of both signs.
func (s *Summary) Signed() bool { return s.Factors != nil && s.Factors.Signed }

// HasLoadings reports whether the components are best read as their largest
// loadings, and not as likely words or as centres.
func (s *Summary) HasLoadings() bool { return s.Signed() || s.Factors != nil && !s.Words }

// TopLoadings returns up to n columns of each component, the largest in size
// first, with their signs. Zeros are left out.
func (m *Fitted) TopLoadings(n int) [][]Word {
	top, sizes := make([][]Word, m.Size()), make([]float64, m.Components.Cols)
	for k := range top {
		loadings := m.Components.Row(k)
		for c, v := range loadings {
			sizes[c] = math.Abs(float64(v))
		}
		top[k] = []Word{}
		for _, c := range eval.Top(sizes, n) {
			if sizes[c] > 0 {
				top[k] = append(top[k], Word{c, m.Schema.Column(c), loadings[c]})
			}
		}
	}
	return top
}

// AddScores records a row's signed scores. Their squares are its parts, and the
// rows of highest score are the typical ones.
func (s *Summarizer) AddScores(row int, scores []float32) {
	total, amounts, label, time := 0.0, s.amounts[:len(scores)], s.labels.of(row), s.times.of(row)
	for k, v := range scores {
		square := float64(v) * float64(v)
		total += square
		amounts[k] += square
		if label != nil {
			label[k] += square
		}
		if time != nil {
			time[k] += square
		}
	}
	for k, v := range scores {
		if best := s.typical[k]; (len(best) < typicalRows || v > best[typicalRows-1].rank) && v != 0 {
			s.Add(Part{Row: row, Component: k, Weight: float32(float64(v) * float64(v) / total), Rank: v})
		}
	}
}

// AddScoreLines is AddScores for the rows from first on, given as components ×
// rows. Where rows have no labels or times it is several times as fast.
func (s *Summarizer) AddScoreLines(first int, lines *data.Dense) {
	wanted, scores := make([]bool, lines.Cols), make([]float32, lines.Rows)
	grouped := len(s.labels.names)+len(s.times.names) > 0
	for k, best := range s.typical {
		floor := float32(math.Inf(-1))
		if len(best) == typicalRows && !grouped {
			floor = best[typicalRows-1].rank
		}
		for i, v := range lines.Row(k) {
			if v > floor {
				wanted[i] = true
			}
		}
		s.amounts[k] += kernels.SquaredNorm(lines.Row(k))
	}
	amounts := slices.Clone(s.amounts) // which AddScores would add to again
	for i := range wanted {
		if wanted[i] {
			for k := range scores {
				scores[k] = lines.Values[k*lines.Cols+i]
			}
			s.AddScores(first+i, scores)
		}
	}
	s.amounts = amounts
}

// SummarizeScores summarises a signed factorisation from each row's scores.
// Where all are 0, the components get equal shares.
func SummarizeScores(set *data.Set, scores *data.Dense) Summary {
	s := NewSummarizer(set, scores.Cols)
	for r := range scores.Rows {
		s.AddScores(r, scores.Row(r))
	}
	return s.ScoresSummary()
}

// ScoresSummary is Summary after AddScores.
func (s *Summarizer) ScoresSummary() Summary {
	summary := s.Summary()
	if summary.Component = "component"; slices.Max(summary.Shares) == 0 {
		summary.Shares = slices.Repeat([]float64{1 / float64(len(s.amounts))}, len(s.amounts))
	}
	return summary
}

// LeadingScores returns the component on which each row is farthest above the
// usual score, or -1 for a row whose scores are all 0.
func LeadingScores(scores *data.Dense, usual []float32) []int32 {
	leading := make([]int32, scores.Rows)
	for r := range leading {
		row, best := scores.Row(r), 0
		for k, v := range row {
			if v-usual[k] > row[best]-usual[best] {
				best = k
			}
		}
		if leading[r] = int32(best); !slices.ContainsFunc(row, func(v float32) bool { return v != 0 }) {
			leading[r] = -1
		}
	}
	return leading
}
