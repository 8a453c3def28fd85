package data

// Transposed returns a copy of m whose rows are m's columns. m has fewer than 2³² rows.
func (m *Sparse) Transposed() *Sparse {
	t := &Sparse{Cols: m.Rows(), Index: make([]uint32, len(m.Index)), Values: make([]float32, len(m.Index))}
	// next[c+1] runs from the start of column c to its end, which is the start of column c+1.
	next := make([]int64, m.Cols+2)
	for _, c := range m.Index {
		next[int(c)+2]++
	}
	for c := range m.Cols {
		next[c+2] += next[c+1]
	}
	for r := range m.Rows() {
		index, values := m.Row(r)
		for i, c := range index {
			at := next[int(c)+1]
			t.Index[at], t.Values[at], next[int(c)+1] = uint32(r), values[i], at+1
		}
	}
	t.Offsets = next[:m.Cols+1]
	return t
}

// Transposed returns a copy of m whose rows are m's columns.
func (m *Dense) Transposed() *Dense {
	const band = 16 // rows, so that each write fills a cache line
	t := NewDense(m.Cols, m.Rows)
	for lo := 0; lo < m.Rows; lo += band {
		for c := range m.Cols {
			for r := lo; r < min(lo+band, m.Rows); r++ {
				t.Values[c*m.Rows+r] = m.Values[r*m.Cols+c]
			}
		}
	}
	return t
}
