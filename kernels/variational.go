package kernels

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/gpufit/gpufit/data"
)

// The limits of variational inference for topic models.
const (
	// MaxVariationalTopics is the most topics.
	MaxVariationalTopics = 1024
	// WholeShare stands for 1 among an entry's shares in the topics.
	WholeShare = math.MaxUint16
	// MinCount is the least expected count that a mean-field step leaves. A count
	// that only decays would otherwise become subnormal.
	MinCount = 1e-10
	// TableScale multiplies a mean-field table, which keeps its products with a
	// document's weights well inside the range of float32.
	TableScale = 1 << 30
)

// VariationalBackend runs variational inference for topic models.
type VariationalBackend interface {
	// OpenVariational uploads a table of expected counts.
	OpenVariational(spec VariationalSpec) (VariationalRun, error)
}

// VariationalSpec holds words × topics tables. The run keeps neither.
type VariationalSpec struct {
	// Counts is the first value of the expected counts n[w,k].
	Counts *data.Dense
	// Base, unless nil, holds the counts of documents that the run will not see.
	Base *data.Dense
}

// VariationalRun is a table of expected word-topic counts n, with totals t by
// topic, and some documents. An entry of a document is a word w and its count c.
// A step visits each document with the table frozen, and then renews the table
// from the sum of the entries' expected counts.
type VariationalRun interface {
	// Load replaces the documents. The run may keep using their memory.
	Load(docs *data.Sparse) error
	// MeanField makes a step of mean-field inference.
	MeanField(step MeanField) (*VariationalSums, error)
	// Collapsed makes a step of zero-order collapsed inference. Each entry keeps
	// its shares r in the topics, which are zero after Load. With m = Σ c·r over the
	// document, kept up to date, each entry in turn takes
	//
	//	d[k] = max(m[k] − r[k], 0) + α[k]
	//	x[k] = (max(n[w,k] − r[k], 0) + β) / (t[k] + V·β)
	//	r[k] = d[k]·x[k] / Z      Z = Σ d·x
	//
	// rounded to a multiple of 1/WholeShare. Then n becomes Σ c·r, and
	// LogLikelihood is Σ c·ln Z. measure asks for WordTables.
	Collapsed(priors Priors, measure bool) (*VariationalSums, error)
	// Shares and SetShares copy the entries × topics shares of Collapsed.
	Shares() ([]uint16, error)
	SetShares(shares []uint16) error
	// Counts returns a copy of n.
	Counts() (*data.Dense, error)
	// Close frees the run.
	Close() error
}

// MeanField is a step of mean-field inference. With G(x) = exp ψ(max(x, MinShape)),
// each document starts from a = 1 and repeats
//
//	b[w,k] = G(n[w,k] + β) / G(t[k] + V·β)
//	m[k] = a[k] · Σ c·b[w,k] / (a·b[w])
//	a[k] = G(m[k] + α[k])
//
// Then, with s[w,k] = Σ c·a[k]·b[w,k] / (a·b[w]) over the documents,
//
//	n ← max(MinCount, (1 − Rate)·n + Rate·(Base + Weight·s))
//
// LogLikelihood is Σ c·ln(a·b[w]).
type MeanField struct {
	Priors Priors
	// A document stops after Repeats, or once a repeat moves Σ|m| by at most
	// Tolerance times its length.
	Repeats   int
	Tolerance float32
	// A Rate of 0 leaves the table as it is.
	Rate, Weight float32
	// Measure asks for WordTables.
	Measure bool
	// DocCounts, unless nil, receives the documents × topics values of m.
	DocCounts []float32
}

// VariationalSums are a step's sums. The tables are what the updates of the
// priors need: of n tokens, a prior p explains
//
//	T(p, n) = min(n, p·(ψ(p + n) − ψ(p)))
//
// An expected count below 1 is thus taken as the chance of one token.
type VariationalSums struct {
	LogLikelihood float64
	// DocTables is Σ T(α[k], m[k]) over the documents, for each topic.
	DocTables []float64
	// WordTables is Σ T(β, n[w,k]) over the new table, or 0 unless asked for.
	WordTables float64
	// Totals is the new t.
	Totals []float64
}

