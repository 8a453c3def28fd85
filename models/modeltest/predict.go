package modeltest

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// resultOf returns all that a prediction says of one row.
func resultOf(p *models.Prediction, r int) []float64 {
	result := []float64{float64(p.Best[r])}
	for _, column := range p.Columns {
		result = append(result, column.Values[r])
	}
	if p.Weights != nil {
		for _, w := range p.Weights.Row(r) {
			result = append(result, float64(w))
		}
	}
	return result
}

// checkSlicing checks that a row's result does not depend on the rows around it.
func (s subject) checkSlicing(t *testing.T) {
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(s.set.Rows())
	for _, rows := range [][]int{shuffled[:1], shuffled[1:34], shuffled[34:], {5, 5, 5}} {
		part := s.predict(t, s.model, s.set.Pick(rows))
		for i, r := range rows {
			if got, want := resultOf(part, i), resultOf(s.whole, r); !slices.Equal(got, want) {
				t.Fatalf("among %d rows, row %d gives %v; in the whole input it gives %v", len(rows), r, got, want)
			}
		}
	}
}

// checkConcurrency loads the model and meets it with many calls at once, since its
// first use on a backend may set things up. Two calls share each backend, and have other rows.
func (s subject) checkConcurrency(t *testing.T, open func(threads int) kernels.Backend) {
	const rows = 40
	model, err := s.load(s.file)
	must(t, err)
	var wg sync.WaitGroup
	start := make(chan struct{})
	for b, backend := range []kernels.Backend{s.backend, open(1), open(3)} {
		for _, first := range []int{b, rows + b} {
			set := s.set.Slice(first, min(first+rows, s.set.Rows()))
			wg.Go(func() {
				<-start
				p, err := model.Predict(t.Context(), backend, set, models.PredictOptions{})
				for r := range set.Rows() {
					if err != nil || !slices.Equal(resultOf(p, r), resultOf(s.whole, first+r)) {
						t.Errorf("a concurrent prediction of row %d differs, or failed: %v", first+r, err)
						return
					}
				}
			})
		}
	}
	close(start)
	wg.Wait()
}

// checkNumbering checks that the fit and a prediction mean the same by a
// component: the rows that the summary calls typical of it are predicted so.
func (s subject) checkNumbering(t *testing.T) {
	m := s.model.Common()
	// have[j][k] is how much of component j the typical rows of component k have.
	have := data.NewDense(m.Size(), m.Size())
	for k, examples := range m.Summary.Typical {
		for _, e := range examples {
			if e.ID != s.set.ID(e.Row) {
				t.Errorf("row %d is called %q, and not %q", e.Row, e.ID, s.set.ID(e.Row))
			}
			for j := range m.Size() {
				if m.Summary.Signed() { // A row may be far out along several.
					have.Row(j)[k] += s.whole.Weights.Row(e.Row)[j] / float32(len(examples))
				} else if int(s.whole.Best[e.Row]) == j {
					have.Row(j)[k] += 1 / float32(len(examples))
				}
			}
		}
	}
	for k, examples := range m.Summary.Typical {
		if len(examples) > 0 && have.Row(k)[k] < slices.Max(have.Row(k)) {
			t.Errorf("each component's typical rows have this much of component %d: %v", k, have.Row(k))
		}
	}
}
