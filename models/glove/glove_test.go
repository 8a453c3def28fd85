package glove

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// The planted text has so many classes of words, with so many words in each.
const classes, members = 6, 5

// planted draws documents whose tokens come in bursts of one class. Every document
// has every class, so only the order tells which words belong together.
func planted(seed uint64, docs int) *data.Set {
	r, corpus := rand.New(rand.NewPCG(seed, 0)), data.NewCorpus(classes*members)
	for range docs {
		var doc []uint32
		for _, class := range r.Perm(classes) {
			for range 6 {
				doc = append(doc, uint32(class*members+r.IntN(members)))
			}
		}
		corpus.Append(doc)
	}
	return &data.Set{Corpus: corpus}
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), cpu.New(0), set, cfg)
	must(t, err)
	return m
}

func loss(t *testing.T, m *Model, set *data.Set) float64 {
	t.Helper()
	scores, err := m.Score(t.Context(), cpu.New(0), set)
	must(t, err)
	return models.ScoreOf(scores, "loss")
}

// strangers counts the words whose nearest are not the rest of their class.
func strangers(m *Model) (n int) {
	for w := range classes * members {
		if slices.ContainsFunc(m.Embedding().Nearest(w, members-1), func(near models.Word) bool { return near.Column/members != w/members }) {
			n++
		}
	}
	return n
}

// reference is the objective in float64, on naive counts. Its factors have their biases last.
type reference struct {
	counts      map[[2]int]float64
	xMax, ridge float64
	factors     [2]*mat.Dense
}

func (r reference) weight(x float64) float64 { return math.Pow(min(x/r.xMax, 1), 0.75) }

func (r reference) fitted(pair [2]int) float64 {
	w, c := r.factors[0].RawRowView(pair[0]), r.factors[1].RawRowView(pair[1])
	k := len(w) - 1
	return floats.Dot(w[:k], c[:k]) + w[k] + c[k]
}

func (r reference) loss(shift float64) (sum float64) {
	for pair, x := range r.counts {
		sum += r.weight(x) * math.Pow(r.fitted(pair)+shift-math.Log(x), 2)
	}
	return sum / 2 / float64(len(r.counts))
}

// solve sets each row of one factor to the exact solution of its normal equations.
func (r reference) solve(t *testing.T, side int) {
	words, n := r.factors[side].Dims()
	for i := range words {
		a, b := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil)
		for k := range n - 1 {
			a.SetSym(k, k, r.ridge*r.weight(1))
		}
		for j := range words {
			if x, z := r.counts[[2]int{i, j}], mat.VecDenseCopyOf(r.factors[1-side].RowView(j)); x > 0 {
				target := math.Log(x) - z.AtVec(n-1)
				z.SetVec(n-1, 1)
				a.SymRankOne(a, r.weight(x), z)
				b.AddScaledVec(b, r.weight(x)*target, z)
			}
		}
		must(t, b.SolveVec(a, b))
		r.factors[side].SetRow(i, b.RawVector().Data)
	}
}

func (r reference) of(m *Model) reference {
	for side, f := range []*data.Dense{m.Words, m.Contexts} {
		r.factors[side] = mat.NewDense(f.Rows, f.Cols, nil)
		r.factors[side].Apply(func(i, k int, _ float64) float64 { return float64(f.Row(i)[k]) }, r.factors[side])
	}
	return r
}

