package cpu

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

// termMaker makes up terms and shapes for a corpus.
type termMaker struct {
	*rand.Rand
	corpus *data.Corpus
	topics int
}

// around returns n values whose logarithms are normal about that of middle.
func (m termMaker) around(middle, spread float64, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(middle * math.Exp(spread*m.NormFloat64()))
	}
	return values
}

func (m termMaker) signed(spread float64, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(spread * m.NormFloat64())
	}
	return values
}

func (m termMaker) docPrior() kernels.Factor {
	docs := m.corpus.Docs()
	f, err := kernels.UploadFactor(New(1), &data.Dense{Rows: docs, Cols: m.topics, Values: m.around(0.1, 1, docs*m.topics)})
	if err != nil {
		panic(err)
	}
	return f
}

func (m termMaker) responses(rows, terms int) *kernels.Responses {
	weights := &data.Dense{Rows: rows, Cols: m.topics, Values: m.signed(2, rows*m.topics)}
	return &kernels.Responses{Weights: weights, Linear: m.signed(5, terms), Quadratic: m.around(3, 1, terms)}
}

func (m termMaker) shared(terms int) *kernels.Responses {
	return m.responses(terms, terms*m.corpus.Docs())
}

// listed gives each document up to most terms.
func (m termMaker) listed(most int) *kernels.Responses {
	offsets, rows := []int64{0}, []int32{}
	for range m.corpus.Docs() {
		for range m.IntN(most + 1) {
			rows = append(rows, m.Int32N(int32(m.corpus.Docs())))
		}
		offsets = append(offsets, int64(len(rows)))
	}
	r := m.responses(m.corpus.Docs(), len(rows))
	r.Offsets, r.Row = offsets, rows
	return r
}

func (m termMaker) product() *kernels.WordShape {
	return &kernels.WordShape{Words: m.around(1, 0.5, m.corpus.Vocabulary), Topics: m.around(1, 0.5, m.topics)}
}

func (m termMaker) cells() *kernels.WordShape {
	words := m.corpus.Vocabulary
	return &kernels.WordShape{Cells: &data.Dense{Rows: words, Cols: m.topics, Values: m.around(1, 0.5, words*m.topics)}}
}

func (m termMaker) grouped(s *kernels.WordShape) *kernels.WordShape {
	s.Groups = slices.Compact([]int{0, m.corpus.Vocabulary / 3, m.corpus.Vocabulary})
	return s
}

// termCases add each kind of term to a sweep.
var termCases = []struct {
	name string
	add  func(m termMaker, s *kernels.Sweep)
}{
	{"plain", func(termMaker, *kernels.Sweep) {}},
	{"prior", func(m termMaker, s *kernels.Sweep) { s.DocPrior = m.docPrior() }},
	{"uncounted", func(m termMaker, s *kernels.Sweep) { s.DocPrior, s.Uncounted = m.docPrior(), true }},
	{"burst", func(m termMaker, s *kernels.Sweep) { s.Burst = m.around(50, 1, m.topics) }},
	{"shared1", func(m termMaker, s *kernels.Sweep) { s.Responses = m.shared(1) }},
	{"shared20", func(m termMaker, s *kernels.Sweep) { s.Responses = m.shared(20) }},
	{"listed", func(m termMaker, s *kernels.Sweep) { s.Responses = m.listed(8) }},
	{"product", func(m termMaker, s *kernels.Sweep) { s.Priors.Shape = m.product() }},
	{"groups", func(m termMaker, s *kernels.Sweep) { s.Priors.Shape = m.grouped(m.product()) }},
	{"cells", func(m termMaker, s *kernels.Sweep) { s.DocPrior, s.Priors.Shape = m.docPrior(), m.cells() }},
	{"burst+cells", func(m termMaker, s *kernels.Sweep) {
		s.Burst, s.Priors.Shape = m.around(1, 2, m.topics), m.grouped(m.cells())
	}},
}

// runsCorpus has runs of one word, of which a few are too long for the bursty loop.
func runsCorpus(r *rand.Rand, docs, words int) *data.Corpus {
	all := make([][]uint32, docs)
	for d := range all {
		for _, w := range r.Perm(words)[:r.IntN(min(words, 25)+1)] {
			n := 1 + int(r.ExpFloat64()*r.ExpFloat64()*2)
			if r.IntN(300) == 0 {
				n += 250
			}
			all[d] = append(all[d], slices.Repeat([]uint32{uint32(w)}, n)...)
		}
	}
	return data.NewCorpus(words, all...)
}

