package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// CellList is a tensor given cell by cell, in any order.
type CellList struct {
	// Tensor gives the modes after the first and Absent. The first has Rows levels.
	Tensor Tensor
	Rows   int
	// Levels holds a slice for each mode, the first included, with each cell's level from 0.
	Levels [][]uint32
	// Values may hold NaN where absent cells are missing. Those cells become Set.Blanks.
	Values []float32
}

func (l *CellList) validate() error {
	if err := l.Tensor.Validate(); err != nil {
		return err
	}
	sizes := append([]int{l.Rows}, l.Tensor.Sizes()...)
	if len(l.Levels) != len(sizes) || l.Rows < 0 || max(l.Rows, len(l.Values)) > math.MaxInt32 || l.Tensor.Absent == "" {
		return fmt.Errorf("a list needs levels for each mode, a meaning for absent cells, and at most %d cells", math.MaxInt32)
	}
	for m, levels := range l.Levels {
		if len(levels) != len(l.Values) || len(levels) > 0 && int64(slices.Max(levels)) >= int64(sizes[m]) {
			return fmt.Errorf("mode %d needs a level below %d for each of %d cells", m+1, sizes[m], len(l.Values))
		}
	}
	if l.Tensor.Absent == AbsentZero && slices.ContainsFunc(l.Values, func(v float32) bool { return math.IsNaN(float64(v)) }) {
		return errors.New("a cell has no value, which cannot be where absent cells are zeros: give it one, or take absent cells as missing")
	}
	return nil
}

// Set returns the list as a sparse set with a column for each fibre that occurs.
// A cell that is listed again gets the sum where absent cells are zeros, and
// otherwise the mean; repeats counts those listings.
func (l CellList) Set() (_ *Set, repeats int, err error) {
	t := &l.Tensor
	t.Listed, t.Fibres = true, nil
	if err := l.validate(); err != nil {
		return nil, 0, err
	}
	var columns []uint32
	t.Fibres, columns = DistinctTuples(l.Levels[1:], t.Sizes())
	order := SortedBy([][]uint32{l.Levels[0], columns}, []int{l.Rows, t.Width()})
	m := &Sparse{Cols: t.Width(), Offsets: make([]int64, l.Rows+1)}
	set := &Set{Sparse: m, Missing: t.Absent == AbsentMissing, Schema: Schema{Width: m.Cols, Tensors: []Tensor{*t}}}
	for len(order) > 0 {
		cell, sum, n := Cell{l.Levels[0][order[0]], columns[order[0]]}, 0.0, 0
		for ; len(order) > 0 && cell == (Cell{l.Levels[0][order[0]], columns[order[0]]}); order = order[1:] {
			if v := float64(l.Values[order[0]]); !math.IsNaN(v) {
				sum, n = sum+v, n+1
			}
		}
		if n == 0 {
			set.Blanks = append(set.Blanks, cell)
			continue
		}
		if repeats += n - 1; set.Missing {
			sum /= float64(n)
		}
		m.Index, m.Values = append(m.Index, cell.Column), append(m.Values, float32(sum))
		m.Offsets[cell.Row+1]++
	}
	for r := range l.Rows {
		m.Offsets[r+1] += m.Offsets[r]
	}
	return set, repeats, m.Validate()
}

// SortedBy returns the stable order of some tuples by their first key, then their
// second, and so on. keys[j][i] is key j of tuple i, and is below sizes[j].
func SortedBy(keys [][]uint32, sizes []int) []uint32 {
	order, spare := make([]uint32, len(keys[0])), make([]uint32, len(keys[0]))
	for i := range order {
		order[i] = uint32(i)
	}
	for j, key := range slices.Backward(keys) {
		next := make([]uint32, sizes[j]+1)
		for _, k := range key {
			next[k+1]++
		}
		for k := range sizes[j] {
			next[k+1] += next[k]
		}
		for _, i := range order {
			spare[next[key[i]]] = i
			next[key[i]]++
		}
		order, spare = spare, order
	}
	return order
}

// DistinctTuples returns the different tuples among those of SortedBy, ascending
// and end to end, and each tuple's place among them.
func DistinctTuples(keys [][]uint32, sizes []int) (distinct, places []uint32) {
	places, tuple, count := make([]uint32, len(keys[0])), make([]uint32, len(keys)), uint32(0)
	for _, i := range SortedBy(keys, sizes) {
		for j, key := range keys {
			tuple[j] = key[i]
		}
		if count == 0 || !slices.Equal(tuple, distinct[len(distinct)-len(tuple):]) {
			distinct, count = append(distinct, tuple...), count+1
		}
		places[i] = count - 1
	}
	return distinct, places
}
