// Package scaling puts a matrix's columns on a common scale, and takes results
// back to the input's own units.
package scaling

import (
	"errors"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
)

// Scaling maps a value x of column j to (x − Shift[j]) / Scale[j]. A nil
// Scaling changes nothing.
type Scaling struct{ Shift, Scale []float64 }

// Standard returns the scaling that gives each column a weighted mean of 0 and a
// standard deviation of 1. A constant column keeps its scale.
func (m Moments) Standard() *Scaling {
	s := &Scaling{Shift: slices.Clone(m.Mean), Scale: make([]float64, len(m.Mean))}
	for j, variance := range m.Variance {
		s.Scale[j] = 1
		if variance > 0 {
			s.Scale[j] = math.Sqrt(variance)
		}
	}
	return s
}

// Apply returns a scaled copy of m, or m itself where s is nil.
func (s *Scaling) Apply(m *data.Dense) *data.Dense { return s.convert(m, (*Scaling).apply) }

func (s *Scaling) convert(m *data.Dense, value func(s *Scaling, j int, v float32) float32) *data.Dense {
	if s == nil {
		return m
	}
	return s.convertInto(data.NewDense(m.Rows, m.Cols), m, value)
}

// ApplyBulk is Apply into a data.NewBulkDense.
func (s *Scaling) ApplyBulk(m *data.Dense) (*data.Dense, error) {
	if s == nil {
		return m, nil
	}
	out, err := data.NewBulkDense(m.Rows, m.Cols)
	if err != nil {
		return nil, err
	}
	return s.convertInto(out, m, (*Scaling).apply), nil
}

func (s *Scaling) convertInto(out, m *data.Dense, value func(s *Scaling, j int, v float32) float32) *data.Dense {
	for r := range m.Rows {
		to := out.Row(r)
		for j, v := range m.Row(r) {
			to[j] = value(s, j, v)
		}
	}
	return out
}

func (s *Scaling) apply(j int, v float32) float32 {
	return float32((float64(v) - s.Shift[j]) / s.Scale[j])
}

// ApplySparse is Apply for a sparse matrix. Every shifted column becomes full.
func (s *Scaling) ApplySparse(m *data.Sparse) *data.Sparse {
	if s == nil {
		return m
	}
	var shifted []uint32
	for j, shift := range s.Shift {
		if shift != 0 {
			shifted = append(shifted, uint32(j))
		}
	}
	out := &data.Sparse{Cols: m.Cols, Offsets: make([]int64, 1, len(m.Offsets))}
	out.Index, out.Values = make([]uint32, 0, len(m.Index)), make([]float32, 0, len(m.Index))
	add := func(j uint32, v float32) {
		out.Index, out.Values = append(out.Index, j), append(out.Values, s.apply(int(j), v))
	}
	for r := range m.Rows() {
		index, values := m.Row(r)
		missing := shifted
		for i, j := range index {
			for ; len(missing) > 0 && missing[0] <= j; missing = missing[1:] {
				if missing[0] < j {
					add(missing[0], 0)
				}
			}
			add(j, values[i])
		}
		for _, j := range missing {
			add(j, 0)
		}
		out.Offsets = append(out.Offsets, int64(len(out.Index)))
	}
	return out
}

// Restore is the inverse of Apply.
func (s *Scaling) Restore(m *data.Dense) *data.Dense { return s.convert(m, (*Scaling).restore) }

func (s *Scaling) restore(j int, v float32) float32 {
	return float32(min(max(float64(v)*s.Scale[j]+s.Shift[j], -math.MaxFloat32), math.MaxFloat32))
}

const (
	shiftMember = "column_shift"
	scaleMember = "column_scale"
)

// Encode stores s, unless it is nil.
func (s *Scaling) Encode(f *modelfile.File) {
	if s != nil {
		modelfile.Put(f, shiftMember, s.Shift)
		modelfile.Put(f, scaleMember, s.Scale)
	}
}

// Decode returns the scaling of cols columns that Encode stored, or nil for none.
func Decode(f *modelfile.File, cols int) (*Scaling, error) {
	if !f.Has(shiftMember) && !f.Has(scaleMember) {
		return nil, nil
	}
	shift, err := modelfile.Get[float64](f, shiftMember, cols)
	if err != nil {
		return nil, err
	}
	scale, err := modelfile.Get[float64](f, scaleMember, cols)
	if err != nil {
		return nil, err
	}
	for j := range cols {
		if !(scale[j] > 0 && scale[j] <= math.MaxFloat64 && math.Abs(shift[j]) <= math.MaxFloat64) {
			return nil, errors.New("its columns' scales are not all positive and finite")
		}
	}
	return &Scaling{Shift: shift, Scale: scale}, nil
}
