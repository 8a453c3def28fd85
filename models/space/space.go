// Package space turns numbers or text into the points that a clustering compares.
package space

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/scaling"
	"github.com/gpufit/gpufit/models/terms"
)

// Space turns input rows into the points that are clustered: it weights their
// words, or scales their columns, and under cosine distance gives them length 1.
// With none of those, the points are the input's own memory.
type Space struct {
	Sparse   bool     `json:"sparse"`
	Distance Distance `json:"distance"`
	// Unit is the length, in reported distances, of one unit of the space.
	Unit float64 `json:"unit"`
	terms.Weights
	// Scaling is nil where the columns are left as they are.
	Scaling *scaling.Scaling `json:"-"`
}

// Placed is an input in a space.
type Placed struct {
	kernels.Points
	// Blank lists the rows that have no direction under cosine distance. They
	// have no weight and join no cluster.
	Blank []int
}

// Learn returns the space that cfg asks for, with set in it and its moments.
func Learn(set *data.Set, cfg Settings, threads int) (*Space, Placed, scaling.Moments, error) {
	s := &Space{Sparse: set.Dense == nil || cfg.Weighting != terms.Unweighted, Distance: cfg.Distance, Unit: 1}
	raw, err := s.layOut(set)
	if err != nil {
		return nil, Placed{}, scaling.Moments{}, err
	}
	s.Weights = terms.Learn(cfg.Weighting, raw)
	p, err := s.transform(raw, set)
	if err != nil {
		return nil, Placed{}, scaling.Moments{}, err
	}
	if s.Distance == Cosine {
		return s, p, AboutOrigin(p.Points), nil
	}
	moments := scaling.Measure(p.Points, threads)
	if s.chooseScaling(moments, cfg.Standardize); s.Scaling != nil {
		if p.Points, err = s.scale(p.Points); err != nil {
			return nil, Placed{}, scaling.Moments{}, err
		}
		moments = scaling.Measure(p.Points, threads)
	}
	return s, p, moments, s.checkRange(p.Points, moments, set)
}

// AboutOrigin returns the moments about 0 of rows of length 1, with the columns' variances summed.
func AboutOrigin(p kernels.Points) scaling.Moments {
	m := scaling.Moments{Mean: make([]float64, p.Cols()), Variance: []float64{1}}
	for r := range p.Rows() {
		m.Weight += p.Weight(r)
	}
	return m
}

// Place returns set's rows in the space.
func (s *Space) Place(set *data.Set) (Placed, error) {
	raw, err := s.layOut(set)
	if err != nil {
		return Placed{}, err
	}
	return s.transform(raw, set)
}

// layOut returns set's values, dense or sparse as the space is.
func (s *Space) layOut(set *data.Set) (kernels.Points, error) {
	p := kernels.Points{Weights: set.Weights}
	switch {
	case s.Sparse:
		p.Sparse = set.Counts()
	case set.Dense != nil:
		p.Dense = set.Dense
	default:
		p.Dense = data.NewDense(set.Rows(), set.Cols())
		sparse := kernels.Points{Sparse: set.Counts()}
		for r := range set.Rows() {
			sparse.CopyRow(p.Dense.Row(r), r)
		}
	}
	return p, p.ValidateShape()
}

func (s *Space) transform(raw kernels.Points, set *data.Set) (p Placed, err error) {
	if s.Weighting != terms.Unweighted {
		if raw.Sparse, err = s.Weigh(raw.Sparse, set); err != nil {
			return p, err
		}
	}
	if s.Distance == Euclidean {
		p.Points, err = s.scale(raw)
		return p, err
	}
	if x := raw.Dense; x != nil {
		if raw.Dense, err = data.NewBulkDense(x.Rows, x.Cols); err != nil {
			return p, err
		}
		copy(raw.Dense.Values, x.Values)
	} else if s.Weighting == terms.Unweighted { // Weigh has made a copy of the others.
		raw.Sparse = &data.Sparse{Cols: raw.Cols(), Offsets: raw.Sparse.Offsets, Index: raw.Sparse.Index, Values: slices.Clone(raw.Sparse.Values)}
	}
	return onSphere(raw), nil
}

// Release frees the points, unless they are set's own.
func (p Placed) Release(set *data.Set) {
	if p.Dense != set.Dense {
		p.Dense.Release()
	}
}

func (s *Space) scale(p kernels.Points) (_ kernels.Points, err error) {
	if s.Sparse {
		p.Sparse = s.Scaling.ApplySparse(p.Sparse)
	} else {
		p.Dense, err = s.Scaling.ApplyBulk(p.Dense)
	}
	return p, err
}

// onSphere gives each row length 1, in place.
func onSphere(raw kernels.Points) Placed {
	p := Placed{Points: raw}
	for r := range p.Rows() {
		var values []float32
		if p.Dense != nil {
			values = p.Dense.Row(r)
		} else {
			_, values = p.Sparse.Row(r)
		}
		if !terms.Normalize(values) {
			p.Blank = append(p.Blank, r)
		}
	}
	if p.Blank != nil {
		p.Weights = make([]float32, p.Rows())
		for r := range p.Weights {
			p.Weights[r] = float32(raw.Weight(r))
		}
		for _, r := range p.Blank {
			p.Weights[r] = 0
		}
	}
	return p
}

func cloneDense(m *data.Dense) *data.Dense {
	return &data.Dense{Rows: m.Rows, Cols: m.Cols, Values: slices.Clone(m.Values)}
}

// Enter returns a copy of centres, given as a model's components are, in the space.
func (s *Space) Enter(centres *data.Dense) *data.Dense {
	if s.Distance == Cosine {
		return onSphere(kernels.Points{Dense: cloneDense(centres)}).Dense
	}
	return cloneDense(s.Scaling.Apply(centres))
}

const spaceMember = "space"

// Encode stores the space.
func (s *Space) Encode(f *modelfile.File) {
	f.PutJSON(spaceMember, s)
	s.Scaling.Encode(f)
	s.PutWords(f)
}

// Decode is the inverse of Encode, for so many columns.
func Decode(f *modelfile.File, cols int) (s *Space, err error) {
	s = new(Space)
	if err := f.GetJSON(spaceMember, s); err != nil {
		return nil, err
	}
	if s.Distance != Euclidean && s.Distance != Cosine {
		return nil, fmt.Errorf("it has the unknown distance %q", s.Distance)
	}
	if !(s.Unit > 0) || s.Weighting != terms.Unweighted && !s.Sparse {
		return nil, errors.New("its unit of distance is not positive, or it weights dense rows")
	}
	if err := s.GetWords(f, cols); err != nil {
		return nil, err
	}
	s.Scaling, err = scaling.Decode(f, cols)
	return s, err
}

// NoticeBlank tells how many rows are blank, if any are.
func (p Placed) NoticeBlank(noticef func(format string, args ...any)) {
	if n := len(p.Blank); n > 0 {
		noticef("%d of the %d rows %s no cluster", n, p.Rows(),
			plain.Agree(n, "is empty, so it has no cosine distance and joins", "are empty, so they have no cosine distance and join"))
	}
}

// Unassign takes the blank rows out of their clusters. They are at right
// angles to every centre.
func (p Placed) Unassign(labels []int32, distances []float32) {
	for _, r := range p.Blank {
		labels[r], distances[r] = -1, 2
	}
}

// Length converts a squared distance between points to the distance that users
// see: the Euclidean one in the input's units, or 1 − cosine.
func (s *Space) Length(square float64) float64 {
	if s.Distance == Cosine {
		return square / 2
	}
	return s.Unit * math.Sqrt(square)
}
