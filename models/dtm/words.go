package dtm

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// layout gives (group, word) pairs their rows in the kernel's table. The groups
// are the periods and then the undated. The words that a group does not list
// share its last row, so a fit's cost follows the pairs that occur.
type layout struct {
	words int
	// groups bounds each group's rows.
	groups []int
	// rows is words × groups, and -1 for a pair that is not listed.
	rows []int32
}

// checkRoom refuses the table of every pair, which the fitted model needs.
func checkRoom(periods, words, topics int) error {
	pairs := int64(periods+1) * (int64(words) + 1)
	what := fmt.Sprintf("%d periods × %d words × %d topics", periods, words, topics)
	// A pair has its priors, their copy in a backend, and its places in both.
	err := memory.Check(what, pairs*(8*int64(topics)+32))
	if err == nil && pairs > math.MaxInt32 {
		err = errors.New(what + " is too large a table")
	}
	if err != nil {
		return fmt.Errorf("%w; choose a longer --period, fewer topics, or fewer words with --max-vocab", err)
	}
	return nil
}

// newLayout lists the pairs for which listed, which is groups × words, is set.
func newLayout(words int, listed []bool) *layout {
	groups := len(listed) / words
	l, next := &layout{words: words, groups: []int{0}, rows: slices.Repeat([]int32{-1}, len(listed))}, 0
	for g := range groups {
		for w, has := range listed[g*words:][:words] {
			if has {
				l.rows[w*groups+g] = int32(next)
				next++
			}
		}
		next++
		l.groups = append(l.groups, next)
	}
	return l
}

// layoutOf lists the pairs that occur in documents of the given groups.
func layoutOf(corpus *data.Corpus, groupOf []int32, groups int) *layout {
	listed := make([]bool, groups*corpus.Vocabulary)
	for d, g := range groupOf {
		for _, w := range corpus.Doc(d) {
			listed[int(g)*corpus.Vocabulary+int(w)] = true
		}
	}
	return newLayout(corpus.Vocabulary, listed)
}

func (l *layout) size() int { return l.groups[len(l.groups)-1] }

// of returns a word's row in each group.
func (l *layout) of(word int) []int32 {
	groups := len(l.groups) - 1
	return l.rows[word*groups:][:groups]
}

// translate returns the corpus with rows for words. Its Words are to be released.
func (l *layout) translate(corpus *data.Corpus, groupOf []int32) (*data.Corpus, error) {
	rows, err := memory.Bulk[uint32](int64(len(corpus.Words)))
	if err != nil {
		return nil, err
	}
	out := &data.Corpus{Vocabulary: l.size(), Offsets: corpus.Offsets, Words: rows}
	parallel.Ranges(0, len(groupOf), jobRows, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			doc := out.Doc(d)
			for i, w := range corpus.Doc(d) {
				doc[i] = uint32(l.of(int(w))[groupOf[d]])
			}
		}
	})
	return out, nil
}

// histories sorts by topic the mean of counts that are summed over so many sweeps.
func (l *layout) histories(counts *kernels.TopicCounts, samples int) []history {
	sizes := make([]int, counts.Topics)
	for _, k := range counts.Topic {
		sizes[k]++
	}
	histories := make([]history, counts.Topics)
	for k := range histories {
		histories[k] = newHistory(l.words, len(l.groups)-1)
		histories[k].entries = make([]entry, 0, sizes[k])
	}
	for w := range l.words {
		l.eachCount(counts, w, func(g int, k uint16, n int64) { histories[k].add(w, g, float64(n)/float64(samples)) })
	}
	return histories
}

func (l *layout) eachCount(counts *kernels.TopicCounts, word int, visit func(group int, topic uint16, n int64)) {
	for g, row := range l.of(word) {
		if row >= 0 {
			topics, ns := counts.Row(int(row))
			for i, k := range topics {
				visit(g, k, ns[i])
			}
		}
	}
}

