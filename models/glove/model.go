package glove

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Model is fitted word vectors. Components holds them as dimensions × words.
type Model struct {
	*models.Fitted
	// Words and Contexts are words × (dimensions + 1): w and c, each with its bias last.
	Words, Contexts *data.Dense
	// Counts is each word's number of tokens in the training text.
	Counts []int64
	state
	config Config
	// vectors is w + c, and usual its mean over the training tokens.
	vectors *data.Dense
	usual   []float32
}

// state is what a fit found out about its input.
type state struct {
	// Shuffled says that the input was a bag of words.
	Shuffled bool `json:"shuffled"`
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// join derives the vectors from the factors.
func (m *Model) join() {
	m.vectors = data.NewDense(m.Words.Rows, m.Words.Cols-1)
	sums, tokens := make([]float64, m.vectors.Cols), 0.0
	for w, count := range m.Counts {
		row, words, contexts := m.vectors.Row(w), m.Words.Row(w), m.Contexts.Row(w)
		tokens += float64(count)
		for k := range row {
			row[k] = words[k] + contexts[k]
			sums[k] += float64(count) * float64(row[k])
		}
	}
	for _, sum := range sums {
		m.usual = append(m.usual, float32(sum/max(tokens, 1)))
	}
}

// Embedding implements models.Embedder.
func (m *Model) Embedding() *models.Embedding {
	return &models.Embedding{Schema: &m.Schema, Vectors: m.vectors, Counts: m.Counts}
}

// Tables lists the nearest words of the most frequent ones.
func (m *Model) Tables() []models.Table { return []models.Table{m.Embedding().Table()} }

// place returns each document's mean vector. It costs far less than a transfer to a GPU.
func (m *Model) place(corpus *data.Corpus, threads int) *data.Dense {
	const span = 4096 // Longer sums would lose small terms to rounding.
	out := data.NewDense(corpus.Docs(), m.vectors.Cols)
	vector := func(values []float32) blas32.Vector { return blas32.Vector{N: len(values), Data: values, Inc: 1} }
	parallel.Ranges(threads, out.Rows, 16, func(_, lo, hi int) {
		part := make([]float32, out.Cols)
		for d := lo; d < hi; d++ {
			for words := range slices.Chunk(corpus.Doc(d), span) {
				clear(part)
				for _, w := range words {
					blas32.Axpy(1, vector(m.vectors.Row(int(w))), vector(part))
				}
				blas32.Axpy(1/float32(len(corpus.Doc(d))), vector(part), vector(out.Row(d)))
			}
		}
	})
	return out
}

// summarize goes through the training documents a few at a time.
func (m *Model) summarize(set *data.Set, corpus *data.Corpus, threads int) models.Summary {
	s, step := models.NewSummarizer(set, m.vectors.Cols), 1<<20/m.vectors.Cols
	for lo := 0; lo < corpus.Docs(); lo += step {
		placed := m.place(corpus.Slice(lo, min(lo+step, corpus.Docs())), threads)
		for d := range placed.Rows {
			s.AddScores(lo+d, placed.Row(d))
		}
	}
	summary := s.ScoresSummary()
	summary.Component, summary.Words, summary.Tokens = "dimension", true, int64(len(corpus.Words))
	summary.Factors = &models.Factors{Signed: true, Measure: "documents' squared length"}
	return summary
}

func (m *Model) tokens(ctx context.Context, set *data.Set) (*data.Corpus, error) {
	if err := cmp.Or(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, err
	}
	return set.Tokens()
}

// Predict gives each document's vector, the mean of its tokens', as its weights, and
// the dimension on which it is farthest above the training text. One with no known
// word has zeros and no such dimension.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	corpus, err := m.tokens(ctx, set)
	if err != nil {
		return nil, err
	}
	placed, lengths := m.place(corpus, kernels.HostThreads(backend)), make([]float64, corpus.Docs())
	for d := range lengths {
		lengths[d] = float64(len(corpus.Doc(d)))
	}
	return &models.Prediction{Best: models.LeadingScores(placed, m.usual), Weights: placed, Columns: []models.Column{{Name: "tokens", Values: lengths}}}, nil
}

// Score returns the loss on the pairs of set, counted and weighted as in the fit. A
// text of another length has other counts, so every fitted value is first moved by the
// one constant that suits it best. On the training text that constant is 0.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) (_ []models.Score, err error) {
	corpus, err := m.tokens(ctx, set)
	if err != nil {
		return nil, err
	}
	if !m.Shuffled && isBag(set) {
		return nil, errors.New("the model was fitted to words in their order, which a bag of words lacks, as does a corpus prepared with other words: give the text itself")
	}
	pairs, err := m.config.countPairs(ctx, corpus, m.Shuffled, kernels.HostThreads(backend))
	if err != nil {
		return nil, err
	}
	defer releasePairs(pairs)
	if len(pairs.Index) == 0 {
		return nil, errors.New("no document has two words that the model knows, so there are no pairs to score")
	}
	t, err := newTrainer(backend, pairs, &m.config)
	defer func() { err = errors.Join(err, t.open.Close()) }()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(t.factors[0].Upload(m.Words), t.factors[1].Upload(m.Contexts), t.refine(0, 0)); err != nil {
		return nil, err
	}
	squares, total, err := t.sumErrors()
	if err != nil {
		return nil, err
	}
	weight := 0.0
	for _, w := range pairs.Weights {
		weight += float64(w)
	}
	return []models.Score{{Name: "loss", Value: t.loss(max(squares-total*total/weight, 0)), Minimize: true}}, nil
}

const (
	wordsMember    = "word_factor"
	contextsMember = "context_factor"
	countsMember   = "word_counts"
	stateMember    = "input"
)

// Encode stores the factors, the words' counts and whether the input was shuffled.
func (m *Model) Encode(f *modelfile.File) {
	modelfile.PutDense(f, wordsMember, m.Words)
	modelfile.PutDense(f, contextsMember, m.Contexts)
	modelfile.Put(f, countsMember, m.Counts)
	f.PutJSON(stateMember, m.state)
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m, words, cols := &Model{Fitted: fitted}, fitted.Schema.Width, fitted.Size()+1
	if err := cmp.Or(json.Unmarshal(m.Config, &m.config), m.config.validate()); err != nil {
		return nil, fmt.Errorf("its settings: %w", err)
	}
	var errs [3]error
	m.Words, errs[0] = modelfile.GetDense(f, wordsMember, words, cols)
	m.Contexts, errs[1] = modelfile.GetDense(f, contextsMember, words, cols)
	m.Counts, errs[2] = modelfile.Get[int64](f, countsMember, words)
	if err := cmp.Or(cmp.Or(errs[:]...), f.GetJSON(stateMember, &m.state)); err != nil {
		return nil, err
	}
	if m.join(); m.config.Dimensions != m.Size() || slices.Min(m.Counts) < 0 {
		return nil, errors.New("its settings or its words' counts do not match its vectors")
	}
	if err := cmp.Or(m.Words.Validate(), m.Contexts.Validate(), m.vectors.Validate()); err != nil {
		return nil, fmt.Errorf("its vectors: %w", err)
	}
	return m, nil
}
