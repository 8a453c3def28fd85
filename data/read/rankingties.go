package read

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// sortRankings makes the set's corpus.
func (l *loader) sortRankings() {
	r, set := &l.rankings, l.set
	c := &data.Corpus{Vocabulary: set.Schema.Width, Offsets: make([]int64, len(r.ends)+1)}
	itemKeys := make([]int64, c.Vocabulary)
	for item := range itemKeys {
		itemKeys[item] = hashName(set.Schema.Column(item))
	}
	var tied atomic.Int64
	parallel.Ranges(l.threads, len(r.ends), 1024, func(_, lo, hi int) {
		for row := lo; row < hi; row++ {
			length, ties := r.settle(r.row(row), itemKeys, func() random.Key { return random.New(0, "ties").At(hashName(set.ID(row))) })
			if c.Offsets[row+1] = int64(length); ties {
				tied.Add(1)
			}
		}
	})
	empty := 0
	for row := range r.ends {
		if c.Offsets[row+1] == 0 {
			empty++
		}
		c.Offsets[row+1] += c.Offsets[row]
	}
	if empty > 0 {
		l.notice("%d of %d rows rank nothing", empty, len(r.ends))
	}
	c.Words = make([]uint32, 0, c.Offsets[len(r.ends)])
	for row := range r.ends {
		for _, e := range r.row(row)[:c.Offsets[row+1]-c.Offsets[row]] {
			c.Words = append(c.Words, e.item())
		}
	}
	if set.Corpus = c; tied.Load() > 0 && r.form.Ties == "cut" {
		l.notice("%d of %d rankings end early, at their first tie", tied.Load(), len(r.ends))
	} else if tied.Load() > 0 {
		l.notice("%d of %d rankings have ties, which are broken at random; --ties cut ends a ranking at its first tie", tied.Load(), len(r.ends))
	}
}

// settle sorts a row, and returns how many of its entries are the ranking, and
// whether ties bore on them. A tie of all the remaining items says only that
// they are unranked. Other ties are broken by a hash of the row's id and the
// item's name, which neither favours an item nor depends on the file's order.
func (r *rankingList) settle(row []placing, itemKeys []int64, rowKey func() random.Key) (length int, ties bool) {
	if !slices.IsSorted(row) {
		slices.Sort(row)
	}
	limit := min(cmp.Or(r.form.Places, len(row)), len(row))
	for length < limit {
		end := length + 1
		for end < len(row) && row[end].key() == row[length].key() {
			end++
		}
		if tie := row[length:end]; len(tie) > 1 {
			if end == len(itemKeys) {
				return length, ties
			}
			if ties = true; r.form.Ties == "cut" {
				return length, ties
			}
			key := rowKey()
			for i, e := range tie {
				tie[i] = placing(key.At(itemKeys[e.item()])).withItem(e.item())
			}
			slices.Sort(tie)
		}
		length = end
	}
	return limit, ties
}

func hashName(name string) int64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // it never fails
	return int64(h.Sum64())
}
