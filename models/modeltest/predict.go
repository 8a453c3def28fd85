package modeltest

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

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
	whole := s.predict(t, s.model, s.set)
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(s.set.Rows())
	for _, rows := range [][]int{shuffled[:1], shuffled[1:34], shuffled[34:], {5, 5, 5}} {
		part := s.predict(t, s.model, s.set.Pick(rows))
		for i, r := range rows {
			if got, want := resultOf(part, i), resultOf(whole, r); !slices.Equal(got, want) {
				t.Fatalf("among %d rows, row %d gives %v; in the whole input it gives %v", len(rows), r, got, want)
			}
		}
	}
}

// checkConcurrency uses a fresh copy of the model, whose first use may set things up.
func (s subject) checkConcurrency(t *testing.T) {
	set := s.head()
	want := s.predict(t, s.model, set)
	model, err := s.load(saved(t, s.model))
	must(t, err)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			if got, err := model.Predict(t.Context(), s.backend, set, models.PredictOptions{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("a concurrent prediction differs, or failed: %v", err)
			}
		})
	}
	wg.Wait()
}
