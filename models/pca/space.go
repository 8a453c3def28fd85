package pca

import (
	"errors"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/scaling"
	"github.com/gpufit/gpufit/models/terms"
)

// farFromZero is the number of standard deviations beyond which a column's mean
// is subtracted from its values, and not from products, where it would cancel
// their digits. Such a column is nearly full already.
const farFromZero = 4

// space turns input rows into the rows that are decomposed: it weights their
// words, applies a scaling, and then subtracts what is left of the mean.
type space struct {
	terms.Weights
	scaling *scaling.Scaling
	// mean is in the units before the scaling. It is all zeros for an LSA.
	mean []float64
}

func checkInput(set *data.Set) error {
	switch err := set.Validate(); {
	case err != nil:
		return err
	case set.Missing:
		return errors.New("the input has missing values, which this model does not take")
	case set.Rows() == 0 || set.Cols() == 0 || set.Corpus != nil && len(set.Corpus.Words) == 0:
		return errors.New("the input has no rows, no columns or no words")
	}
	return nil
}

// layOut returns set's values, which are sparse unless they are dense and stay unweighted.
func layOut(set *data.Set, weighting terms.Weighting) (kernels.Points, error) {
	p := kernels.Points{Dense: set.Dense, Weights: set.Weights}
	if set.Dense == nil || weighting != terms.Unweighted {
		p.Dense, p.Sparse = nil, set.Counts()
	}
	return p, p.ValidateShape()
}

// learnSpace returns the space that cfg asks for, set's weighted rows and their moments.
func learnSpace(set *data.Set, cfg Config, centre bool, threads int) (s *space, p kernels.Points, m scaling.Moments, err error) {
	if p, err = layOut(set, cfg.Weighting); err != nil {
		return nil, p, m, err
	}
	s = &space{Weights: terms.Learn(cfg.Weighting, p), mean: make([]float64, p.Cols())}
	if p, err = s.weigh(p, set); err != nil {
		return nil, p, m, err
	}
	if m = scaling.Measure(p, threads); m.Weight == 0 {
		return nil, p, m, errors.New("every row has a weight of 0")
	}
	if !centre {
		return s, p, m, nil
	}
	s.mean = m.Mean
	explicit, needed := m.Standard(), cfg.Standardize
	for j, mean := range m.Mean {
		if math.Abs(mean) > farFromZero*math.Sqrt(m.Variance[j]) {
			needed = true
		} else {
			explicit.Shift[j] = 0
		}
		if !cfg.Standardize {
			explicit.Scale[j] = 1
		}
	}
	if needed {
		s.scaling = explicit
	}
	return s, p, m, nil
}

// weigh weights the words of p, and scales each row to length 1.
func (s *space) weigh(p kernels.Points, set *data.Set) (_ kernels.Points, err error) {
	if s.Weighting == terms.Unweighted {
		return p, nil
	}
	if p.Sparse, err = s.Weigh(p.Sparse, set); err != nil {
		return p, err
	}
	for r := range p.Rows() {
		_, values := p.Sparse.Row(r)
		terms.Normalize(values)
	}
	return p, nil
}

// matrix applies the scaling to weighted rows.
func (s *space) matrix(p kernels.Points) kernels.Matrix {
	if p.Dense != nil {
		return kernels.Matrix{Dense: s.scaling.Apply(p.Dense)}
	}
	return kernels.Matrix{Sparse: s.scaling.ApplySparse(p.Sparse)}
}

// column returns column j's shift and scale.
func (s *space) column(j int) (shift, scale float64) {
	if s.scaling == nil {
		return 0, 1
	}
	return s.scaling.Shift[j], s.scaling.Scale[j]
}

// centre returns the mean after the scaling.
func (s *space) centre() []float32 {
	centre := make([]float32, len(s.mean))
	for j, mean := range s.mean {
		shift, scale := s.column(j)
		centre[j] = float32((mean - shift) / scale)
	}
	return centre
}

// squares returns each column's sum of squares in the space, for rows with those moments.
func (s *space) squares(m scaling.Moments) []float64 {
	squares := make([]float64, len(s.mean))
	for j, mean := range s.mean {
		_, scale := s.column(j)
		squares[j] = m.Weight * (m.Variance[j] + (m.Mean[j]-mean)*(m.Mean[j]-mean)) / (scale * scale)
	}
	return squares
}

const (
	weightingMember = "weighting"
	meanMember      = "mean"
)

func (s *space) encode(f *modelfile.File) {
	f.PutJSON(weightingMember, s.Weights)
	s.PutWords(f)
	s.scaling.Encode(f)
	modelfile.Put(f, meanMember, s.mean)
}

func decodeSpace(f *modelfile.File, cols int) (s *space, err error) {
	s = new(space)
	if err = f.GetJSON(weightingMember, &s.Weights); err == nil {
		err = s.GetWords(f, cols)
	}
	if err == nil {
		s.scaling, err = scaling.Decode(f, cols)
	}
	if err == nil {
		s.mean, err = modelfile.Get[float64](f, meanMember, cols)
	}
	return s, err
}
