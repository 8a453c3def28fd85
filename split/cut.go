package split

import (
	"cmp"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// cut deals rows to the ranks, and this rank's share to its devices.
type cut struct {
	// ranks[r] is the first row of rank r, and the last entry the number of rows.
	ranks []int
	// spans are this rank's, in order. None is empty.
	spans []span
	// pages are those of the devices that stream. They last as long as the run, or any factor cut like it.
	pages kernels.Closers
	users atomic.Int32
}

// hold keeps the pages open until release. Both do nothing to nil.
func (c *cut) hold() {
	if c != nil {
		c.users.Add(1)
	}
}

func (c *cut) release() error {
	if c == nil || c.users.Add(-1) > 0 {
		return nil
	}
	return c.pages.Close()
}

// span is the rows [lo, hi) on a device.
type span struct {
	lo, hi, device int
	// chunk, where the rows stream, opens their run and factors in the device's place.
	chunk kernels.Backend
}

// spread reports whether there is more than one device in all.
func (b *Backend) spread() bool { return len(b.devices) > 1 || b.options.Group.Size() > 1 }

// cutRows evens out the work, of which before gives how much precedes a row.
func (b *Backend) cutRows(rows int, before func(row int) int64) *cut {
	ranks := divide(0, rows, b.options.Group.Size(), before)
	c, rank := &cut{ranks: ranks}, b.options.Group.Rank()
	own := divide(ranks[rank], ranks[rank+1], len(b.devices), before)
	for device := range b.devices {
		if own[device] < own[device+1] {
			c.spans = append(c.spans, span{lo: own[device], hi: own[device+1], device: device})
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

// each calls do on every span, and returns the first error. The devices work at
// once, and each takes its spans in order.
func (c *cut) each(do func(i int, s span) error) error {
	errs := make([]error, len(c.spans))
	var running sync.WaitGroup
	for first, s := range c.spans {
		if first > 0 && c.spans[first-1].device == s.device {
			continue
		}
		running.Go(func() {
			for i := first; i < len(c.spans) && c.spans[i].device == s.device && errs[first] == nil; i++ {
				errs[first] = do(i, c.spans[i])
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// sum adds up statistics over the spans of every rank, in an order that the cut
// alone decides. of gives a span's as arrays, which are n values end to end.
func sum[T float32 | float64](b *Backend, c *cut, name string, n int, of func(i int, s span) ([][]T, error)) ([]T, error) {
	add := func(total []T, arrays ...[]T) {
		for _, array := range arrays {
			for i, v := range array {
				total[i] += v
			}
			total = total[len(array):]
		}
	}
	totals := make([][]T, len(b.devices))
	for device := range totals {
		totals[device] = make([]T, n)
	}
	err := c.each(func(i int, s span) error {
		arrays, err := of(i, s)
		add(totals[s.device], arrays...)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, total := range totals[1:] {
		add(totals[0], total)
	}
	return totals[0], group.Sum(b.options.Group, name, totals[0])
}

// rowsOf returns a span's part of an array with width values to a row, or nil for nil.
func rowsOf[T any](values []T, s span, width int) []T {
	if values == nil {
		return nil
	}
	return values[s.lo*width : s.hi*width]
}

// fill completes such an array, of which each rank has set its own rows.
func fill[T raw.Number](b *Backend, c *cut, name string, values []T, width int) error {
	if values == nil {
		return nil
	}
	return group.Fill(b.options.Group, name, values, c.bounds(func(row int) int64 { return int64(row) * int64(width) }))
}
