package mallows

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// exactItems is the most items that are ordered by dynamic programming over their subsets.
	exactItems = 18
	// quickItems is that for a block of a longer order, during the iterations.
	quickItems = 10
	// sweepWork bounds the pairs that a sweep of the search compares. Up to its
	// square root of items, that is all of them.
	sweepWork = 1 << 20
	// An iteration's search may compare so many pairs, and the final one so many, in at most maxSweeps.
	quickWork, fullWork = sweepWork / 2, 20 * sweepWork
	maxSweeps           = 50
)

// contest is the problem of one cluster's centre, given its dispersions. Putting a
// before b raises the log-likelihood, over putting b before a, by the margin
//
//	pull[a] − pull[b] + edge[pair(a, b)]
type contest struct {
	*layout
	pull, edge []float64
	// ranked marks the items that the cluster's rankings chose. The rest are best last.
	ranked []bool
	// row is scratch space for one item's edges, by partner. It is zero between uses.
	row []float64
	// noise is a gain too small to be more than rounding.
	noise float64
}

func (l *layout) contest(counts, theta []float64) *contest {
	c := &contest{layout: l, pull: make([]float64, l.items), edge: make([]float64, len(l.partners)), ranked: make([]bool, l.items), row: make([]float64, l.items)}
	for i, n := range counts {
		if n == 0 {
			continue
		}
		f := l.features[i]
		v := n * theta[f.position]
		c.ranked[f.item], c.noise = true, c.noise+1e-13*v
		if f.other == f.item {
			c.pull[f.item] += v
			continue
		}
		if !l.late(int(f.position)) {
			v = -v
		}
		c.edge[l.pairs[i][0]] += v
		c.edge[l.pairs[i][1]] -= v
	}
	return c
}

// spread fills row with item a's edges, and wipe undoes that.
func (c *contest) spread(a int32) {
	for p := c.starts[a]; p < c.starts[a+1]; p++ {
		c.row[c.partners[p]] = c.edge[p]
	}
}

func (c *contest) wipe(a int32) {
	for _, b := range c.partners[c.starts[a]:c.starts[a+1]] {
		c.row[b] = 0
	}
}

// margin is that of a, which is spread, over b.
func (c *contest) margin(a, b int32) float64 { return c.pull[a] - c.pull[b] + c.row[b] }

// worth returns an order's log-likelihood, up to a constant.
func (c *contest) worth(order []int32) (sum float64) {
	place := inverse(order)
	for a, at := range place {
		sum -= c.pull[a] * float64(at)
		for p := c.starts[a]; p < c.starts[a+1]; p++ {
			if at < place[c.partners[p]] {
				sum += c.edge[p] / 2
			}
		}
	}
	return sum
}

// inverse turns an order of the items into each item's place, and back.
func inverse(order []int32) []int32 {
	place := make([]int32, len(order))
	for at, item := range order {
		place[item] = int32(at)
	}
	return place
}

// search returns the best centre that it finds, as each item's place, and whether
// none is better. It is no worse than the given one. work bounds each of its two
// local searches: from that centre, and from the items' total margins.
func (c *contest) search(place []int32, work int) (_ []int32, exact bool) {
	total := make([]float64, c.items)
	var chosen, rest []int32
	for _, a := range inverse(place) {
		if !c.ranked[a] {
			rest = append(rest, a)
			continue
		}
		chosen, total[a] = append(chosen, a), float64(c.items)*c.pull[a]
		for _, v := range c.edge[c.starts[a]:c.starts[a+1]] {
			total[a] += v
		}
	}
	kept := slices.Concat(chosen, rest)
	if exact = c.improve(kept[:len(chosen)], work); exact {
		return inverse(kept), true
	}
	slices.SortStableFunc(chosen, func(a, b int32) int { return cmp.Compare(total[b], total[a]) })
	exact = c.improve(chosen, work)
	if fresh := slices.Concat(chosen, rest); exact || c.worth(fresh) > c.worth(kept)+c.noise {
		return inverse(fresh), exact
	}
	return inverse(kept), false
}

// improve moves single items to their best places, and then orders each block
// exactly if it is small. No item beats one of an earlier block, so a best order
// keeps the blocks apart. It reports whether the order is a best one.
func (c *contest) improve(order []int32, work int) (exact bool) {
	n := len(order)
	if n < 2 {
		return true
	}
	reach := min(max(min(work, sweepWork)/n, 16), n)
	for range min(max(work/(n*reach), 1), maxSweeps) {
		if !c.reinsert(order, reach) {
			break
		}
	}
	if n*n > sweepWork {
		return false
	}
	// A block costs 2^size steps, so where there could be many, only the final search orders the larger ones.
	exact, largest := true, exactItems
	if work < fullWork && n > exactItems {
		largest = quickItems
	}
	for lo, hi, i := 0, 0, 0; i < n; i++ {
		hi = max(hi, i)
		c.spread(order[i])
		for j := n - 1; j > hi; j-- {
			if c.margin(order[i], order[j]) < -c.noise {
				hi = j
			}
		}
		if c.wipe(order[i]); i < hi {
			continue
		}
		if size := hi + 1 - lo; size > largest {
			exact = false
		} else if size > 1 {
			c.solve(order[lo : hi+1])
		}
		lo = hi + 1
	}
	return exact
}

