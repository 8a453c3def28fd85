package modeltest

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// oddity is an unusual input.
type oddity struct {
	name string
	set  *data.Set
	size int
	// iterations is 4 unless given.
	iterations int
	// mayRefuse allows an error in place of a model.
	mayRefuse bool
	// notice, unless nil, is given the fit's notices.
	notice func(string)
}

func docs(vocabulary int, words ...[]uint32) *data.Set {
	return &data.Set{Corpus: data.NewCorpus(vocabulary, words...)}
}

func points(cols int, values ...float32) *data.Set {
	return &data.Set{Dense: &data.Dense{Rows: len(values) / cols, Cols: cols, Values: values}}
}

// ratings names each user and item by one letter.
func ratings(users, items string, values ...float32) *data.Set {
	return data.NewRatings(strings.Split(users, ""), strings.Split(items, ""), values)
}

func (s subject) ratingOddities() []oddity {
	return []oddity{
		{name: "one component", set: s.head(), size: 1},
		{name: "one rating", set: ratings("a", "x", 4), size: 2},
		{name: "one user", set: ratings("aaa", "xyz", 1, 2, 5), size: 2},
		{name: "one item", set: ratings("abc", "xxx", 1, 2, 5), size: 2},
		{name: "equal ratings", set: ratings("aabb", "xyxy", 1, 1, 1, 1), size: 3},
		{name: "repeated pairs", set: ratings("aaab", "xxxy", 1, 2, 3, 4), size: 1},
		{name: "huge values", set: ratings("aabb", "xyxy", 3e38, -3e38, -3e38, 3e38), size: 2, mayRefuse: true},
		{name: "tiny values", set: ratings("aabb", "xyxy", 1e-40, 2e-40, 8e-40, 9e-40), size: 2},
	}
}

// graph names each node by one letter.
func graph(from, to string, weights ...float32) *data.Set {
	return data.NewGraph(data.NewLinks(strings.Split(from, ""), strings.Split(to, ""), weights))
}

func (s subject) graphOddities() []oddity {
	return []oddity{
		{name: "one component", set: s.head(), size: 1},
		{name: "one link", set: graph("a", "b"), size: 2},
		{name: "a star", set: graph("aaaaa", "bcdef"), size: 3},
		{name: "separate pairs and a lone node", set: graph("acegi", "bdfhi"), size: 3},
		{name: "only lone nodes", set: graph("abc", "abc"), size: 2, mayRefuse: true},
		{name: "huge and tiny weights", set: graph("abcde", "bcdef", 3e38, 3e38, 1e-40, 1e-40, 1), size: 3},
		{name: "more components than nodes", set: graph("a", "b"), size: 5, mayRefuse: true},
	}
}

// rankings names each item by one letter.
func rankings(items string, orders ...[]uint32) *data.Set {
	return data.NewRankings(strings.Split(items, ""), orders...)
}

func (s subject) rankingOddities() []oddity {
	return []oddity{
		{name: "one component", set: s.head(), size: 1},
		{name: "one ranking", set: rankings("ab", []uint32{1, 0}), size: 1},
		{name: "first places only", set: rankings("abc", []uint32{0}, []uint32{1}, []uint32{0}), size: 2},
		{name: "empty rankings and unranked items", set: rankings("abcdefghi", nil, []uint32{0, 1}, nil, []uint32{3, 2, 0}, nil), size: 2},
		{name: "identical rankings", set: rankings("abc", slices.Repeat([][]uint32{{2, 0, 1}}, 6)...), size: 3},
		{name: "one item", set: rankings("a", []uint32{0}), size: 1, mayRefuse: true},
		{name: "more components than rankings", set: rankings("ab", []uint32{0}, []uint32{1}), size: 5, mayRefuse: true},
	}
}

// withSide gives each input the side data that the model uses.
func (s subject) withSide(all []oddity) []oddity {
	for i, o := range all {
		all[i].set = s.spec.Side.Generate(o.set, 0)
	}
	return all
}

func (s subject) oddities() []oddity { return s.withSide(s.bareOddities()) }

