package modeltest

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// textChecks are for a model of words.
func (s subject) textChecks(t *testing.T) {
	t.Run("empty documents", s.checkEmpty)
	t.Run("a long document", s.checkLongDocument)
	t.Run("billions of tokens", s.checkBillions)
	if scores, err := s.model.Score(t.Context(), s.backend, s.set.Slice(0, 4)); err != nil || !math.IsNaN(models.ScoreOf(scores, "perplexity")) {
		t.Run("uniform perplexity", s.checkUniform)
	}
	// A factorisation's alpha is the shape of a gamma prior.
	if summary := &s.model.Common().Summary; summary.Component == "topic" && summary.Factors == nil && s.has("alpha") {
		t.Run("priors", s.checkPriors)
	}
}

// gibbsTopics returns the counts and Dirichlet priors of a model that keeps them, or nil.
func gibbsTopics(model models.Model) *topic.Topics {
	if sampled, ok := model.(topic.Sampled); ok {
		return sampled.GibbsTopics()
	}
	return nil
}

// column returns the values of a prediction's column, or nil.
func column(p *models.Prediction, name string) []float64 {
	for _, c := range p.Columns {
		if c.Name == name {
			return c.Values
		}
	}
	return nil
}

func total(values []float32) (sum float64) {
	for _, v := range values {
		sum += float64(v)
	}
	return sum
}

// checkEmpty empties one document among others. It must keep its row, and a
// model of mixtures must give it the prior.
func (s subject) checkEmpty(t *testing.T) {
	set := s.set.Slice(0, 3)
	set.Corpus = data.NewCorpus(set.Cols(), set.Corpus.Doc(0), nil, set.Corpus.Doc(2))
	p, m := s.predict(t, s.model, set), s.model.Common()
	if len(p.Best) != 3 || !slices.Equal(resultOf(p, 0), resultOf(s.whole, 0)) || !slices.Equal(resultOf(p, 2), resultOf(s.whole, 2)) {
		t.Fatal("the rows around an empty one have moved or changed")
	}
	if tokens := column(p, "tokens"); tokens != nil && tokens[1] != 0 || p.Best[1] != -1 {
		t.Errorf("an empty document has the leading component %d, and the token counts are %v", p.Best[1], tokens)
	}
	if p.Weights == nil || m.Summary.Factors != nil || math.Abs(total(p.Weights.Row(0))-1) > 1e-5 { // They are no mixtures.
		return
	}
	got := p.Weights.Row(1)
	if !(math.Abs(total(got)-1) < 1e-5 && slices.Min(got) > 0) {
		t.Errorf("an empty document has the mixture %v", got)
	}
	// Under side data, or layers of topics, a document has a prior of its own.
	if topics := gibbsTopics(s.model); topics != nil && !s.spec.Side.Has(models.SideCovariates|models.SideTimes) {
		for k, alpha := range topics.Priors.Doc {
			if want := float64(alpha) / topics.Priors.DocSum(); !(math.Abs(float64(got[k])-want) < 1e-5) {
				t.Fatalf("an empty document has the mixture %v, under the prior %v", got, topics.Priors.Doc)
			}
		}
	}
}

// checkLongDocument gives one word a count that is 4 in 16 bits, and so less than another's.
func (s subject) checkLongDocument(t *testing.T) {
	const often, seldom = 1<<16 + 4, 60
	long := slices.Concat(make([]uint32, often), slices.Repeat([]uint32{1}, seldom))
	set := s.spec.Side.Generate(docs(4, long, []uint32{0, 1, 2}, []uint32{2, 3}, []uint32{3, 2}), 0)
	model, err := s.fitOddity(t, oddity{set: set, size: 1, iterations: 1})
	must(t, err)
	p, err := model.Predict(t.Context(), s.backend, set, models.PredictOptions{Iterations: 1})
	if err != nil { // The model takes no number of passes.
		p = s.predict(t, model, set)
	}
	s.set = set
	s.checkSound(t, model, p)
	m := model.Common()
	if tokens := column(p, "tokens"); tokens != nil && tokens[0] != often+seldom {
		t.Errorf("a document of %d tokens is said to have %v", often+seldom, tokens[0])
	}
	if want := int64(len(set.Corpus.Words)); m.Summary.Tokens != 0 && m.Summary.Tokens != want {
		t.Errorf("the model counts %d tokens of %d", m.Summary.Tokens, want)
	}
	// The two words tie in a model that ranks them by the rows that have them.
	if weights := m.Components.Row(0); !m.Summary.Signed() && !(weights[0] >= weights[1]) {
		t.Errorf("words that occur %d and %d times have the weights %v", often, seldom, weights[:2])
	}
}

