package multiview

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The tiny problem has two topics, and words 0 and 1 in one view and 2 to 4 in
// the other. Bit i of a state is token i's topic. The last document lacks a view.
var (
	tinyWords = []int{0, 2, 2, 1, 3, 2}
	tinyDocs  = []int{0, 0, 0, 1, 1, 2}
	tinyAlpha = []float32{0.5, 1.1}
	tinyBeta  = []float32{0.15, 0.15, 0.8, 0.8, 0.8}
)

const tinyStates = 1 << 6

// joint returns p(words, state), token by token from Pólya urns. viewOf gives each word's view.
func joint(state int, viewOf []int) float64 {
	var inDoc [3][2]float64
	var inTopic [2][5]float64
	p := 1.0
	for i, w := range tinyWords {
		k, doc, total := state>>i&1, &inDoc[tinyDocs[i]], 0.0
		for other, view := range viewOf {
			if view == viewOf[w] {
				total += inTopic[k][other] + float64(tinyBeta[other])
			}
		}
		p *= (doc[k] + float64(tinyAlpha[k])) / (doc[0] + doc[1] + float64(tinyAlpha[0]+tinyAlpha[1]))
		p *= (inTopic[k][w] + float64(tinyBeta[w])) / total
		doc[k]++
		inTopic[k][w]++
	}
	return p
}

func TestExactMethodSamplesTheEnumeratedJoint(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(5, []uint32{0, 2, 2}, []uint32{1, 3}, []uint32{2})}
	set.Schema.Views = []data.View{{Name: "a", Schema: data.Schema{Width: 2}}, {Name: "b", Schema: data.Schema{Width: 3}}}
	cfg := Config{Topics: 2, Method: topic.Exact, FixedPriors: true}
	must(t, cfg.Resolve())
	chain, err := open(cpu.New(1), set, &cfg)
	must(t, err)
	must(t, chain.Start(0))
	chain.Fitted.Priors = kernels.Priors{Doc: tinyAlpha, Word: 1, Shape: &kernels.WordShape{Groups: chain.Fitted.Priors.Shape.Groups, Words: tinyBeta}}

	const draws = 30_000
	views, seen := []int{0, 0, 1, 1, 1}, make([]float64, tinyStates)
	for i := range draws {
		outcome, err := chain.Step(train.Position{Iteration: 1000 + i, Last: math.MaxInt32})
		must(t, err)
		z, err := chain.Run.Assignments()
		must(t, err)
		state := 0
		for _, k := range slices.Backward(z) {
			state = 2*state + int(k)
		}
		seen[state] += 1.0 / draws
		if want := math.Log(joint(state, views)) / 6; outcome.Measured && !(math.Abs(outcome.Objective-want) < 1e-6) {
			t.Fatalf("the objective of state %06b is %v, not %v", state, outcome.Objective, want)
		}
	}
	must(t, chain.Close())

	distance := func(viewOf []int) float64 {
		want := make([]float64, tinyStates)
		for s := range want {
			want[s] = joint(s, viewOf)
		}
		floats.Scale(1/floats.Sum(want), want)
		return floats.Distance(seen, want, 1) / 2
	}
	if right, pooled := distance(views), distance(make([]int, 5)); !(right < 0.03 && pooled > 0.08) {
		t.Errorf("the total variation is %.3f from the joint, and %.3f from that of one vocabulary", right, pooled)
	} else {
		t.Logf("total variation %.3f; from one vocabulary %.3f", right, pooled)
	}
}

var must = assert.NoError
