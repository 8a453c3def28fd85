package hdp

import (
	"testing"

	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// lender is a backend that remembers the counts that its runs hand out.
type lender struct {
	kernels.Backend
	lent []*kernels.TopicCounts
}

type lendingRun struct {
	kernels.TokenRun
	*lender
}

func (l *lender) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	run, err := l.Backend.OpenTokens(spec)
	return lendingRun{run, l}, err
}

func (r lendingRun) Counts() (*kernels.TopicCounts, error) {
	counts, err := r.TokenRun.Counts()
	r.lent = append(r.lent, counts)
	return counts, err
}

// Counts may lie in scratch files, which no garbage collector removes.
func TestCountsDoNotPileUpWithTheSweeps(t *testing.T) {
	l := &lender{Backend: backend}
	_, err := FitNP(t.Context(), l, themes(), Config{Options: train.Options{Iterations: 100}})
	must(t, err)
	held := 0
	for _, counts := range l.lent {
		if counts.Count != nil {
			held++
		}
	}
	if held > 0 || len(l.lent) < 10 {
		t.Errorf("%d of %d tables were never released", held, len(l.lent))
	}
}
