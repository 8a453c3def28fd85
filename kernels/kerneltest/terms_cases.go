package kerneltest

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// problem is a corpus with assignments, and all that a sweep over it needs.
type problem struct {
	corpus *data.Corpus
	z      []uint16
	priors kernels.Priors
	// terms lacks its DocPrior until on has put docPrior on a backend.
	terms    kernels.Terms
	docPrior *data.Dense
}

func (p problem) spec(seed uint64) kernels.TokenSpec {
	return kernels.TokenSpec{Corpus: p.corpus, Topics: len(p.priors.Doc), Seed: seed, Bursty: p.terms.Burst != nil}
}

func (p problem) sweep(iteration int) kernels.Sweep {
	return kernels.Sweep{Iteration: iteration, Priors: p.priors, Terms: p.terms}
}

// withFactor puts values on a backend, and closes the factor after use.
func withFactor(b TokenBackend, values *data.Dense, use func(kernels.Factor) error) error {
	f, err := b.NewFactor(values.Rows, values.Cols)
	if err != nil {
		return err
	}
	if err = f.Upload(values); err == nil {
		err = use(f)
	}
	return errors.Join(err, f.Close())
}

// on lends use the problem with its documents' priors on b.
func (p problem) on(b TokenBackend, use func(problem) error) error {
	if p.docPrior == nil {
		return use(p)
	}
	return withFactor(b, p.docPrior, func(f kernels.Factor) error {
		p.terms.DocPrior = f
		return use(p)
	})
}

// slice returns the problem of documents lo to hi-1.
func (p problem) slice(lo, hi int) problem {
	p.corpus, p.z = p.corpus.Slice(lo, hi), p.z[p.corpus.Offsets[lo]:p.corpus.Offsets[hi]]
	if a := p.docPrior; a != nil {
		p.docPrior = &data.Dense{Rows: hi - lo, Cols: a.Cols, Values: a.Values[lo*a.Cols : hi*a.Cols]}
	}
	if r := p.terms.Responses; r != nil {
		first, _ := r.Of(lo)
		_, end := r.Of(hi - 1)
		part := kernels.Responses{Weights: r.Weights, Linear: r.Linear[first:end], Quadratic: r.Quadratic[first:end]}
		if r.Offsets != nil {
			part.Row = r.Row[first:end]
			for _, offset := range r.Offsets[lo : hi+1] {
				part.Offsets = append(part.Offsets, offset-first)
			}
		}
		p.terms.Responses = &part
	}
	return p
}

// changed returns the problem with other priors and terms. Those that a model
// may change in place, it changes in place.
func (p problem) changed() (problem, error) {
	p.priors.Doc, p.priors.Word = slices.Clone(p.priors.Doc), min(2*p.priors.Word, kernels.MaxPrior)
	slices.Reverse(p.priors.Doc)
	if s := p.priors.Shape; s != nil && s.Topics != nil { // The other shapes stay, under the new β.
		p.priors.Shape = &kernels.WordShape{Groups: s.Groups, Words: s.Words, Topics: slices.Clone(s.Topics)}
		slices.Reverse(p.priors.Shape.Topics)
	}
	slices.Reverse(p.terms.Burst)
	if r := p.terms.Responses; r != nil {
		slices.Reverse(r.Weights.Values)
		slices.Reverse(r.Linear)
		slices.Reverse(r.Quadratic)
	}
	if p.docPrior == nil {
		return p, nil
	}
	slices.Reverse(p.docPrior.Values)
	return p, p.terms.DocPrior.Upload(p.docPrior)
}

// A feature adds a term or a shape to a problem.
type feature func(*problem, *rand.Rand)

// spread returns n values whose logarithms are uniform between those of lo and hi.
func spread(r *rand.Rand, n int, lo, hi float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(lo * math.Pow(hi/lo, r.Float64()))
	}
	return values
}

func (p *problem) shape() *kernels.WordShape {
	if p.priors.Shape == nil {
		p.priors.Shape = &kernels.WordShape{}
	}
	return p.priors.Shape
}

// grouped makes a group of one word, and two larger ones. The first seldom has an odd topic.
func grouped(p *problem, r *rand.Rand) {
	for i, w := range p.corpus.Words {
		if w < 3 && r.IntN(8) > 0 {
			p.z[i] &^= 1
		}
	}
	p.shape().Groups = []int{0, 3, 4, p.corpus.Vocabulary}
}

func byWord(p *problem, r *rand.Rand) { p.shape().Words = spread(r, p.corpus.Vocabulary, 0.05, 9) }

func byTopic(p *problem, r *rand.Rand) { p.shape().Topics = spread(r, len(p.priors.Doc), 0.05, 9) }

func byCell(p *problem, r *rand.Rand) {
	words, topics := p.corpus.Vocabulary, len(p.priors.Doc)
	p.shape().Cells = &data.Dense{Rows: words, Cols: topics, Values: spread(r, words*topics, 0.02, 9)}
}

