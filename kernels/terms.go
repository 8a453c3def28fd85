package kernels

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/raw"
)

// Terms are what a model adds to the document's side of the token kernel. The
// zero value is plain LDA, which pays for none of them. With the token removed
// from its document d, of N tokens and topic counts n,
//
//	p(k) ∝ (A[d,k] + c·n[k]) · X[k] · exp( Σ_j δ_jk·(a_j − b_j·s_j − b_j·δ_jk/2) )
//
// A is Priors.Doc or DocPrior, and c is 1 unless Uncounted. X[k] is W[word,k],
// or with Burst B
//
//	X[k] = (m[k] + B[k]·W[word,k]) / (n[k] + B[k])
//
// where m counts the document's other tokens of the same word. The exponent
// is that of Responses. Burst goes with no other term.
type Terms struct {
	// DocPrior is documents × topics. Its values are from 0 to MaxPrior, and
	// each row has one of at least MinPrior; a row that does not still draws
	// topics in range.
	DocPrior Factor
	// Uncounted leaves the document's counts out. It needs a DocPrior.
	Uncounted bool
	// Burst has one value for each topic, in the range of a prior. It needs the
	// tokens of one word to be neighbours within each document.
	Burst []float32
	// Responses are what is observed of each document's mean topics.
	Responses *Responses
}

// Plain reports whether there are no terms.
func (t Terms) Plain() bool { return t.DocPrior == nil && t.Burst == nil && t.Responses == nil }

// Validate checks the terms of a pass over corpus.
func (t Terms) Validate(corpus *data.Corpus, topics int) error {
	return t.validate(corpus, topics, nil)
}

// validate checks the responses of only the listed documents, unless that is nil.
func (t Terms) validate(corpus *data.Corpus, topics int, only []int32) error {
	if t.Uncounted && t.DocPrior == nil {
		return errors.New("documents without counts need priors of their own")
	}
	if t.DocPrior != nil {
		if err := ValidateDocFactor(t.DocPrior, corpus, topics); err != nil {
			return err
		}
	}
	if t.Burst != nil {
		if t.DocPrior != nil || t.Responses != nil {
			return errors.New("burstiness goes with no other term")
		}
		if err := validatePriors("burstiness", t.Burst, topics); err != nil {
			return err
		}
	}
	if t.Responses != nil {
		return t.Responses.validate(corpus.Docs(), topics, only)
	}
	return nil
}

// validateNeighbours checks that each word's tokens lie together in each document, as Burst needs.
func validateNeighbours(corpus *data.Corpus) error {
	for d := range corpus.Docs() {
		if slices.IsSorted(corpus.Doc(d)) {
			continue
		}
		runs := slices.Compact(slices.Clone(corpus.Doc(d)))
		if slices.Sort(runs); len(slices.Compact(runs)) < len(runs) {
			return fmt.Errorf("burstiness needs the tokens of each word together, and document %d has some apart", d+1)
		}
	}
	return nil
}

// ValidateDocFactor checks that f is documents × topics.
func ValidateDocFactor(f Factor, corpus *data.Corpus, topics int) error {
	if f == nil {
		return errors.New("there is no factor for the documents")
	}
	if rows, cols := f.Shape(); rows != corpus.Docs() || cols != topics {
		return fmt.Errorf("a %d×%d factor does not hold %d documents of %d topics", rows, cols, corpus.Docs(), topics)
	}
	return nil
}

// Repeat marks, in the assignments of a bursty run, a token that repeats another
// of the same word and topic in its document. It counts in the document's topics,
// and not in the word-topic counts; nor does TableMean take it out of those.
//
// Once a sweep has drawn all of a word's tokens in a document, it marks them
// afresh: a token that follows m others of its topic k is a repeat with
// probability m / (m + B[k]·W[word,k]), for W with no own count taken out.
const Repeat = 1 << 15

// Responses give a document terms j, each the factor exp(a·s − b·s²/2) of its
// likelihood, where s = u·n/N for a row u of Weights. In the conditional,
// δ_jk = u[k]/N and s_j leaves out the token. A term with a = b = 0 is no term.
// The exponent may be far outside the range of exp: only its differences matter.
type Responses struct {
	// Weights has a column for each topic. It crosses the bus in every sweep.
	Weights *data.Dense
	// Offsets and Row give document d the terms i in [Offsets[d], Offsets[d+1]),
	// with the weights Row[i]. Where both are nil, every document has one term
	// for each row of Weights, in order.
	Offsets []int64
	Row     []int32
	// Linear and Quadratic are each term's a and b, and b is not negative.
	Linear, Quadratic []float32
}

