package data

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/raw"
)

// Dense is a row-major matrix.
type Dense struct {
	Rows, Cols int
	Values     []float32
}

// NewDense returns a matrix of zeros.
func NewDense(rows, cols int) *Dense {
	return &Dense{Rows: rows, Cols: cols, Values: make([]float32, rows*cols)}
}

// NewBulkDense is NewDense for a matrix as tall as the input. Where memory is
// short its values lie in a scratch file, until Release or the end of the process.
func NewBulkDense(rows, cols int) (*Dense, error) {
	values, err := memory.Bulk[float32](int64(rows) * int64(cols))
	return &Dense{Rows: rows, Cols: cols, Values: values}, err
}

// Release ends the life of a matrix from NewBulkDense, which may be nil.
func (m *Dense) Release() {
	if m != nil {
		memory.Release(m.Values)
		m.Values = nil
	}
}

// Row returns row r without copying it.
func (m *Dense) Row(r int) []float32 { return m.Values[r*m.Cols : (r+1)*m.Cols] }

// Slice returns rows [lo, hi), sharing their values with m.
func (m *Dense) Slice(lo, hi int) *Dense {
	return &Dense{Rows: hi - lo, Cols: m.Cols, Values: m.Values[lo*m.Cols : hi*m.Cols]}
}

// Validate checks the shape, and that every value is finite.
func (m *Dense) Validate() error { return m.validate(false) }

func (m *Dense) validate(allowNaN bool) error {
	if m.Rows < 0 || m.Cols < 0 || len(m.Values) != m.Rows*m.Cols {
		return fmt.Errorf("a %d×%d matrix cannot hold %d values", m.Rows, m.Cols, len(m.Values))
	}
	for i := 0; ; i++ {
		next := firstNonFinite(m.Values[i:])
		if next < 0 {
			return nil
		}
		if i += next; !allowNaN || !math.IsNaN(float64(m.Values[i])) {
			return notFinite(i/m.Cols, i%m.Cols, m.Values[i])
		}
	}
}

// Sparse is a matrix of compressed rows. Row r holds Values[i] in column
// Index[i] for i in [Offsets[r], Offsets[r+1]), in ascending column order.
type Sparse struct {
	Cols    int
	Offsets []int64
	Index   []uint32
	Values  []float32
}

// Rows returns the number of rows.
func (m *Sparse) Rows() int { return max(len(m.Offsets)-1, 0) }

// Row returns the columns and values of row r without copying them.
func (m *Sparse) Row(r int) (index []uint32, values []float32) {
	lo, hi := m.Offsets[r], m.Offsets[r+1]
	return m.Index[lo:hi], m.Values[lo:hi]
}

// Slice returns rows [lo, hi), sharing their entries with m.
func (m *Sparse) Slice(lo, hi int) *Sparse {
	first, end := m.Offsets[lo], m.Offsets[hi]
	return &Sparse{Cols: m.Cols, Offsets: rebase(m.Offsets[lo : hi+1]), Index: m.Index[first:end], Values: m.Values[first:end]}
}

// Validate checks the structure, and that every value is finite.
func (m *Sparse) Validate() error {
	if err := validateRows(m.Offsets, m.Index, m.Cols); err != nil {
		return fmt.Errorf("invalid sparse matrix: %w", err)
	}
	if len(m.Values) != len(m.Index) {
		return fmt.Errorf("invalid sparse matrix: %d values for %d entries", len(m.Values), len(m.Index))
	}
	for r := range m.Rows() {
		index, values := m.Row(r)
		for i := 1; i < len(index); i++ {
			if index[i] <= index[i-1] {
				return fmt.Errorf("invalid sparse matrix: the columns of row %d do not ascend", r+1)
			}
		}
		if i := firstNonFinite(values); i >= 0 {
			return notFinite(r, int(index[i]), values[i])
		}
	}
	return nil
}

// firstNonFinite returns the position of the first NaN or infinity, or -1.
func firstNonFinite(values []float32) int {
	const exponent = 0x7f800000
	// Adding 1 to an exponent of all ones carries into the sign.
	carry := func(bits uint32) uint32 { return bits&exponent + 1<<23 }
	bits, i := raw.Values[uint32](raw.Bytes(values)), 0
	for ; i+8 <= len(bits); i += 8 {
		b := (*[8]uint32)(bits[i:])
		if int32(carry(b[0])|carry(b[1])|carry(b[2])|carry(b[3])|carry(b[4])|carry(b[5])|carry(b[6])|carry(b[7])) < 0 {
			break
		}
	}
	for ; i < len(bits); i++ {
		if int32(carry(bits[i])) < 0 {
			return i
		}
	}
	return -1
}

func notFinite(row, col int, v float32) error {
	return fmt.Errorf("row %d, column %d is %v: values must be finite", row+1, col+1, v)
}
