package mallows

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// A ranking with item a at position j passes over the items that the centre puts
// before a and that it has not yet taken. That is a sum of features, in two ways:
//
//	early:  place(a) − Σ [b before a in the centre], over the items b that it has taken
//	late:   Σ [b before a in the centre], over the items b that it has not
//
// Each position uses the shorter sum, so t places of n items have at most
// min(t(t+1)/2, n²/4) features, however many items go unranked.

// feature says that item is at position, and that other was taken earlier (early
// positions) or was not (late ones). Where other is item, it stands for place(item).
type feature struct{ position, item, other int32 }

// layout numbers the features of some rankings.
type layout struct {
	// positions is the most that a ranking has, not counting the last of a full one, which is no choice.
	items, positions int
	// features ascend by position, item and other. With every set they are all that
	// there could be, and otherwise only those that occur.
	features []feature
	every    bool
	// The pairs are the distinct (item, other) and (other, item). Those of item a are
	// partners[starts[a]:starts[a+1]], and pairs gives each feature's two.
	starts   []int
	partners []int32
	pairs    [][2]int32
}

func (l *layout) late(j int) bool { return l.items-1-j <= j }

// width returns the number of features that a ranking has at position j.
func (l *layout) width(j int) int { return min(j+1, l.items-1-j) }

// newLayout sizes up the rankings, and refuses those that cannot fit. Unless the
// layout has every feature, it is complete only once all the rankings are encoded.
func newLayout(rankings *data.Corpus, clusters int) (*layout, error) {
	l := &layout{items: rankings.Vocabulary}
	for r := range rankings.Docs() {
		l.positions = max(l.positions, min(len(rankings.Doc(r)), l.items-1))
	}
	entries := l.offsets(rankings)[rankings.Docs()]
	possible := float64(l.positions) * float64(l.items) * float64(l.items)
	l.every = possible <= float64(min(max(entries/8, 1<<10), 1<<22))
	if l.every && clusters == 1 { // The rankings are then counted a few at a time.
		entries = 0
	}
	// One ranking's features all differ, which bounds their number from below.
	least := int64(0)
	for j := range l.positions {
		least += int64(l.width(j))
	}
	if err := l.checkRoom(rankings.Docs(), clusters, entries, least); err != nil || !l.every {
		return l, err
	}
	for key := range int(possible) {
		l.features = append(l.features, feature{int32(key / l.items / l.items), int32(key / l.items % l.items), int32(key % l.items)})
	}
	l.pairUp()
	return l, l.checkRoom(rankings.Docs(), clusters, entries, int64(len(l.features)))
}

// checkRoom refuses a fit whose rankings have so many entries, of so many distinct features.
func (l *layout) checkRoom(rows, clusters int, entries, features int64) error {
	const advice = "keep fewer places with --places, fewer items with --max-items, or fewer rows or clusters"
	what := fmt.Sprintf("the pairs of items in %d rankings of up to %d places", rows, l.positions)
	// A feature has its description and pairs, a row of the kernel's table, and some counts for each cluster.
	bytes := 8*entries + features*(128+40*int64(clusters))
	if err := memory.Check(what, bytes); err != nil {
		return fmt.Errorf("%w; %s", err, advice)
	}
	if features*int64(clusters) > kernels.MaxMixtureParameters {
		return fmt.Errorf("%s need %d counts, and the limit is %d; %s", what, features*int64(clusters), kernels.MaxMixtureParameters, advice)
	}
	return nil
}

// offsets returns where each ranking's features start, and their total.
func (l *layout) offsets(rankings *data.Corpus) []int64 {
	within, offsets := make([]int64, l.positions+1), make([]int64, rankings.Docs()+1)
	for j := range l.positions {
		within[j+1] = within[j] + int64(l.width(j))
	}
	for r := range rankings.Docs() {
		offsets[r+1] = offsets[r] + within[min(len(rankings.Doc(r)), l.positions)]
	}
	return offsets
}

// encode returns the rankings' features as a matrix without values, in room if that is enough.
func (l *layout) encode(rankings *data.Corpus, clusters, threads int, room []uint32) (*data.Sparse, error) {
	m := &data.Sparse{Offsets: l.offsets(rankings)}
	if entries := int(m.Offsets[m.Rows()]); entries <= cap(room) {
		m.Index = room[:entries]
	} else {
		m.Index = make([]uint32, entries)
	}
	parallel.Ranges(threads, m.Rows(), 256, func(_, lo, hi int) {
		var taken, left []uint32
		for r := lo; r < hi; r++ {
			taken, left = l.encodeRow(m.Index[m.Offsets[r]:m.Offsets[r+1]], rankings.Doc(r), taken[:0], left[:0])
		}
	})
	if !l.every {
		if err := l.number(rankings, m, clusters); err != nil {
			return nil, err
		}
		l.pairUp()
	}
	m.Cols = len(l.features)
	return m, nil
}

