package split

import (
	"cmp"
	"sort"
	"sync"
)

// cut deals rows to the ranks, and this rank's share to its devices.
type cut struct {
	// ranks[r] is the first row of rank r, and the last entry the number of rows.
	ranks []int
	// spans are this rank's, in order. None is empty.
	spans []span
}

// span is the rows [lo, hi) on a device.
type span struct{ lo, hi, device int }

// spread reports whether there is more than one device in all.
func (b *Backend) spread() bool { return len(b.devices) > 1 || b.options.Group.Size() > 1 }

// cutRows evens out the work, of which before gives how much precedes a row.
func (b *Backend) cutRows(rows int, before func(row int) int64) *cut {
	ranks := divide(0, rows, b.options.Group.Size(), before)
	c, rank := &cut{ranks: ranks}, b.options.Group.Rank()
	own := divide(ranks[rank], ranks[rank+1], len(b.devices), before)
	for device := range b.devices {
		if own[device] < own[device+1] {
			c.spans = append(c.spans, span{own[device], own[device+1], device})
		}
	}
	return c
}

// divide returns the bounds of n runs of [lo, hi) with about the same work.
func divide(lo, hi, n int, before func(int) int64) []int {
	bounds := []int{lo}
	for i := 1; i < n; i++ {
		goal := before(lo) + (before(hi)-before(lo))*int64(i)/int64(n)
		bounds = append(bounds, lo+sort.Search(hi-lo, func(r int) bool { return before(lo+r) >= goal }))
	}
	return append(bounds, hi)
}

// byEntries measures the work of compressed rows: their entries, and one for each row.
func byEntries(offsets []int64) func(int) int64 {
	return func(row int) int64 { return offsets[row] + int64(row) }
}

// bounds returns where each rank's part of an array starts, given where each row's does.
func (c *cut) bounds(start func(row int) int64) []int64 {
	bounds := make([]int64, len(c.ranks))
	for rank, row := range c.ranks {
		bounds[rank] = start(row)
	}
	return bounds
}

// each calls do on every span at once, and returns the first error.
func (c *cut) each(do func(i int, s span) error) error {
	errs := make([]error, len(c.spans))
	var running sync.WaitGroup
	for i, s := range c.spans {
		running.Go(func() { errs[i] = do(i, s) })
	}
	running.Wait()
	return cmp.Or(errs...)
}