func TestTheFitIsThatOfExactLeastSquaresInFloat64(t *testing.T) {
	const k = classes - 1
	set := planted(1, 40)
	m := fit(t, set, Config{Dimensions: k, Window: 3, XMax: 10, Ridge: 2, Options: train.Options{Iterations: 200}})
	want, r := reference{counts: naiveCounts(set.Corpus, 3), xMax: 10, ridge: 2}, rand.New(rand.NewPCG(5, 6))
	for side := range want.factors {
		want.factors[side] = mat.NewDense(set.Cols(), k+1, nil)
		want.factors[side].Apply(func(int, int, float64) float64 { return r.NormFloat64() }, want.factors[side])
	}
	for i := range 400 {
		want.solve(t, i%2)
	}
	got := want.of(m)
	for pair := range want.counts {
		if !(math.Abs(got.fitted(pair)-want.fitted(pair)) < 2e-3) {
			t.Fatalf("the pair %v is fitted as %v, not %v", pair, got.fitted(pair), want.fitted(pair))
		}
	}
	for name, value := range map[string]float64{"objective": m.Summary.Curve.Objective(), "score": loss(t, m, set)} {
		if !(math.Abs(value/want.loss(0)-1) < 1e-3) {
			t.Errorf("the %s is %v, not %v", name, value, want.loss(0))
		}
	}
}

// After two iterations the factors are far from centred and balanced, so that has work to do.
func TestTheAxesAreBalancedAndChangeNoFittedValue(t *testing.T) {
	set := planted(1, 40)
	m := fit(t, set, Config{Dimensions: 4, Window: 3, Options: train.Options{Iterations: 2}})
	r := reference{counts: naiveCounts(set.Corpus, 3), xMax: 100}.of(m)
	if got, want := r.loss(0), m.Summary.Curve.Objective(); !(math.Abs(got/want-1) < 1e-3) {
		t.Errorf("the model's loss is %v, but the fit ended at %v", got, want)
	}
	var grams [2]mat.Dense
	for side, f := range r.factors {
		vectors := f.Slice(0, set.Cols(), 0, 4)
		if grams[side].Mul(vectors.T(), vectors); math.Abs(mat.Sum(vectors)) > 1e-3 {
			t.Errorf("factor %d is not centred", side)
		}
	}
	diagonal := mat.DenseCopyOf(grams[0].DiagView())
	if !mat.EqualApprox(&grams[0], diagonal, 1e-3) || !mat.EqualApprox(&grams[1], diagonal, 1e-3) || diagonal.At(0, 0) <= diagonal.At(3, 3) {
		t.Errorf("the Gram matrices are\n%.3f\nand\n%.3f", mat.Formatted(&grams[0]), mat.Formatted(&grams[1]))
	}
}

func TestTheHeldOutLossIsAtItsBestShift(t *testing.T) {
	held := planted(2, 60)
	m := fit(t, planted(1, 200), Config{Dimensions: classes - 1, Window: 3})
	r, want := reference{counts: naiveCounts(held.Corpus, 3), xMax: 100}.of(m), math.Inf(1)
	for shift := -2.0; shift < 0; shift += 0.005 {
		want = min(want, r.loss(shift))
	}
	if got := loss(t, m, held); !(math.Abs(got/want-1) < 1e-3) {
		t.Errorf("the loss is %v, not %v", got, want)
	}
	if small := loss(t, fit(t, planted(1, 200), Config{Dimensions: 1, Window: 3}), held); !(small > 2*want) {
		t.Errorf("one dimension scores %v, and the true number %v", small, want)
	}
}

func TestOrderFindsNeighboursThatABagCannot(t *testing.T) {
	set, notices := planted(1, 100), ""
	cfg := Config{Dimensions: classes - 1, Window: 3, Options: train.Options{Notice: func(s string) { notices += s }}}
	m := fit(t, set, cfg)
	if n := strangers(m); n > 0 || notices != "" {
		t.Errorf("%d words have strangers for neighbours, with the notices %q", n, notices)
	}
	matrix := &data.Set{Sparse: set.Counts()}
	tokens, err := matrix.Tokens()
	must(t, err)
	bag, sorted := fit(t, matrix, cfg), &data.Set{Corpus: tokens}
	// Windows over ascending ids would join each class, whose ids are together.
	if n := strangers(bag); n < classes*members/2 || !strings.Contains(notices, "shuffled") || !reflect.DeepEqual(fit(t, sorted, cfg).Components, bag.Components) {
		t.Errorf("of a bag, %d words have strangers for neighbours, with the notices %q", n, notices)
	}
	if loss(t, bag, set) != loss(t, bag, sorted) {
		t.Error("a model of bags scores text and its bag differently")
	}
	if _, err := m.Score(t.Context(), cpu.New(0), sorted); err == nil {
		t.Error("a model of text scores a bag")
	}
}