// ValidateVariationalTopics checks a number of topics.
func ValidateVariationalTopics(topics int) error {
	if topics < 1 || topics > MaxVariationalTopics {
		return fmt.Errorf("variational inference takes from 1 to %d topics, not %d", MaxVariationalTopics, topics)
	}
	return nil
}

// Validate checks the spec.
func (s VariationalSpec) Validate() error {
	if s.Counts == nil || s.Counts.Rows < 1 || s.Counts.Rows > math.MaxInt32 {
		return errors.New("variational inference needs a table with a row for each word")
	}
	for _, table := range []*data.Dense{s.Counts, s.Base} {
		if table == nil {
			continue
		}
		if err := errors.Join(ValidateCopy(table, s.Counts.Rows, s.Counts.Cols), validateCounts(table.Values)); err != nil {
			return err
		}
	}
	return ValidateVariationalTopics(s.Counts.Cols)
}

func validateCounts(counts []float32) error {
	const most = 1 << 38 // so that a count fits in 64 bits with 24 more below the point
	for _, n := range counts {
		if !(n >= 0 && n <= most) {
			return fmt.Errorf("a count is %v: it must be from 0 to %d", n, int64(most))
		}
	}
	return nil
}

// VariationalShape is the size of a run, on which its arguments are checked.
type VariationalShape struct{ Words, Topics, Docs, Entries int }

// Load checks docs, and takes their size.
func (s *VariationalShape) Load(docs *data.Sparse) error {
	if docs == nil || docs.Cols != s.Words {
		return fmt.Errorf("the documents must have the table's %d words", s.Words)
	}
	if max(docs.Rows(), len(docs.Index)) > math.MaxInt32 {
		return fmt.Errorf("a variational step takes at most %d documents, and as many entries", math.MaxInt32)
	}
	if err := errors.Join(docs.Validate(), validateCounts(docs.Values)); err != nil {
		return err
	}
	s.Docs, s.Entries = docs.Rows(), len(docs.Index)
	return nil
}

// ValidatePriors checks a step's priors.
func (s VariationalShape) ValidatePriors(p Priors) error {
	if p.Shape != nil {
		return errors.New("a variational step takes one prior for all words")
	}
	return p.Validate(s.Topics, s.Words)
}

// ValidateShares checks the argument of SetShares.
func (s VariationalShape) ValidateShares(shares []uint16) error {
	if len(shares) != s.Entries*s.Topics {
		return fmt.Errorf("there are %d shares for %d entries and %d topics", len(shares), s.Entries, s.Topics)
	}
	return nil
}

// Validate checks a step on a run of the given shape.
func (m MeanField) Validate(s VariationalShape) error {
	switch {
	case m.Repeats < 1 || m.Repeats > math.MaxInt32:
		return fmt.Errorf("a document cannot be updated %d times", m.Repeats)
	case m.Rate > 1:
		return fmt.Errorf("the rate of a step is at most 1, not %g", m.Rate)
	case m.DocCounts != nil && len(m.DocCounts) != s.Docs*s.Topics:
		return fmt.Errorf("%d values cannot hold the counts of %d documents in %d topics", len(m.DocCounts), s.Docs, s.Topics)
	}
	return errors.Join(s.ValidatePriors(m.Priors), validateRates(m.Tolerance, m.Rate, m.Weight))
}

// MeanFieldScales returns TableScale / G(t[k] + V·β) for each topic.
func (s VariationalShape) MeanFieldScales(totals []float64, beta float32) []float32 {
	return s.scales(totals, beta, func(x float64) float64 { return TableScale * math.Exp(-mathext.Digamma(max(x, MinShape))) })
}

// CollapsedScales returns 1 / (t[k] + V·β) for each topic.
func (s VariationalShape) CollapsedScales(totals []float64, beta float32) []float32 {
	return s.scales(totals, beta, func(x float64) float64 { return 1 / x })
}

func (s VariationalShape) scales(totals []float64, beta float32, of func(float64) float64) []float32 {
	scales := make([]float32, s.Topics)
	for k := range scales {
		scales[k] = float32(of(totals[k] + float64(s.Words)*float64(beta)))
	}
	return scales
}
