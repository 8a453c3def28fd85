package multiview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// defaultTop is how many words Predict lists for a missing view.
const defaultTop = 10

// Predict infers each document's mixture from the views that it has. Each view
// adds the columns VIEW_tokens and VIEW_predicted. Where the view is missing the
// latter's Texts list its opts.Top likeliest words, between semicolons, and its
// Values are their total probability.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.Top < 0 {
		return nil, errTop(opts.Top)
	}
	corpus, err := m.tokens(set)
	if err != nil {
		return nil, err
	}
	p, err := m.Topics.Predict(ctx, backend, corpus, opts)
	if err != nil {
		return nil, err
	}
	docs := corpus.Docs()
	for _, v := range m.views {
		tokens := models.Column{Name: v.name + "_tokens", Values: make([]float64, docs)}
		predicted := models.Column{Name: v.name + "_predicted", Values: make([]float64, docs), Texts: make([]string, docs)}
		err := eachDoc(ctx, docs, func(d int) {
			if tokens.Values[d] = float64(v.count(corpus.Doc(d))); tokens.Values[d] > 0 {
				return
			}
			var words []string
			for _, w := range v.ranker().top(p.Weights.Row(d), cmp.Or(opts.Top, defaultTop)) {
				words, predicted.Values[d] = append(words, w.Word), predicted.Values[d]+float64(w.Weight)
			}
			predicted.Texts[d] = strings.Join(words, ";")
		})
		if err != nil {
			return nil, err
		}
		p.Columns = append(p.Columns, tokens, predicted)
	}
	return p, nil
}

// PredictView hides the named view, and returns its n likeliest words in each
// document. Their columns count from the view's first.
func (m *Model) PredictView(ctx context.Context, backend kernels.Backend, set *data.Set, name string, n int) ([][]models.Word, error) {
	v := slices.Index(m.Schema.ViewNames(), name)
	if v < 0 {
		return nil, fmt.Errorf("the model has no view %q; its views are %q", name, m.Schema.ViewNames())
	}
	if n < 1 {
		return nil, errTop(n)
	}
	corpus, err := m.tokens(set)
	if err != nil {
		return nil, err
	}
	mixtures, err := m.Topics.Infer(ctx, backend, m.views[v].hide(corpus), 0, nil)
	if err != nil {
		return nil, err
	}
	words := make([][]models.Word, corpus.Docs())
	if err := eachDoc(ctx, len(words), func(d int) { words[d] = m.views[v].ranker().top(mixtures.Row(d), n) }); err != nil {
		return nil, err
	}
	return words, nil
}

func errTop(n int) error {
	return fmt.Errorf("the number of words to predict must be positive, not %d", n)
}

// eachDoc calls do for each document, in parallel, until ctx ends.
func eachDoc(ctx context.Context, docs int, do func(d int)) error {
	parallel.Ranges(0, docs, 64, func(_, lo, hi int) {
		for d := lo; d < hi && ctx.Err() == nil; d++ {
			do(d)
		}
	})
	return ctx.Err()
}

// ranker finds a view's likeliest words under a mixture without scoring them all.
// No mixture gives a word more than its largest probability in any topic, so the
// words are tried in that order until none that is left can join the list.
type ranker struct {
	// words have that bound as their Weight, and byWord has a row of φ for each.
	words  []models.Word
	byWord *data.Dense
}

func newRanker(view *models.Fitted) *ranker {
	phi := view.Components
	r := &ranker{words: make([]models.Word, phi.Cols), byWord: data.NewDense(phi.Cols, phi.Rows)}
	for w := range r.words {
		r.words[w] = models.Word{Column: w, Word: view.Schema.Column(w)}
	}
	for k := range phi.Rows {
		for w, p := range phi.Row(k) {
			r.words[w].Weight = max(r.words[w].Weight, p)
		}
	}
	slices.SortStableFunc(r.words, likelier)
	for i, word := range r.words {
		for k := range phi.Rows {
			r.byWord.Row(i)[k] = phi.Row(k)[word.Column]
		}
	}
	return r
}

func likelier(a, b models.Word) int {
	return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.Column-b.Column)
}

// top returns up to n words, the likeliest first.
func (r *ranker) top(mixture []float32, n int) []models.Word {
	n = min(n, len(r.words))
	best := make([]models.Word, 0, n+1)
	for i, word := range r.words {
		if len(best) == n && word.Weight <= best[n-1].Weight {
			break
		}
		word.Weight = dot(mixture, r.byWord.Row(i))
		if len(best) < n || word.Weight > best[n-1].Weight {
			at, _ := slices.BinarySearchFunc(best, word, likelier)
			best = slices.Insert(best, at, word)
			best = best[:min(len(best), n)]
		}
	}
	return best
}

// dot adds in an order that does not depend on where its arguments lie.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}