// ownPriors gives each document uneven priors, some of them 0, of a size of its own.
func ownPriors(p *problem, r *rand.Rand) {
	topics := len(p.priors.Doc)
	p.docPrior = data.NewDense(p.corpus.Docs(), topics)
	for d := range p.docPrior.Rows {
		row, size := p.docPrior.Row(d), math.Pow(100, r.Float64())/float64(topics)
		copy(row, spread(r, topics, size/300, size*3))
		for range topics / 3 {
			row[r.IntN(topics)] = 0
		}
		row[r.IntN(topics)] += float32(size) * float32(topics) / 8
	}
}

func uncounted(p *problem, r *rand.Rand) {
	ownPriors(p, r)
	p.terms.Uncounted = true
}

// bursty brings each word's tokens together, in either order of the words, and
// marks half of those that may be repeats.
func bursty(p *problem, r *rand.Rand) {
	p.terms.Burst = spread(r, len(p.priors.Doc), 0.3, 100)
	for d := range p.corpus.Docs() {
		words, z := p.corpus.Doc(d), p.z[p.corpus.Offsets[d]:]
		if slices.Sort(words); d%3 == 0 {
			slices.Reverse(words)
		}
		for i, w := range words {
			if slices.Contains(z[slices.Index(words, w):i], z[i]) && r.IntN(2) == 0 {
				z[i] |= kernels.Repeat
			}
		}
	}
}

// responses gives the documents terms with that many rows of weights: one for each
// row or, if listed, from none to eleven. The weights lie about the given centre.
// Each term moves a draw's exponent by about strength.
func responses(rows int, listed bool, centre, strength float64) feature {
	return func(p *problem, r *rand.Rand) {
		all := &kernels.Responses{Weights: data.NewDense(rows, len(p.priors.Doc))}
		for i := range all.Weights.Values {
			all.Weights.Values[i] = float32(centre + r.NormFloat64())
		}
		if listed {
			all.Offsets = []int64{0}
		}
		for d := range p.corpus.Docs() {
			terms, length := rows, float64(len(p.corpus.Doc(d)))
			if listed {
				terms = d * 5 % 12
				all.Offsets = append(all.Offsets, all.Offsets[d]+int64(terms))
			}
			for range terms {
				size := strength * length * float64(min(r.IntN(6), 1)) // Some terms are none.
				quadratic := size * 2 * r.Float64() / (1 + centre)
				all.Linear = append(all.Linear, float32(size*r.NormFloat64()+quadratic*centre))
				all.Quadratic = append(all.Quadratic, float32(quadratic))
				if listed {
					all.Row = append(all.Row, r.Int32N(int32(rows)))
				}
			}
		}
		p.terms.Responses = all
	}
}

// termCase is a kind of model, and the numbers of topics to try it at.
type termCase struct {
	name     string
	topics   []int
	features []feature
}

// The numbers of topics lie on both sides of the backends' changes of method.
// The first gets the most checks.
var termCases = []termCase{
	{"groups", []int{5, 49, 2049}, []feature{grouped}},
	{"words", []int{66}, []feature{byWord}},
	{"topics", []int{33}, []feature{byTopic}},
	{"words by topics", []int{17, 257}, []feature{grouped, byWord, byTopic}},
	{"cells", []int{48, 301}, []feature{grouped, byCell}},
	{"own priors", []int{65, 1, 31, 2049}, []feature{ownPriors}},
	{"own priors and cells", []int{9, 129}, []feature{ownPriors, byCell}},
	{"uncounted", []int{49, 2, 47, 401, 2049}, []feature{uncounted}},
	{"uncounted in groups", []int{100}, []feature{uncounted, grouped, byWord}},
	{"bursty", []int{49, 1, 3, 48, 300, 2049}, []feature{bursty}},
	{"bursty words", []int{20, 131}, []feature{grouped, byWord, byTopic, bursty}},
	{"one response", []int{7, 1, 128, 2049}, []feature{responses(1, false, 0, 1)}},
	{"many responses", []int{11, 129}, []feature{responses(17, false, 0, 0.25)}},
	{"listed responses", []int{16, 257}, []feature{responses(37, true, 0, 0.4)}},
	{"large exponents", []int{10, 70}, []feature{responses(2, false, 300, 1)}},
	{"huge differences", []int{10, 70}, []feature{responses(3, true, 0, 200), ownPriors}},
	{"every term", []int{12, 99}, []feature{responses(2, false, 0, 1), uncounted, grouped, byCell}},
}

// build returns a problem of about that many tokens, or fewer at many topics.
func (c termCase) build(topics, tokens int) problem {
	const words = 40
	tokens = min(tokens, 4e5/topics)
	beta := max(float32(tokens)/float32(words*topics), 0.02) // as weighty as the counts
	p := tokenCase{topics: topics, words: words, alpha: 4 / float32(topics), beta: beta, longest: 3}.build(tokens)
	r := rand.New(rand.NewPCG(uint64(topics), 11))
	for _, add := range c.features {
		add(&p, r)
	}
	return p
}
