//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// columnThreads is about how many threads pass over the table. It is the same
// on every GPU, because it sets the order of the columns' sums.
const columnThreads = 1 << 18

// tableColumns cuts each group of words into slabs, as tokens_table.cu takes them.
type tableColumns struct {
	slabs, firstSlab buffer[int64]
	// partial is slabs × topics, and totals is groups × topics.
	partial, totals buffer[float64]
	// The contents of the first two, until they are uploaded.
	hostSlabs, hostFirst []int64
}

// slabWords returns the most words in a slab.
func slabWords(words, topics int) int {
	const least = 8
	return max(ceilDiv(words, columnThreads/topics), least)
}

func (c *tableColumns) plan(groups []int, topics int) []request {
	each := slabWords(groups[len(groups)-1], topics)
	c.hostSlabs, c.hostFirst = nil, []int64{0}
	for g, end := range groups[1:] {
		slabs := ceilDiv(end-groups[g], each)
		for slab := range slabs {
			c.hostSlabs = append(c.hostSlabs, int64(groups[g]+slab), int64(end), int64(slabs), int64(g))
		}
		c.hostFirst = append(c.hostFirst, c.hostFirst[g]+int64(slabs))
	}
	return []request{
		need(&c.slabs, len(c.hostSlabs)), need(&c.firstSlab, len(groups)),
		need(&c.partial, len(c.hostSlabs)/4*topics), need(&c.totals, (len(groups)-1)*topics),
	}
}

// upload does nothing after its first success.
func (c *tableColumns) upload() error {
	err := cmp.Or(c.slabs.upload(c.hostSlabs), c.firstSlab.upload(c.hostFirst))
	if err == nil {
		c.hostSlabs, c.hostFirst = nil, nil
	}
	return err
}

// tableShape is a kernels.WordShape on the GPU. Under one β it holds nothing.
type tableShape struct {
	// host is what the buffers hold.
	host                    *kernels.WordShape
	memory                  *memory
	layout                  shapeLayout
	columns                 tableColumns
	byWord, byTopic, byCell buffer[float32]
	// lessOwn is words × topics: each weight with one count less.
	lessOwn scratch[float32]
}

// shapeLayout is all that a shape's memory depends on.
type shapeLayout struct{ slabs, groups, words, topics, cells int }

// set uploads the priors' shape if it is new. A shape laid out as the last one takes over its memory.
func (s *tableShape) set(t *topicTable, priors kernels.Priors) (err error) {
	shape := priors.Shape
	if shape == s.host && (shape != nil || s.memory == nil) {
		return nil
	}
	if s.host = nil; shape == nil {
		return s.close()
	}
	byWord, byTopic, byCell := shape.Words, shape.Topics, []float32(nil)
	if shape.Cells != nil {
		byWord, byTopic, byCell = nil, nil, shape.Cells.Values
	}
	plan := append(s.columns.plan(priors.Groups(t.words), t.topics),
		need(&s.byWord, len(byWord)), need(&s.byTopic, len(byTopic)), need(&s.byCell, len(byCell)))
	layout := shapeLayout{len(s.columns.hostSlabs), len(s.columns.hostFirst), len(byWord), len(byTopic), len(byCell)}
	if layout != s.layout {
		s.layout = shapeLayout{}
		if err := s.memory.free(); err != nil {
			return err
		}
		if s.memory, err = t.backend.allocate(plan...); err != nil {
			return err
		}
		s.layout = layout
	}
	if err := cmp.Or(s.byWord.upload(byWord), s.byTopic.upload(byTopic), s.byCell.upload(byCell)); err != nil {
		return err
	}
	s.host = shape
	return nil
}

func (s *tableShape) close() error {
	err := errors.Join(s.memory.free(), s.lessOwn.memory.free())
	*s = tableShape{}
	return err
}

// columnPass launches the kernels that build one table.
type columnPass struct {
	*tableColumns
	table *topicTable
	beta  float32
}

// overCells launches a kernel with a thread for each slab and topic.
func (p columnPass) overCells(kernel string, args ...any) error {
	t, threads := p.table, int(p.partial.length)
	return t.backend.launch("tokens_table."+kernel, cover(threads, tokenThreads),
		append([]any{p.slabs, threads, t.topics, p.beta, t.shape.byWord, t.shape.byTopic, t.shape.byCell}, args...)...)
}

// overTotals launches a kernel with a warp for each group and topic.
func (p columnPass) overTotals(kernel string, args ...any) error {
	t := p.table
	return t.backend.launch("tokens_table."+kernel, warpEach(int(p.totals.length)),
		append([]any{p.partial, p.firstSlab, p.totals.length, t.topics, t.alpha, p.totals, t.topicInfo}, args...)...)
}