func (s subject) bareOddities() []oddity {
	if s.set.Ratings != nil {
		return s.ratingOddities()
	}
	if s.set.Schema.Graph {
		return s.graphOddities()
	}
	if s.set.Schema.Rankings != nil {
		return s.rankingOddities()
	}
	if s.set.Corpus != nil {
		return []oddity{
			{name: "one component", set: s.head(), size: 1},
			{name: "one-word documents", set: docs(3, []uint32{0}, []uint32{1}, []uint32{2}, []uint32{0}), size: 2},
			{name: "empty documents and unused words", set: docs(9, nil, []uint32{0, 1}, nil, []uint32{2, 2, 3}, []uint32{3}, nil), size: 2},
			{name: "identical documents", set: docs(2, slices.Repeat([][]uint32{{0, 1, 1}}, 6)...), size: 3},
			{name: "one word", set: docs(1, []uint32{0}, []uint32{0, 0}), size: 1},
			{name: "one document", set: docs(2, []uint32{0, 1}), size: 1},
			{name: "more components than documents", set: docs(2, []uint32{0}, []uint32{1}), size: 5, mayRefuse: true},
		}
	}
	second := float32(-1)
	if s.spec.NonNegative {
		second = 1
	}
	return []oddity{
		{name: "one component", set: s.head(), size: 1},
		{name: "one column", set: points(1, 1, 2, 3, 11, 12, 13), size: 2},
		{name: "a constant column", set: points(2, 1, 7, 2, 7, 3, 7, 11, 7, 12, 7, 13, 7), size: 2},
		{name: "identical rows", set: points(2, slices.Repeat([]float32{3, second}, 6)...), size: 3},
		{name: "more columns than rows", set: points(4, 1, 2, 3, 4, 5, 3, 1, 0, 9, 9, 8, 1), size: 2},
		{name: "one row", set: points(2, 1, 2), size: 1, mayRefuse: true},
		{name: "zeros", set: points(2, make([]float32, 12)...), size: 2, mayRefuse: true},
		{name: "huge values", set: points(1, 3e38, -3e38, 1e38, 0), size: 2, mayRefuse: true},
		{name: "tiny values", set: points(1, 1e-40, 2e-40, 8e-40, 9e-40), size: 2, mayRefuse: true},
		{name: "more components than rows", set: points(1, 1, 2), size: 5, mayRefuse: true},
	}
}

func (s subject) fitOddity(t *testing.T, o oddity) (models.Model, error) {
	s.set = o.set
	return s.fit(t.Context(), t, func(config models.Config, opts *train.Options) {
		setSize(t, config, o.size)
		opts.Iterations, opts.Notice = cmp.Or(o.iterations, 4), o.notice
	})
}

func (s subject) checkDegenerate(t *testing.T) {
	for _, o := range s.oddities() {
		t.Run(o.name, func(t *testing.T) {
			model, err := s.fitOddity(t, o)
			if err != nil && o.mayRefuse {
				return
			}
			must(t, err)
			loaded, err := s.load(saved(t, model))
			must(t, err)
			on := s
			on.set = o.set
			on.checkSound(t, loaded, s.predict(t, loaded, o.set))
		})
	}
}

// invalid lists inputs that no model can be fitted to, or predict.
func (s subject) invalid() []oddity {
	cols := s.set.Cols()
	withValue := func(v float64) *data.Set { return points(cols, append(make([]float32, 4*cols-1), float32(v))...) }
	all := []oddity{
		{name: "an infinite rating", set: ratings("ab", "xy", 1, float32(math.Inf(1))), size: 1},
		{name: "more users than items", set: ratings("ab", "x", 1, 2), size: 1},
		{name: "no values", set: &data.Set{}, size: 1},
		{name: "NaN", set: withValue(math.NaN()), size: 2},
		{name: "infinity", set: withValue(math.Inf(-1)), size: 2},
		{name: "a word outside the vocabulary", set: docs(cols, []uint32{0}, []uint32{uint32(cols)}), size: 1},
		{name: "a matrix of the wrong shape", set: &data.Set{Dense: &data.Dense{Rows: 4, Cols: cols, Values: make([]float32, cols)}}, size: 1},
	}
	if s.set.Schema.Graph {
		all = append(all, oddity{name: "a negative weight", set: graph("ab", "bc", 1, -1), size: 2},
			oddity{name: "an infinite weight", set: graph("aab", "bbc", 3e38, 3e38, 1), size: 2})
	}
	if s.set.Schema.Rankings != nil {
		all = append(all, oddity{name: "an item ranked twice", set: data.NewRankings(s.set.Schema.Columns, []uint32{0, 1, 0}), size: 1})
	}
	if s.spec.NonNegative {
		all = append(all, oddity{name: "a negative value", set: withValue(-1), size: 2})
	}
	return s.withSide(all)
}

func (s subject) checkInvalid(t *testing.T) {
	unfittable := []oddity{
		{name: "no rows", set: s.set.Slice(0, 0), size: 1},
		{name: "only empty documents", set: docs(3, nil, nil), size: 1},
	}
	for _, o := range append(s.withSide(unfittable), s.invalid()...) {
		if _, err := s.fitOddity(t, o); err == nil {
			t.Errorf("a model was fitted to %s", o.name)
		}
	}
	for _, o := range append(s.invalid(), oddity{name: "other columns", set: points(1, 1, 2)}) {
		_, predictErr := s.model.Predict(t.Context(), s.backend, o.set, models.PredictOptions{})
		if _, scoreErr := s.model.Score(t.Context(), s.backend, o.set); predictErr == nil || scoreErr == nil {
			t.Errorf("on %s, Predict gave %v and Score %v", o.name, predictErr, scoreErr)
		}
	}
}