// checkBillions gives counts that add up to more than 2³². A model that works on
// counts must add them up, and one that needs each token must plan for them all.
func (s subject) checkBillions(t *testing.T) {
	const rows, cols = 300, 4
	const tokens int64 = rows * data.MaxDocTokens
	counts := &data.Sparse{Cols: cols, Offsets: []int64{0}}
	for r := range uint32(rows) {
		counts.Index, counts.Values = append(counts.Index, r%2, 2+r%2), append(counts.Values, data.MaxDocTokens-1, 1)
		counts.Offsets = append(counts.Offsets, int64(len(counts.Values)))
	}
	s.set = s.spec.Side.Generate(&data.Set{Sparse: counts, Schema: data.Schema{Columns: []string{"a", "b", "c", "d"}}}, 0)
	limitMemory(t, 1<<30)
	model, err := s.fitOddity(t, oddity{set: s.set, size: 2})
	if isRefusal(err) && strings.Contains(err.Error(), fmt.Sprint(tokens)) {
		return
	}
	must(t, err)
	p := s.predict(t, model, s.set)
	s.checkSound(t, model, p)
	if got := model.Common().Summary.Tokens; got != 0 && got != tokens {
		t.Errorf("the model counts %d tokens of %d", got, tokens)
	}
}

// checkUniform fits one topic to words that are all equally common.
func (s subject) checkUniform(t *testing.T) {
	const words = 6
	set := s.spec.Side.Generate(docs(words, slices.Repeat([][]uint32{{0, 1, 2, 3, 4, 5}}, 8)...), 0)
	model, err := s.fitOddity(t, oddity{set: set, size: 1})
	must(t, err)
	if s.has("hidden") { // A network only nears the uniform model, but is that with no weights.
		model, err = s.load(withFloats(t, saved(t, model), func(float64) float64 { return 0 }))
		must(t, err)
		copy(model.Common().Components.Values, slices.Repeat([]float32{1.0 / words}, words))
	}
	if topics := gibbsTopics(model); topics != nil {
		if topics.Burst != nil { // The words that a document has used would be likelier.
			topics.Burst = []float32{kernels.MaxPrior}
		}
		if shape := topics.Priors.Shape; shape != nil && shape.Cells != nil { // Drawn priors would differ by word.
			topics.Priors.Shape = nil
		}
	}
	scores, err := model.Score(t.Context(), s.backend, set)
	if got := models.ScoreOf(scores, "perplexity"); err != nil || !(math.Abs(got/words-1) < 1e-5) {
		t.Errorf("a uniform model of %d words has the perplexity %v: %v", words, got, err)
	}
}

// checkPriors checks that --alpha is each topic's own, and that the facts give
// where it started and where it ended.
func (s subject) checkPriors(t *testing.T) {
	const alpha = 0.37
	on := s
	on.set = s.head()
	model, err := on.fit(t.Context(), t, func(config models.Config, opts *train.Options) {
		must(t, models.Set(config, "alpha", fmt.Sprint(alpha)))
		if opts.Iterations = 1; s.has("fixed-priors") {
			must(t, models.Set(config, "fixed-priors", "true"))
		}
	})
	must(t, err)
	if facts := fmt.Sprint(model.Common().Summary.Facts); !strings.Contains(facts, fmt.Sprint(alpha, " per topic")) {
		t.Errorf("alpha was given as %v, and the facts are %s", alpha, facts)
	}
	if topics := gibbsTopics(model); topics != nil && s.has("fixed-priors") && !(math.Abs(topics.Priors.DocSum()/(size*alpha)-1) < 1e-3) {
		t.Errorf("alpha was fixed at %v for each topic, and is %v", alpha, topics.Priors.Doc)
	}
	if topics := gibbsTopics(s.model); topics != nil {
		must(t, topics.Priors.Validate(s.model.Common().Size(), topics.Counts.Words()))
		checkAlphaIsShown(t, s.model.Common().Summary.Facts, topics.Priors)
	}
}

var number = regexp.MustCompile(`\d[\d.]*(e[-+]\d+)?`)

// checkAlphaIsShown looks for the final α: its sum, or its mean, or a range around that.
func checkAlphaIsShown(t *testing.T, facts []models.Fact, priors kernels.Priors) {
	sum := priors.DocSum()
	mean := sum / float64(len(priors.Doc))
	for _, fact := range facts {
		if !strings.Contains(fact.Text, " per topic") {
			continue
		}
		_, end, learned := strings.Cut(fact.Text, "learned")
		if !learned {
			end = fact.Text
		}
		least, most := math.Inf(1), 0.0
		for _, text := range number.FindAllString(end, -1) {
			v, err := strconv.ParseFloat(text, 64)
			must(t, err)
			if least, most = min(least, v), max(most, v); math.Abs(v/sum-1) < 0.01 || least < 1.01*mean && 0.99*mean < most {
				return
			}
		}
	}
	t.Errorf("alpha ended as %v, and the facts are %s", priors.Doc, facts)
}
