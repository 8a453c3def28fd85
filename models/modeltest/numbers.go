package modeltest

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
)

// clusterChecks are for a model that puts each row in one cluster.
func (s subject) clusterChecks(t *testing.T) {
	t.Run("sizes", func(t *testing.T) { checkSizes(t, s.model, s.whole) })
	if !s.set.Schema.Graph { // whose nodes are all distinct
		t.Run("few distinct rows", s.checkFewDistinct)
	}
	if s.has("covariance") {
		t.Run("collapse", s.checkCollapse)
	}
}

// checkSizes checks that the summary counts every row, where a fresh prediction puts it.
func checkSizes(t *testing.T, model models.Model, p *models.Prediction) {
	t.Helper()
	m := model.Common()
	sizes := make([]int, m.Size())
	for _, k := range p.Best {
		if k >= 0 {
			sizes[k]++
		}
	}
	if !slices.Equal(sizes, m.Summary.Clusters.Sizes) {
		t.Errorf("the fit's clusters have %v rows, and a prediction's %v", m.Summary.Clusters.Sizes, sizes)
	}
}

// checkFewDistinct asks for five clusters of two rows, each repeated.
func (s subject) checkFewDistinct(t *testing.T) {
	other := slices.IndexFunc(s.whole.Best, func(k int32) bool { return k != s.whole.Best[0] })
	set, notices := s.set.Pick(slices.Repeat([]int{0, max(other, 1)}, 10)), ""
	model, err := s.fitOddity(t, oddity{set: set, size: 5, notice: func(text string) { notices += text + "\n" }})
	must(t, err)
	p := s.predict(t, model, set)
	checkSizes(t, model, p)
	if used := len(slices.Compact(slices.Sorted(slices.Values(p.Best)))); used > 2 || used < model.Common().Size() && !strings.Contains(notices, "cluster") {
		t.Errorf("two distinct rows fill %d of the model's %d clusters, and the notices are %q", used, model.Common().Size(), notices)
	}
}

// mapped returns a dense set with f of each value.
func mapped(set *data.Set, f func(row, col int, v float32) float32) *data.Set {
	out := *set
	out.Dense = data.NewDense(set.Rows(), set.Cols())
	for i, v := range set.Dense.Values {
		out.Dense.Values[i] = f(i/set.Cols(), i%set.Cols(), v)
	}
	return &out
}

// agreement returns the fraction of rows that two results put alike, whatever they call their components.
func agreement(t *testing.T, a, b *models.Prediction) float64 {
	names := make([]string, len(b.Best))
	for r, k := range b.Best {
		names[r] = string('b' + k)
	}
	scores, err := eval.Labels(a.Best, names)
	must(t, err)
	return scores.MatchedPurity
}

// isOfPlaces reports whether the model goes by where rows lie among each other,
// and not by their amounts or their directions from the origin.
func (s subject) isOfPlaces() bool {
	summary := &s.model.Common().Summary
	centred := summary.Factors != nil && summary.Factors.Measure == "variance"
	return s.set.Dense != nil && !s.spec.NonNegative && s.value != "cosine" && (summary.Clusters != nil || centred)
}

// checkOffset adds 1e4 to every value, which in float32 leaves nothing of a sum of squares.
func (s subject) checkOffset(t *testing.T) {
	s.set = mapped(s.set, func(_, _ int, v float32) float32 { return v + 1e4 })
	model, err := s.fit(t.Context(), t, nil)
	must(t, err)
	p := s.predict(t, model, s.set)
	s.checkSound(t, model, p)
	// The values now have three decimals, which may move the rows on a border.
	if same := agreement(t, p, s.whole); same < 0.99 {
		t.Errorf("only %.1f%% of the rows keep their component", 100*same)
	}
}

// checkCollapse makes one planted cluster a single point and another a line, in very small and very large units.
func (s subject) checkCollapse(t *testing.T) {
	var results []*models.Prediction
	head := s.set.Slice(0, 150)
	for _, unit := range []float32{0x1p-20, 0x1p20} {
		s.set = mapped(head, func(row, col int, v float32) float32 {
			switch head.Labels[row] {
			case head.Labels[0]:
				v = head.Dense.Row(0)[col]
			case slices.Max(head.Labels), slices.Min(head.Labels):
				v = head.Dense.Row(row)[0] + 40
			}
			return v * unit
		})
		model, err := s.fit(t.Context(), t, func(_ models.Config, o *train.Options) { o.Iterations = 12 })
		must(t, err)
		p := s.predict(t, model, s.set)
		s.checkSound(t, model, p)
		results = append(results, p)
	}
	if same := agreement(t, results[0], results[1]); same < 0.99 {
		t.Errorf("only %.1f%% of the rows keep their cluster in other units", 100*same)
	}
}

// checkZeros fits a matrix with a row and a column of zeros, to near convergence.
func (s subject) checkZeros(t *testing.T) {
	const row, col = 3, 1
	set := s.head()
	if set.Dense != nil {
		set = mapped(set, func(r, c int, v float32) float32 {
			if r == row || c == col {
				return 0
			}
			return v
		})
	} else {
		corpus := data.NewCorpus(set.Cols())
		for d := range set.Rows() {
			corpus.Append(slices.DeleteFunc(slices.Clone(set.Corpus.Doc(d)), func(w uint32) bool { return d == row || w == col }))
		}
		set.Corpus = corpus
	}
	model, err := s.fitOddity(t, oddity{set: set, size: size, iterations: 100})
	must(t, err)
	p := s.predict(t, model, set)
	s.set = set
	s.checkSound(t, model, p)
	// Under a prior, zeros get the least of all. Without one they get zeros.
	little, least := 0.0, 0.0
	if s.has("alpha") {
		little, least = 0.05, math.Inf(1)
		for r := range set.Rows() {
			least = min(least, total(p.Weights.Row(r)))
		}
	}
	if p.Best[row] != -1 || total(p.Weights.Row(row)) != least {
		t.Errorf("a row of zeros has the weights %v, and the leading component %d", p.Weights.Row(row), p.Best[row])
	}
	if !s.hidesInput { // Else too few values may be left in a row to settle its weights.
		checkFitAgainstPrediction(t, model, p)
	}
	for k := range model.Common().Size() {
		if values := model.Common().Components.Row(k); !(float64(values[col]) <= little*float64(slices.Max(values))) {
			t.Errorf("a column of zeros has the value %v in a component whose largest is %v", values[col], slices.Max(values))
		}
	}
}

// checkFitAgainstPrediction compares the weights that the fit gave its typical rows with those of a prediction.
func checkFitAgainstPrediction(t *testing.T, model models.Model, p *models.Prediction) {
	for k, examples := range model.Common().Summary.Typical {
		for _, e := range examples {
			weights := p.Weights.Row(e.Row)
			if share := float64(weights[k]) / total(weights); !(math.Abs(share-float64(e.Weight)) < 0.05) {
				t.Errorf("component %d has %.3f of row %d in the fit, and %.3f in a prediction", k, e.Weight, e.Row, share)
			}
		}
	}
}