// pool sums each word's counts over the groups.
func (l *layout) pool(counts *kernels.TopicCounts) *kernels.TopicCounts {
	out, sums := &kernels.TopicCounts{Topics: counts.Topics, Offsets: []int64{0}}, make([]int64, counts.Topics)
	for w := range l.words {
		l.eachCount(counts, w, func(_ int, k uint16, n int64) { sums[k] += n })
		for k, n := range sums {
			if n > 0 {
				out.Topic, out.Count, sums[k] = append(out.Topic, uint16(k)), append(out.Count, n), 0
			}
		}
		out.Offsets = append(out.Offsets, int64(len(out.Topic)))
	}
	return out
}

// complete returns the layout of every pair, and the counts in it.
func (l *layout) complete(counts *kernels.TopicCounts) (*layout, *kernels.TopicCounts) {
	full := newLayout(l.words, slices.Repeat([]bool{true}, len(l.rows)))
	out := *counts
	out.Offsets = make([]int64, full.size()+1)
	for i, row := range l.rows {
		if row >= 0 {
			out.Offsets[full.rows[i]+1] = counts.Offsets[row+1]
		}
	}
	for row := range full.size() {
		out.Offsets[row+1] = max(out.Offsets[row+1], out.Offsets[row])
	}
	return full, &out
}

// shape fills cells, which is rows × topics, with each period's prior given the
// others. That of the undated is beta plus the counts of every period.
func (l *layout) shape(d drift, beta float64, histories []history, cells *data.Dense) *kernels.WordShape {
	topics, undated := len(histories), len(l.groups)-2
	filters, masses := make([]filter, topics), make([][]float64, topics)
	for k := range filters {
		filters[k] = d.over(&histories[k])
		masses[k] = append(slices.Clone(filters[k].mass), beta*float64(l.words))
		for _, n := range histories[k].totals[:undated] {
			masses[k][undated] += n
		}
	}
	floors := append(slices.Repeat([]float64{d.Floor}, undated), beta)
	cell := func(k, g int, prior float64) float32 {
		if mass := masses[k][g]; mass > kernels.MaxPrior {
			prior *= kernels.MaxPrior / mass
		}
		return float32(min(max(prior, 2*kernels.MinCellPrior), kernels.MaxPrior))
	}
	parallel.For(0, len(floors), func(_, g int) {
		first := cells.Row(l.groups[g])
		for k := range first {
			first[k] = cell(k, g, floors[g])
		}
		for row := l.groups[g] + 1; row < l.groups[g+1]; row++ {
			copy(cells.Row(row), first)
		}
	})
	const line = 8 // topics to a job, so that few cache lines are shared
	parallel.Ranges(0, topics, line, func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			unlisted := slices.Clone(masses[k])
			for g, floor := range floors {
				unlisted[g] -= floor * float64(l.groups[g+1]-l.groups[g]-1)
			}
			filters[k].each(func(entries []entry, counts, priors []float64) {
				pooled := beta - counts[undated]
				for _, e := range entries {
					pooled += float64(e.count)
				}
				for g, row := range l.of(int(entries[0].item)) {
					if row < 0 {
						continue
					}
					prior := pooled
					if g < undated {
						prior = priors[g]
					}
					cells.Values[int(row)*topics+k] = cell(k, g, prior)
					unlisted[g] -= prior - floors[g]
				}
			})
			for g, prior := range unlisted {
				cells.Row(l.groups[g+1] - 1)[k] = cell(k, g, prior)
			}
		}
	})
	return &kernels.WordShape{Groups: l.groups, Cells: cells}
}

// learnEntries is about how many counts the words' drift is learned from.
const learnEntries = 50_000

// sample returns evenly spaced histories with about learnEntries, and at least four.
func sample(histories []history, offset int) (some []history) {
	entries := 0
	for _, h := range histories {
		entries += len(h.entries)
	}
	stride := max(min(entries/learnEntries, len(histories)/4), 1)
	for k := offset % stride; k < len(histories); k += stride {
		some = append(some, histories[k])
	}
	return some
}
