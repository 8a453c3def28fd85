package models

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
)

const (
	typicalRows = 10  // kept for each component
	maxLabels   = 200 // the most frequent are kept
	maxPeriods  = 100 // days become months, and months years, above this
)

// Summarizer builds a Summary from each row's parts in the components.
type Summarizer struct {
	set           *data.Set
	amounts       []float64
	typical       [][]ranked
	labels, times grouping
}

type ranked struct {
	row          int
	weight, rank float32
}

// NewSummarizer starts a summary of set under a model of the given size.
func NewSummarizer(set *data.Set, components int) *Summarizer {
	return &Summarizer{
		set: set, amounts: make([]float64, components), typical: make([][]ranked, components),
		labels: newGrouping(set.Labels, maxLabels, components),
		times:  newGrouping(periods(set.Times), len(set.Times), components),
	}
}

// SetPeriods groups the rows by these periods, one for each, and not by their
// dates. It comes before any Add.
func (s *Summarizer) SetPeriods(names []string) {
	s.times = newGrouping(names, len(names), len(s.amounts))
}

// Part is one row's part in one component.
type Part struct {
	Row, Component int
	// Amount is what the row adds to the component's share: tokens, or weight.
	Amount float64
	// Weight is shown beside the row. The rows of highest Rank are the typical ones.
	Weight, Rank float32
}

// Add records a part. Among parts of equal rank the first added wins.
func (s *Summarizer) Add(p Part) {
	s.amounts[p.Component] += p.Amount
	s.labels.add(p)
	s.times.add(p)
	best := s.typical[p.Component]
	at := len(best)
	for at > 0 && best[at-1].rank < p.Rank {
		at--
	}
	if at < typicalRows {
		best = slices.Insert(best, at, ranked{p.Row, p.Weight, p.Rank})
		s.typical[p.Component] = best[:min(len(best), typicalRows)]
	}
}

// Summary returns the rows, shares, typical rows and groups. The caller fills
// in the rest.
func (s *Summarizer) Summary() Summary {
	out := Summary{
		Rows: s.set.Rows(), Shares: normalize[float64](s.amounts), Typical: make([][]Example, len(s.typical)),
		ByLabel: s.labels.groups(), ByTime: s.times.groups(),
	}
	for k, best := range s.typical {
		out.Typical[k] = make([]Example, len(best))
		for i, r := range best {
			out.Typical[k][i] = Example{Row: r.row, ID: s.set.ID(r.row), Weight: r.weight}
		}
	}
	return out
}

// grouping sums the components' amounts within named groups of rows.
type grouping struct {
	names   []string // sorted
	rows    []int    // in each group
	group   []int32  // of each row, or -1
	amounts [][]float64
}

// newGrouping groups rows by name, keeping the limit most frequent names.
func newGrouping(rowNames []string, limit, components int) grouping {
	if len(rowNames) == 0 {
		return grouping{}
	}
	var seen data.Names
	g, counts := grouping{group: make([]int32, len(rowNames))}, []int{}
	for r, name := range rowNames {
		number := int(seen.Place(name))
		if number == len(counts) {
			counts = append(counts, 0)
		}
		g.group[r] = int32(number)
		counts[number]++
	}
	byName := func(a, b int) int { return cmp.Compare(seen.List[a], seen.List[b]) }
	kept := slices.DeleteFunc(num.UpTo[int](len(counts)), func(number int) bool { return seen.List[number] == "" })
	slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), byName(a, b)) })
	kept = kept[:min(len(kept), limit)]
	slices.SortFunc(kept, byName)
	places := slices.Repeat([]int32{-1}, len(counts))
	for i, number := range kept {
		places[number] = int32(i)
		g.names, g.rows = append(g.names, seen.List[number]), append(g.rows, counts[number])
		g.amounts = append(g.amounts, make([]float64, components))
	}
	for r, number := range g.group {
		g.group[r] = places[number]
	}
	return g
}

// of returns the amounts of a row's group, or nil where it has none.
func (g *grouping) of(row int) []float64 {
	if len(g.group) == 0 || g.group[row] < 0 {
		return nil
	}
	return g.amounts[g.group[row]]
}

func (g *grouping) add(p Part) {
	if amounts := g.of(p.Row); amounts != nil {
		amounts[p.Component] += p.Amount
	}
}

func (g *grouping) groups() []Group {
	var out []Group
	for i, name := range g.names {
		out = append(out, Group{Name: name, Rows: g.rows[i], Shares: normalize[float32](g.amounts[i])})
	}
	return out
}

// periods cuts ISO dates to days, months or years: the finest that every date
// has and that gives few enough periods.
func periods(times []string) []string {
	const day, month, year = len("2006-01-02"), len("2006-01"), len("2006")
	out := make([]string, len(times))
	for _, length := range []int{day, month, year} {
		distinct, even := map[string]bool{}, true
		for r, t := range times {
			out[r] = t[:min(len(t), length)]
			distinct[out[r]] = true
			even = even && (t == "" || len(t) >= length)
		}
		if even && len(distinct) <= maxPeriods {
			break
		}
	}
	return out
}

// normalize scales amounts to sum to 1, or leaves zeros where they sum to 0.
func normalize[T float32 | float64](amounts []float64) []T {
	total := 0.0
	for _, a := range amounts {
		total += a
	}
	out := make([]T, len(amounts))
	for k, a := range amounts {
		if total > 0 {
			out[k] = T(a / total)
		}
	}
	return out
}
