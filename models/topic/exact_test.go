package topic

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// seating is a state of two topics on two documents of two words, less the order of its tokens.
type seating struct {
	tokens    [2][2][2]int // by document, topic and word
	originals [2][2]int    // by topic and word
}

// enumerateBursty tells every story of how bursty LDA writes docs, token by token.
func enumerateBursty(docs [][]uint32, priors kernels.Priors, burst []float32) (joint map[seating]float64, total float64) {
	joint = map[seating]float64{}
	var tell func(s seating, d, i int, p float64)
	tell = func(s seating, d, i int, p float64) {
		if d == len(docs) {
			joint[s], total = joint[s]+p, total+p
			return
		}
		if i == len(docs[d]) {
			tell(s, d+1, 0, p)
			return
		}
		w, beta := docs[d][i], float64(priors.Word)
		for k := range 2 {
			own, shared, b := s.tokens[d][k], s.originals[k], float64(burst[k])
			n, next := float64(own[0]+own[1]), s
			chosen := p * (float64(priors.Doc[k]) + n) / (n + b)
			next.tokens[d][k][w]++
			if own[w] > 0 {
				tell(next, d, i+1, chosen*float64(own[w]))
			}
			next.originals[k][w]++
			tell(next, d, i+1, chosen*b*(float64(shared[w])+beta)/(float64(shared[0]+shared[1])+2*beta))
		}
	}
	tell(seating{}, 0, 0, 1)
	return joint, total
}

func TestExactBurstyLDASamplesTheEnumeratedPosterior(t *testing.T) {
	const sweeps = 40000
	docs := [][]uint32{{0, 0, 0, 1}, {0, 1, 1}}
	corpus := data.NewCorpus(2, docs...)
	settings := Settings{Topics: 2, Method: Exact, Beta: 0.6, FixedPriors: true, NoWarmUp: true, Burstiness: Burstiness{Bursty: true}}
	c, err := OpenChain(cpu.New(1), corpus, settings, &train.Options{})
	if err != nil {
		t.Fatal(err)
	}
	c.Fitted.Priors, c.Burst = kernels.Priors{Doc: []float32{0.9, 0.4}, Word: 0.6}, []float32{0.7, 3}
	seen := map[seating]float64{}
	for sweep := range sweeps {
		if _, err := c.Step(train.Position{Iteration: sweep + 1, Last: 1 << 30}); err != nil {
			t.Fatal(err)
		}
		z, err := c.Run.Assignments()
		if err != nil {
			t.Fatal(err)
		}
		var s seating
		for i, w := range corpus.Words {
			k := z[i] &^ kernels.Repeat
			if s.tokens[i/len(docs[0])][k][w]++; k == z[i] {
				s.originals[k][w]++
			}
		}
		seen[s]++
	}
	distance := func(burst ...float32) float64 {
		joint, total := enumerateBursty(docs, c.Fitted.Priors, burst)
		overlap := 0.0
		for s, p := range joint {
			overlap += math.Min(p/total, seen[s]/sweeps)
		}
		return 1 - overlap
	}
	// The second shows that the test can tell.
	if right, wrong := distance(0.7, 3), distance(1, 3); !(right < 0.035 && wrong > 0.05) {
		t.Errorf("the total variation is %.3f from the posterior, and %.3f from that of another burst prior", right, wrong)
	}
}