func TestADocumentsVectorIsTheMeanOfItsWords(t *testing.T) {
	m := fit(t, planted(1, 20), Config{Dimensions: 3})
	long := append(slices.Repeat([]uint32{7}, 6000), slices.Repeat([]uint32{20}, 3000)...)
	p, err := m.Predict(t.Context(), cpu.New(0), &data.Set{Corpus: data.NewCorpus(classes*members, []uint32{7, 20, 7}, long, nil)}, models.PredictOptions{})
	must(t, err)
	for k := range 3 {
		want := (2*m.Components.Row(k)[7] + m.Components.Row(k)[20]) / 3
		if got := p.Weights.Transposed().Row(k); !(math.Abs(float64(got[0]-want))+math.Abs(float64(got[1]-want)) < 1e-4) || got[2] != 0 || p.Best[2] != -1 {
			t.Errorf("dimension %d is %v, not %v twice and 0", k, got, want)
		}
	}
}

func TestAWordWithNoPairsHasNoNeighbours(t *testing.T) {
	set := planted(1, 20)
	set.Corpus.Vocabulary++
	set.Corpus.Append([]uint32{classes * members})
	e := fit(t, set, Config{Dimensions: 3}).Embedding()
	if alone, all := e.Nearest(classes*members, 5), e.Nearest(0, 100); len(alone) != 0 || len(all) != classes*members-1 {
		t.Errorf("it has the neighbours %v, and another word has %d", alone, len(all))
	}
}

func TestASmallTextKeepsItsVectors(t *testing.T) {
	m := fit(t, planted(1, 3), Config{Dimensions: classes - 1, Window: 3, Options: train.Options{Iterations: 100}})
	if largest := slices.Max(m.Components.Values); !(largest > 0.1) {
		t.Errorf("the default ridge leaves no value above %v", largest)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, cfg := range []Config{{Dimensions: MaxDimensions + 1}, {Window: -1}, {Window: MaxWindow + 1}, {XMax: 0.5}, {Power: 2}, {Ridge: -1}, {Ridge: math.NaN()}} {
		if cfg.Resolve() == nil {
			t.Errorf("%+v is accepted", cfg)
		}
	}
}

// The file is of planted(1, 100), with 5 dimensions and a window of 3.
func TestVersion1Opens(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	if got, want := loss(t, m, planted(1, 100)), m.Summary.Curve.Objective(); strangers(m) > 0 || !(math.Abs(got/want-1) < 1e-3) {
		t.Errorf("%d words have strangers for neighbours, and the loss is %v, not %v", strangers(m), got, want)
	}
}

func BenchmarkIteration(b *testing.B) {
	set, err := synth.Corpus(synth.Text{Tokens: 200_000, Words: 10_000})
	must(b, err)
	for _, k := range []int{50, 300} {
		b.Run(fmt.Sprint("k=", k), func(b *testing.B) {
			cfg := Config{Dimensions: k, Ridge: 10}
			must(b, cfg.Resolve())
			pairs, err := cfg.countPairs(b.Context(), set.Corpus, false, 1)
			must(b, err)
			t, err := newTrainer(cpu.New(1), pairs, &cfg)
			must(b, err)
			must(b, t.Start(0))
			for b.Loop() {
				_, err := t.Step(train.Position{})
				must(b, err)
			}
			b.ReportMetric(float64(len(pairs.Index))*float64(b.N)/b.Elapsed().Seconds(), "pairs/s")
			must(b, t.open.Close())
		})
	}
}