// Of returns the range of document d's terms.
func (r *Responses) Of(d int) (lo, hi int64) {
	if r.Offsets == nil {
		return int64(d) * int64(r.Weights.Rows), int64(d+1) * int64(r.Weights.Rows)
	}
	return r.Offsets[d], r.Offsets[d+1]
}

// Slice returns the responses of documents [lo, hi), which are not none, or nil for nil.
func (r *Responses) Slice(lo, hi int) *Responses {
	if r == nil {
		return nil
	}
	first, _ := r.Of(lo)
	_, end := r.Of(hi - 1)
	part := &Responses{Weights: r.Weights, Linear: r.Linear[first:end], Quadratic: r.Quadratic[first:end]}
	if r.Offsets != nil {
		part.Row = r.Row[first:end]
		for _, offset := range r.Offsets[lo : hi+1] {
			part.Offsets = append(part.Offsets, offset-first)
		}
	}
	return part
}

// WeightsOf returns u for term i.
func (r *Responses) WeightsOf(i int64) []float32 {
	if r.Offsets == nil {
		return r.Weights.Row(int(i % int64(r.Weights.Rows)))
	}
	return r.Weights.Row(int(r.Row[i]))
}

// Validate checks the responses of that many documents.
func (r *Responses) Validate(docs, topics int) error { return r.validate(docs, topics, nil) }

var errResponseOffsets = errors.New("the responses do not match their offsets")

func (r *Responses) validate(docs, topics int, only []int32) error {
	if r.Weights == nil || r.Weights.Rows < 1 {
		return errors.New("the responses have no weights")
	}
	if err := ValidateCopy(r.Weights, r.Weights.Rows, topics); err != nil {
		return err
	}
	terms := docs * r.Weights.Rows
	if r.Offsets != nil || r.Row != nil {
		terms = len(r.Row)
		if len(r.Offsets) != docs+1 || r.Offsets[0] != 0 || r.Offsets[docs] != int64(terms) || only == nil && !slices.IsSorted(r.Offsets) {
			return errResponseOffsets
		}
	}
	if len(r.Linear) != terms || len(r.Quadratic) != terms {
		return fmt.Errorf("there are %d and %d coefficients for %d responses", len(r.Linear), len(r.Quadratic), terms)
	}
	if only == nil || r.Offsets == nil {
		if !finite(r.Weights.Values) {
			return errCoefficient
		}
	}
	if only == nil {
		return r.validateTerms(0, int64(terms))
	}
	for _, d := range only {
		lo, hi := r.Of(int(d))
		if err := r.validateTerms(lo, hi); err != nil {
			return err
		}
		for i := lo; i < hi && r.Offsets != nil; i++ {
			if !finite(r.WeightsOf(i)) {
				return errCoefficient
			}
		}
	}
	return nil
}

// validateTerms checks the terms in [lo, hi), but not their weights.
func (r *Responses) validateTerms(lo, hi int64) error {
	if lo < 0 || hi < lo || hi > int64(len(r.Linear)) {
		return errResponseOffsets
	}
	if r.Offsets != nil && slices.ContainsFunc(r.Row[lo:hi], func(row int32) bool { return row < 0 || int(row) >= r.Weights.Rows }) {
		return errors.New("a response names weights that do not exist")
	}
	if !finite(r.Linear[lo:hi]) || !within(r.Quadratic[lo:hi], 0, math.MaxFloat32) {
		return errCoefficient
	}
	return nil
}

var errCoefficient = errors.New("a response's weight or coefficient is not a number in range")

// finite reports whether no value is infinite or NaN. It takes two at a time:
// an exponent of all ones carries into the sign when 1 is added to it.
func finite(values []float32) bool {
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	var carries uint64
	b := raw.Bytes(values)
	for ; len(b) >= 32; b = b[32:] {
		pair := func(i int) uint64 { return binary.NativeEndian.Uint64(b[8*i:])&exponents + ones }
		carries |= pair(0) | pair(1) | pair(2) | pair(3)
	}
	return carries&signs == 0 && within(values[len(values)&^7:], -math.MaxFloat32, math.MaxFloat32)
}

// within reports whether every value is from lo to hi, which NaN is not.
func within(values []float32, lo, hi float32) bool {
	for _, v := range values {
		if !(v >= lo && v <= hi) {
			return false
		}
	}
	return true
}
