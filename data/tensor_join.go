package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/memory"
)

// JoinTensors returns one set whose views are the parts, each one tensor or a
// matrix. A part's Rows may hold -1 for a row that it lacks, whose cells are then
// absent, or in a dense part missing. The result is dense if all the parts are.
func JoinTensors(parts []ViewPart) (*Set, error) {
	if len(parts) == 0 {
		return nil, errors.New("there are no views")
	}
	out, rows, dense := &Set{}, parts[0].rows(), true
	for _, p := range parts {
		if err := cmp.Or(p.Set.Validate(), p.checkTensor(rows)); err != nil {
			return nil, fmt.Errorf("the view %q: %w", p.Name, err)
		}
		t := p.Set.Schema.AsTensors(p.Set.Cols())[0]
		t.Name, dense = p.Name, dense && p.Set.Dense != nil
		if p.Set.Dense != nil || t.Absent == "" && p.Set.Missing {
			t.Absent = AbsentMissing
		}
		t.Absent = cmp.Or(t.Absent, AbsentZero)
		out.Schema.Tensors, out.Schema.Width = append(out.Schema.Tensors, t), out.Schema.Width+p.Set.Cols()
		out.Missing = out.Missing || p.Set.Missing || slices.Contains(p.Rows, -1)
		out.describeLike(p)
	}
	if out.Schema.Width > math.MaxInt32 {
		return nil, fmt.Errorf("the views have %d columns; the limit is %d", out.Schema.Width, math.MaxInt32)
	}
	if dense {
		return out, out.joinDense(parts, rows)
	}
	out.joinSparse(parts, rows)
	return out, nil
}

func (p ViewPart) checkTensor(rows int) error {
	switch {
	case len(p.Set.Schema.Tensors) > 1:
		return errors.New("it has views of its own")
	case p.rows() != rows:
		return fmt.Errorf("it has %d rows, but the first view has %d", p.rows(), rows)
	case slices.ContainsFunc(p.Rows, func(r int) bool { return r < -1 || r >= p.Set.Rows() }):
		return errors.New("it lacks a row that is asked for")
	}
	return nil
}

// describeLike takes a part's ids, labels and times, where the set has none yet.
func (s *Set) describeLike(p ViewPart) {
	for to, from := range map[*[]string][]string{&s.IDs: p.Set.IDs, &s.Labels: p.Set.Labels, &s.Times: p.Set.Times} {
		if *to == nil && from != nil {
			*to = make([]string, p.rows())
		}
		for r := 0; from != nil && r < p.rows(); r++ {
			if own := p.row(r); own >= 0 && (*to)[r] == "" {
				(*to)[r] = from[own]
			}
		}
	}
	if s.Weights == nil && p.Set.Weights != nil && !slices.Contains(p.Rows, -1) {
		for r := range p.rows() {
			s.Weights = append(s.Weights, p.Set.Weights[p.row(r)])
		}
	}
}

func (s *Set) joinDense(parts []ViewPart, rows int) error {
	if err := memory.Check("the views", 4*int64(rows)*int64(s.Schema.Width)); err != nil {
		return err
	}
	s.Dense = NewDense(rows, s.Schema.Width)
	for r := range rows {
		row := s.Dense.Row(r)
		for _, p := range parts {
			cells := row[:p.Set.Cols()]
			if row = row[len(cells):]; p.row(r) >= 0 {
				copy(cells, p.Set.Dense.Row(p.row(r)))
				continue
			}
			for c := range cells {
				cells[c] = float32(math.NaN())
			}
		}
	}
	return nil
}

func (s *Set) joinSparse(parts []ViewPart, rows int) {
	m := &Sparse{Cols: s.Schema.Width, Offsets: make([]int64, 1, rows+1)}
	sparse, blanks := make([]*Sparse, len(parts)), make([]map[int][]uint32, len(parts))
	for v, p := range parts {
		if blanks[v] = map[int][]uint32{}; p.Set.Dense == nil {
			sparse[v] = p.Set.Counts()
		}
		for _, b := range p.Set.Blanks {
			blanks[v][int(b.Row)] = append(blanks[v][int(b.Row)], b.Column)
		}
	}
	for r := range rows {
		first := uint32(0)
		add := func(c uint32, value float32) {
			if math.IsNaN(float64(value)) {
				s.Blanks = append(s.Blanks, Cell{uint32(r), first + c})
			} else {
				m.Index, m.Values = append(m.Index, first+c), append(m.Values, value)
			}
		}
		for v, p := range parts {
			if own := p.row(r); own >= 0 && sparse[v] == nil {
				for c, value := range p.Set.Dense.Row(own) {
					add(uint32(c), value)
				}
			} else if own >= 0 {
				index, values := sparse[v].Row(own)
				for i, c := range index {
					add(c, values[i])
				}
				for _, c := range blanks[v][own] {
					add(c, float32(math.NaN()))
				}
			}
			first += uint32(p.Set.Cols())
		}
		m.Offsets = append(m.Offsets, int64(len(m.Index)))
	}
	s.Sparse = m
}
