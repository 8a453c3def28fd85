package kernels_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// sized is a factor that has only a shape.
type sized struct {
	kernels.Factor
	rows, cols int
}

func (f sized) Shape() (rows, cols int) { return f.rows, f.cols }

var notANumber = float32(math.NaN())

func expectRefusal(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestSweepValidation(t *testing.T) {
	type sweep = kernels.Sweep
	cells := func(values ...float32) *data.Dense {
		return &data.Dense{Rows: len(values) / 2, Cols: 2, Values: values}
	}
	for name, c := range map[string]struct {
		change func(*sweep)
		want   string
	}{
		"as it is":           {func(*sweep) {}, ""},
		"no prior to count":  {func(s *sweep) { s.DocPrior = nil }, "priors of their own"},
		"a prior too wide":   {func(s *sweep) { s.DocPrior = sized{rows: 2, cols: 3} }, "2×3 factor"},
		"burstiness":         {func(s *sweep) { s.Burst = []float32{1, 1} }, "bursty run"},
		"a document twice":   {func(s *sweep) { s.Docs = []int32{1, 1} }, "out of order"},
		"a third document":   {func(s *sweep) { s.Docs = []int32{2} }, "of range"},
		"no weights":         {func(s *sweep) { s.Responses.Weights = nil }, "no weights"},
		"a NaN weight":       {func(s *sweep) { s.Responses.Weights.Values[3] = notANumber }, "not a number"},
		"a negative b":       {func(s *sweep) { s.Responses.Quadratic[0] = -1 }, "not a number"},
		"an infinite a":      {func(s *sweep) { s.Responses.Linear[0] = float32(math.Inf(1)) }, "not a number"},
		"a missing a":        {func(s *sweep) { s.Responses.Linear = nil }, "0 and 1 coefficients"},
		"offsets that fall":  {func(s *sweep) { s.Responses.Offsets[1] = 2 }, "offsets"},
		"rows alone":         {func(s *sweep) { s.Responses.Offsets = nil }, "offsets"},
		"a third row":        {func(s *sweep) { s.Responses.Row[0] = 2 }, "do not exist"},
		"a subset's offsets": {func(s *sweep) { s.Responses.Offsets[1], s.Docs, s.KeepTable = 2, []int32{0}, true }, "offsets"},
		"a subset's weights": {func(s *sweep) { s.Responses.Weights.Values[3], s.Docs, s.KeepTable = notANumber, []int32{0}, true }, "not a number"},
		"an empty group":     {func(s *sweep) { s.Priors.Shape.Groups = []int{0, 1, 1, 3} }, "is empty"},
		"groups too few":     {func(s *sweep) { s.Priors.Shape.Groups = []int{0, 2} }, "do not cover"},
		"no groups":          {func(s *sweep) { s.Priors.Shape.Groups = []int{} }, "do not cover"},
		"no words":           {func(s *sweep) { s.Priors.Shape.Words = []float32{} }, "not 3×2"},
		"a NaN word":         {func(s *sweep) { s.Priors.Shape.Words[1] = notANumber }, "a word's prior"},
		"a product too low":  {func(s *sweep) { s.Priors.Shape.Words[1], s.Priors.Shape.Topics[0] = 1e-5, 1e-5 }, "a word's prior"},
		"a product too high": {func(s *sweep) { s.Priors.Shape.Words[1], s.Priors.Shape.Topics[0] = 1e4, 1e4 }, "a word's prior"},
		"two negatives":      {func(s *sweep) { s.Priors.Shape.Words[1], s.Priors.Shape.Topics[0] = -1, -1 }, "a word's prior"},
		"cells":              {func(s *sweep) { s.Priors.Shape.Cells = cells(1, 2, 3, 4, 5, 6) }, ""},
		"a zero cell":        {func(s *sweep) { s.Priors.Shape.Cells = cells(1, 2, 3, 0, 5, 6) }, "a word's prior"},
		"cells too few":      {func(s *sweep) { s.Priors.Shape.Cells = cells(1, 2) }, "3×2"},
	} {
		shape := &kernels.WordShape{Groups: []int{0, 1, 3}, Words: []float32{1, 2, 3}, Topics: []float32{1, 2}}
		s := sweep{Priors: kernels.Priors{Doc: []float32{1, 1}, Word: 1, Shape: shape}}
		s.DocPrior, s.Uncounted = sized{rows: 2, cols: 2}, true
		s.Responses = &kernels.Responses{Weights: cells(1, 2, 3, 4), Offsets: []int64{0, 1, 1}, Row: []int32{1}, Linear: []float32{-1}, Quadratic: []float32{0}}
		c.change(&s)
		expectRefusal(t, name, s.Validate(kernels.TokenSpec{Corpus: data.NewCorpus(3, []uint32{0}, []uint32{2}), Topics: 2}), c.want)
	}
}

func TestQueryValidation(t *testing.T) {
	type query = kernels.Query
	spec := kernels.InferenceSpec{Counts: &kernels.TopicCounts{Topics: 2, Offsets: make([]int64, 3)}}
	for name, c := range map[string]struct {
		change func(*query)
		want   string
	}{
		"as it is":          {func(*query) {}, ""},
		"only counts":       {func(q *query) { q.Mixtures, q.DocCounts = nil, sized{rows: 1, cols: 2} }, ""},
		"no results":        {func(q *query) { q.Mixtures = nil }, "cannot hold"},
		"counts too long":   {func(q *query) { q.DocCounts = sized{rows: 2, cols: 2} }, "2×2 factor"},
		"responses":         {func(q *query) { q.Responses = &kernels.Responses{} }, "no responses"},
		"two terms":         {func(q *query) { q.DocPrior = sized{rows: 1, cols: 2} }, "no other term"},
		"no burstiness":     {func(q *query) { q.Burst[1] = 0 }, "burstiness must be"},
		"a mark":            {func(q *query) { q.Topics[1] = kernels.Repeat }, "only 2 topics"},
		"a word that parts": {func(q *query) { q.Corpus = data.NewCorpus(2, []uint32{1, 0, 1}) }, "apart"},
	} {
		q := query{Corpus: data.NewCorpus(2, []uint32{1, 1, 0}), Keys: make([]random.Key, 1), Samples: 1, Mixtures: make([]float32, 2), Topics: make([]uint16, 3)}
		q.Burst = []float32{1, 1}
		c.change(&q)
		expectRefusal(t, name, q.Validate(spec), c.want)
	}
}

func TestOnlyBurstyRunsNeedEachWordTogether(t *testing.T) {
	spec := kernels.TokenSpec{Corpus: data.NewCorpus(3, []uint32{2, 2, 0}, []uint32{0, 1, 0}), Topics: 2}
	expectRefusal(t, "plain", spec.Validate(), "")
	spec.Bursty = true
	expectRefusal(t, "bursty", spec.Validate(), "document 2 has some apart")
}

func TestWordSumsAddUpTheCells(t *testing.T) {
	words, topics := []float32{1, 2, 4}, []float32{3, 5}
	cells := &data.Dense{Rows: 3, Cols: 2, Values: []float32{1, 2, 3, 4, 5, 6}}
	for shape, want := range map[*kernels.WordShape]float64{
		nil: 1, {Words: words}: 3, {Topics: topics}: 5, {Words: words, Topics: topics}: 15, {Words: words, Cells: cells}: 5,
	} {
		p := kernels.Priors{Doc: topics, Word: 0.5, Shape: shape}
		if sum, cells := p.WordSums(1, 3)[1], float64(p.Cell(1, 1)+p.Cell(2, 1)); sum != want || cells != want {
			t.Errorf("%v: the sum is %g and the cells add up to %g, want %g", shape, sum, cells, want)
		}
	}
}

func TestEveryWeightOfAResponseMustBeFinite(t *testing.T) {
	const topics = 19
	for k := range topics {
		for _, v := range []float32{notANumber, float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32, -math.MaxFloat32} {
			r, want := kernels.Responses{Weights: data.NewDense(1, topics), Linear: []float32{1}, Quadratic: []float32{1}}, "not a number"
			if r.Weights.Values[k] = v; v-v == 0 {
				want = ""
			}
			expectRefusal(t, fmt.Sprint(v, " in topic ", k), r.Validate(1, topics), want)
		}
	}
}
