package topic

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

func burstyTopics() *Topics {
	return &Topics{Burst: []float32{0.7, 4}, InferenceSpec: kernels.InferenceSpec{
		Counts:  &kernels.TopicCounts{Topics: 2, Offsets: []int64{0, 2, 4, 5}, Topic: []uint16{0, 1, 0, 1, 1}, Count: []int64{9, 1, 2, 5, 4}},
		Samples: 1, Priors: kernels.Priors{Doc: []float32{0.8, 0.3}, Word: 0.5},
	}}
}

// urnProbability sums a document's probability over every choice of its tokens' topics.
func urnProbability(topics *Topics, doc []uint32) (sum float64) {
	phi := topics.Probabilities()
	for z := range 1 << len(doc) {
		p, n, m := 1.0, [2]float64{}, [2][3]float64{}
		for i, w := range doc {
			k := z >> i & 1
			b := float64(topics.Burst[k])
			p *= (float64(topics.Priors.Doc[k]) + n[k]) / (topics.Priors.DocSum() + float64(i)) * (m[k][w] + b*float64(phi.Row(k)[w])) / (n[k] + b)
			n[k]++
			m[k][w]++
		}
		sum += p
	}
	return sum
}

func TestBurstyCompletionIsThePosteriorPredictive(t *testing.T) {
	topics, docs := burstyTopics(), [][]uint32{{1, 0, 1, 2, 1}, nil, {0, 0}}
	next, err := topics.completeBursts(t.Context(), cpu.New(1), data.NewCorpus(3, docs...), 10000)
	if err != nil {
		t.Fatal(err)
	}
	for d, doc := range docs {
		sum := 0.0
		for w := range uint32(3) {
			sum += next(d, w)
			if want := urnProbability(topics, append(slices.Clone(doc), w)) / urnProbability(topics, doc); !(math.Abs(next(d, w)-want) < 0.005) {
				t.Errorf("after %v word %d has the probability %.4f, not %.4f", doc, w, next(d, w), want)
			}
		}
		if !(math.Abs(sum-1) < 1e-3) {
			t.Errorf("after %v the probabilities sum to %v", doc, sum)
		}
	}
}

func TestBurstyCompletionSumsToOneOverTheVocabulary(t *testing.T) {
	backend := cpu.New(1)
	rapid.Check(t, func(rt *rapid.T) {
		topics, scale := burstyTopics(), rapid.Float32Range(0.01, 100)
		topics.Burst, topics.Samples = rapid.SliceOfN(scale, 2, 2).Draw(rt, "burst"), rapid.IntRange(1, 10).Draw(rt, "samples")
		if rapid.Bool().Draw(rt, "background") {
			topics.Priors.Shape = &kernels.WordShape{Words: rapid.SliceOfN(scale, 3, 3).Draw(rt, "words"), Topics: rapid.SliceOfN(scale, 2, 2).Draw(rt, "topics")}
		}
		docs := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, 2), 0, 30), 1, 4).Draw(rt, "docs")
		next, err := topics.completeBursts(t.Context(), backend, data.NewCorpus(3, docs...), 5)
		if err != nil {
			rt.Fatal(err)
		}
		for d := range docs {
			if sum := next(d, 0) + next(d, 1) + next(d, 2); !(math.Abs(sum-1) < 1e-5) {
				rt.Fatalf("after %v the probabilities sum to %v", docs[d], sum)
			}
		}
	})
}

func TestBurstyTokenTopicsAreInTheInputsOrder(t *testing.T) {
	topics, backend := burstyTopics(), cpu.New(1)
	rapid.Check(t, func(rt *rapid.T) {
		doc := rapid.SliceOfN(rapid.Uint32Range(0, 2), 0, 12).Draw(rt, "doc")
		corpus := data.NewCorpus(3, doc, slices.Sorted(slices.Values(doc)))
		given, z := slices.Clone(corpus.Words), make([]uint16, 2*len(doc))
		mixtures, err := topics.Infer(t.Context(), backend, corpus, 5, z)
		if err != nil {
			rt.Fatal(err)
		}
		var byWord [2][3][]uint16
		for i, w := range given {
			byWord[i/len(doc)][w] = append(byWord[i/len(doc)][w], z[i])
		}
		if !slices.Equal(corpus.Words, given) || !slices.Equal(mixtures.Row(0), mixtures.Row(1)) || !slices.EqualFunc(byWord[0][:], byWord[1][:], slices.Equal) {
			rt.Fatalf("the words %v became %v, with the topics %v", given, corpus.Words, z)
		}
	})
}

func TestABurstyChainLearnsThePlantedBurstiness(t *testing.T) {
	const planted, words = 15.0, 200
	r, corpus := random.New(1, "bursts").Rand(), data.NewCorpus(words)
	for d := range 200 {
		var doc []uint32
		for i := range 40 {
			if r.Float64()*(planted+float64(i)) < planted {
				doc = append(doc, uint32(d%2*words/2+r.IntN(words/2)))
			} else {
				doc = append(doc, doc[r.IntN(i)])
			}
		}
		corpus.Append(doc)
	}
	c, err := OpenChain(cpu.New(1), corpus, Settings{Topics: 2, Method: Mean, Alpha: 0.1, Beta: 0.1, Burstiness: Burstiness{true, 100}}, &train.Options{Iterations: 250})
	if err == nil {
		err = c.Start(0)
	}
	for i := 1; i <= 250 && err == nil; i++ {
		_, err = c.Step(train.Position{Iteration: i, Last: 250})
	}
	if err != nil || !(slices.Min(c.Burst) > 0.85*planted && slices.Max(c.Burst) < 1.15*planted) {
		t.Errorf("the burst priors are %v: %v", c.Burst, err)
	}
}

func TestTablesHaveTheRestaurantsMoments(t *testing.T) {
	r := random.New(1, "tables").Rand()
	for _, sizes := range []kernels.Histogram{
		{{Value: 5, Times: 1}},
		{{Value: 100000, Times: 1}},
		{{Value: 1, Times: 70}, {Value: 4, Times: 40}, {Value: 30, Times: 3}, {Value: 900, Times: 2}},
	} {
		for _, a := range []float64{0.02, 1, 12} {
			var mean, variance float64
			for _, b := range sizes {
				for i := range b.Value {
					p := a / (a + float64(i))
					mean, variance = mean+float64(b.Times)*p, variance+float64(b.Times)*p*(1-p)
				}
			}
			draws := make([]float64, 4000)
			for i := range draws {
				draws[i] = float64(Tables(r, sizes, a))
			}
			if m, v := stat.MeanVariance(draws, nil); !(math.Abs(m-mean) < 4*math.Sqrt(variance/4000) && math.Abs(v/variance-1) < 0.25) {
				t.Errorf("%v at %v: the mean is %.3f and the variance %.3f, not %.3f and %.3f", sizes, a, m, v, mean, variance)
			}
		}
	}
}