func TestTermsDrawTheSameOnEveryProcessorThreadCountAndSubset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		m := termMaker{r, runsCorpus(r, 1+r.IntN(40), 1+r.IntN(80)), 1 + r.IntN(40)}
		s := kernels.Sweep{Priors: kernels.Priors{Doc: m.around(0.1, 1, m.topics), Word: m.around(0.1, 2, 1)[0]}, Table: kernels.Table(r.IntN(4) / 3)}
		c, form := termCases[r.IntN(len(termCases))], tableForm(r.IntN(3))
		c.add(m, &s)
		subsets := [][]int32{{}, {}}
		for d := range m.corpus.Docs() {
			i := r.IntN(2)
			subsets[i] = append(subsets[i], int32(d))
		}
		sweep := func(b *Backend, subsets ...[]int32) []uint16 {
			run, err := b.OpenTokens(kernels.TokenSpec{Corpus: m.corpus, Topics: m.topics, Bursty: s.Burst != nil})
			for s.Iteration = 1; s.Iteration <= 2; s.Iteration++ {
				for i := 0; i < len(subsets) && err == nil; i++ {
					s.Docs, s.KeepTable = subsets[i], i > 0
					err = run.Sweep(s)
				}
			}
			if err != nil {
				t.Fatal(err)
			}
			return run.(*tokenRun).z
		}
		want := sweep(&Backend{threads: 1, isa: Portable, form: form}, nil)
		for i, isa := range ISAs() {
			if !slices.Equal(sweep(&Backend{threads: 2 + i, isa: isa, form: form}, subsets...), want) {
				t.Fatalf("%s: %s by subsets differs from portable Go in one sweep", c.name, isa)
			}
		}
	})
}

// One instruction set stands for all, since they draw the same topics.
func TestTokenTermsConform(t *testing.T) {
	for form, name := range formNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kerneltest.TokenTerms(t, &Backend{threads: 3, isa: New(1).isa, form: form}, kerneltest.TokenEffort{Tokens: 8000, Sweeps: 8000})
		})
	}
}

// These reach the draws that the sparse loop leaves to Go, and a kept table
// that has to change its form.
func TestRarePathsDrawFromTheConditional(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	mixed := termMaker{r, runsCorpus(r, 300, 400), 12}
	long := termMaker{r, data.NewCorpus(2, slices.Repeat([][]uint32{slices.Concat(make([]uint32, 300), []uint32{1, 1})}, 20)...), 12}
	loose := mixed.grouped(mixed.cells())
	loose.Cells.Values = mixed.around(1, 2.5, len(loose.Cells.Values))
	for name, c := range map[string]struct {
		termMaker
		shape *kernels.WordShape
		terms kernels.Terms
		form  tableForm
	}{
		"long runs":              {long, nil, kernels.Terms{Burst: long.around(50, 1, 12)}, sparseForm},
		"long dense runs":        {long, nil, kernels.Terms{Burst: long.around(50, 1, 12)}, denseForm},
		"rejected floors":        {mixed, loose, kernels.Terms{}, sparseForm},
		"rejected bursty floors": {mixed, loose, kernels.Terms{Burst: mixed.around(1, 1, 12)}, sparseForm},
		"kept sparse table":      {mixed, loose, kernels.Terms{Responses: mixed.listed(3)}, sparseForm},
	} {
		t.Run(name, func(t *testing.T) {
			spec := kernels.TokenSpec{Corpus: c.corpus, Topics: c.topics, Bursty: c.terms.Burst != nil}
			run, err := (&Backend{threads: 2, isa: New(1).isa, form: c.form}).OpenTokens(spec)
			must(t, err)
			s := kernels.Sweep{Priors: kernels.Priors{Doc: c.around(0.5, 1, 12), Word: 1, Shape: c.shape}, Docs: []int32{}}
			s.Burst = c.terms.Burst
			s.Counts, err = run.Counts()
			must(t, errors.Join(err, run.Sweep(s)))
			z := run.(*tokenRun).z
			before := slices.Clone(z)
			s.Terms, s.Docs, s.KeepTable = c.terms, nil, true
			must(t, run.Sweep(s))
			must(t, kerneltest.JudgeSweep(c.corpus, s, before, z))
		})
	}
}