// encodeRow writes a ranking's features: their numbers where the layout has every
// one, and otherwise their others. taken and left are scratch space, and come back.
func (l *layout) encodeRow(out, ranking, taken, left []uint32) (_, _ []uint32) {
	for j, item := range ranking[:min(len(ranking), l.positions)] {
		var others []uint32
		if l.late(j) {
			if len(left) == 0 {
				left = appendMissing(left, taken, l.items)
			}
			at := slices.Index(left, item)
			left = append(left[:at], left[at+1:]...)
			others = left
		} else {
			at := len(taken)
			for taken = append(taken, item); at > 0 && taken[at-1] > item; at-- {
				taken[at] = taken[at-1]
			}
			taken[at], others = item, taken
		}
		base := uint32(0)
		if l.every {
			base = uint32((j*l.items + int(item)) * l.items)
		}
		for i, other := range others {
			out[i] = base + other
		}
		out = out[len(others):]
	}
	return taken, left
}

// appendMissing appends the items that a sorted list lacks.
func appendMissing(out, sorted []uint32, items int) []uint32 {
	for item := range uint32(items) {
		if len(sorted) > 0 && sorted[0] == item {
			sorted = sorted[1:]
		} else {
			out = append(out, item)
		}
	}
	return out
}

// number lists the features that occur, and puts their numbers in place of the others in m.
func (l *layout) number(rankings *data.Corpus, m *data.Sparse, clusters int) error {
	const unseen = math.MaxUint32
	numbers, rowsWith := slices.Repeat([]uint32{unseen}, l.items), make([][]int32, l.items)
	var seen []uint32
	skip, checked := int64(0), 0
	for j := range l.positions {
		for r := range rankings.Docs() {
			if ranking := rankings.Doc(r); j < len(ranking) {
				rowsWith[ranking[j]] = append(rowsWith[ranking[j]], int32(r))
			}
		}
		others := func(r int32) []uint32 { return m.Index[m.Offsets[r]+skip:][:l.width(j)] }
		for item, rows := range rowsWith {
			for _, r := range rows {
				for _, other := range others(r) {
					if numbers[other] == unseen {
						numbers[other], seen = 0, append(seen, other)
					}
				}
			}
			slices.Sort(seen)
			for _, other := range seen {
				numbers[other], l.features = uint32(len(l.features)), append(l.features, feature{int32(j), int32(item), int32(other)})
			}
			for _, r := range rows {
				for i, other := range others(r) {
					m.Index[m.Offsets[r]+skip+int64(i)] = numbers[other]
				}
			}
			for _, other := range seen {
				numbers[other] = unseen
			}
			seen, rowsWith[item] = seen[:0], rows[:0]
		}
		if skip += int64(l.width(j)); len(l.features) > checked+1<<20 || j == l.positions-1 {
			checked = len(l.features)
			if err := l.checkRoom(rankings.Docs(), clusters, int64(len(m.Index))/2, int64(checked)); err != nil {
				return err
			}
		}
	}
	return nil
}

// pairUp finds the distinct pairs of items among the features.
func (l *layout) pairUp() {
	// Each feature is listed under its item, as 2f, and under its other, as 2f + 1.
	ends := make([]int, l.items+1)
	for _, f := range l.features {
		ends[f.item+1]++
		ends[f.other+1]++
	}
	for a := range l.items {
		ends[a+1] += ends[a]
	}
	listed := make([]int32, 2*len(l.features))
	for i, f := range l.features {
		for side, a := range [2]int32{f.item, f.other} {
			listed[ends[a]] = int32(2*i + side)
			ends[a]++
		}
	}
	l.starts, l.pairs = make([]int, l.items+1), make([][2]int32, len(l.features))
	pairWith, at := slices.Repeat([]int32{-1}, l.items), 0
	for a := range l.items {
		for ; at < ends[a]; at++ {
			i, side := listed[at]/2, listed[at]%2
			partner := [2]int32{l.features[i].other, l.features[i].item}[side]
			if int(pairWith[partner]) < l.starts[a] {
				pairWith[partner], l.partners = int32(len(l.partners)), append(l.partners, partner)
			}
			l.pairs[i][side] = pairWith[partner]
		}
		l.starts[a+1] = len(l.partners)
	}
}

// skips returns what a feature adds to the items passed over, where place gives each item's in the centre.
func (l *layout) skips(f feature, place []int32) float64 {
	switch {
	case l.late(int(f.position)):
		return float64(uint32(place[f.other]-place[f.item]) >> 31)
	case f.other == f.item:
		return float64(place[f.item])
	}
	return float64((place[f.other] - place[f.item]) >> 31)
}

// evidence sums up one cluster's counts of the features, given its centre.
func (l *layout) evidence(counts []float64, place []int32) evidence {
	e := evidence{make([]float64, l.positions), make([]float64, l.positions)}
	for i, n := range counts {
		if n != 0 {
			f := l.features[i]
			e.reached[f.position] += n
			e.skips[f.position] += n * l.skips(f, place)
		}
	}
	for j := range e.reached {
		e.reached[j], e.skips[j] = e.reached[j]/float64(l.width(j)), max(e.skips[j], 0)
	}
	return e
}

// logTerms writes each feature's part in a ranking's log probability. A position's
// normaliser is shared among its features, since lengths differ from row to row.
func (l *layout) logTerms(out []float32, c cluster) {
	share := make([]float64, l.positions)
	for j := range share {
		share[j] = logNormaliser(c.theta[j], l.items-j) / float64(l.width(j))
	}
	for i, f := range l.features {
		out[i] = float32(-c.theta[f.position]*l.skips(f, c.place) - share[f.position])
	}
}