// reinsert moves each item to its best place within reach, and reports whether any moved.
func (c *contest) reinsert(order []int32, reach int) (moved bool) {
	for i := range order {
		a, to, best := order[i], i, c.noise
		c.spread(a)
		for j, gain := i-1, 0.0; j >= max(i-reach, 0); j-- {
			if gain += c.margin(a, order[j]); gain > best {
				to, best = j, gain
			}
		}
		for j, gain := i+1, 0.0; j < min(i+reach+1, len(order)); j++ {
			if gain -= c.margin(a, order[j]); gain > best {
				to, best = j, gain
			}
		}
		if c.wipe(a); to < i {
			copy(order[to+1:], order[to:i])
		} else {
			copy(order[i:], order[i+1:to+1])
		}
		order[to], moved = a, moved || to != i
	}
	return moved
}

// solve puts a few items in their best order. The best order of a subset is some
// first item, which gains its margins over the others, and then the best order of those.
func (c *contest) solve(items []int32) {
	n, half := len(items), len(items)/2
	// low[i] and high[i] hold item i's margins over each subset of the two halves.
	low, high := make([][]float64, n), make([][]float64, n)
	for i, a := range items {
		c.spread(a)
		low[i], high[i] = c.subsetMargins(a, items[:half]), c.subsetMargins(a, items[half:])
		c.wipe(a)
	}
	best, first := make([]float64, 1<<n), make([]uint8, 1<<n)
	for set := uint(1); set < 1<<n; set++ {
		best[set] = math.Inf(-1)
		for left := set; left != 0; left &= left - 1 {
			i := bits.TrailingZeros(left)
			others := set &^ (1 << i)
			if v := best[others] + low[i][others&(1<<half-1)] + high[i][others>>half]; v > best[set]+c.noise {
				best[set], first[set] = v, uint8(i)
			}
		}
	}
	given := slices.Clone(items)
	for at, set := 0, 1<<n-1; set != 0; at, set = at+1, set&^(1<<first[set]) {
		items[at] = given[first[set]]
	}
}

func (c *contest) subsetMargins(a int32, items []int32) []float64 {
	sums := make([]float64, 1<<len(items))
	for set := 1; set < len(sums); set++ {
		sums[set] = sums[set&(set-1)] + c.margin(a, items[bits.TrailingZeros(uint(set))])
	}
	return sums
}

// shuffle moves a centre by Metropolis swaps, which leave its posterior given the
// dispersions unchanged. Their distances are spread evenly over every scale, since
// a favourite's place is known to within a few and a rare item's to within thousands.
func (c *contest) shuffle(r *rand.Rand, place []int32) {
	order, scales := inverse(place), bits.Len(uint(c.items-1))
	// The edges move a gain by no more than this, so most swaps are settled without them.
	most := make([]float64, c.items)
	for a := range most {
		most[a] = floats.Norm(c.edge[c.starts[a]:c.starts[a+1]], 1)
	}
	for range 3*c.items + 64 {
		lo := int32(r.IntN(c.items))
		hi := lo + int32(r.IntN(2<<r.IntN(scales))) // sometimes lo itself, so that the chain has no period
		if int(hi) >= c.items {
			continue
		}
		a, b := order[lo], order[hi]
		lead := (c.pull[b]-c.pull[a])*float64(hi-lo) + r.ExpFloat64()
		if math.Abs(lead) <= most[a]+most[b] {
			lead += c.edgesWithin(b, place, lo, hi) - c.edgesWithin(a, place, lo+1, hi)
		}
		if lead > 0 {
			order[lo], order[hi], place[a], place[b] = b, a, hi, lo
		}
	}
}

// edgesWithin sums item a's edges to the items at places [lo, hi).
func (c *contest) edgesWithin(a int32, place []int32, lo, hi int32) (sum float64) {
	edges, width := c.edge[c.starts[a]:c.starts[a+1]], int64(hi-lo)
	for p, b := range c.partners[c.starts[a]:c.starts[a+1]] {
		// All ones within the range. A branch on it would often be mispredicted.
		within := uint64((int64(uint32(place[b]-lo)) - width) >> 63)
		sum += math.Float64frombits(math.Float64bits(edges[p]) & within)
	}
	return sum
}
