package topic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// Burstiness is the part of a Config that gives each document its own variant of
// each topic, drawn from a Dirichlet process around it with a concentration B[k]
// (Doyle and Elkan 2009; Buntine and Mishra 2014).
type Burstiness struct {
	Bursty bool `json:"bursty,omitempty" flag:"bursty" help:"give each document its own variant of each topic, so that a word that it has used is likelier to recur"`
	// BurstPrior is the first B of every topic.
	BurstPrior float32 `json:"burst_prior,omitempty" flag:"burst-prior" help:"with --bursty: how closely documents keep to the topics, in tokens; smaller is burstier (default 100)"`
}

// Resolve checks the settings and fills in the default.
func (b *Burstiness) Resolve() error {
	if !b.Bursty {
		if b.BurstPrior != 0 {
			return errors.New("--burst-prior needs --bursty")
		}
		return nil
	}
	b.BurstPrior = cmp.Or(b.BurstPrior, 100)
	return kernels.ValidatePrior("the burst prior", b.BurstPrior)
}

// BurstHyperprior is the prior of each topic's B.
var BurstHyperprior = GammaPrior{Shape: 1, Rate: 1e-3, Least: 1e-3, Most: kernels.MaxPrior}

// LearnBurst draws each topic's B from its posterior under prior: the tokens
// that are not repeats are the tables of the documents' restaurants.
func (c *Chain) LearnBurst(at train.Position, e Evidence, prior GammaPrior) {
	if !c.Bursty {
		return
	}
	key, next := random.New(c.seed, "burstiness").At(int64(at.Iteration)), slices.Clone(c.Burst)
	parallel.Ranges(0, len(next), 16, func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			next[k] = float32(prior.Concentration(key.At(int64(k)).Rand(), float64(next[k]), e.Originals[k], e.DocTopic[k]))
		}
	})
	c.Burst = next
}

// BurstLogLikelihood is what burstiness adds to the joint log-likelihood: that of
// which tokens are repeats, and of the earlier token that each one repeats.
func (e Evidence) BurstLogLikelihood(burst []float32) (sum float64) {
	for k, b := range burst {
		sum += float64(e.Originals[k])*math.Log(float64(b)) - LogRise(e.DocTopic[k], float64(b))
	}
	return sum
}

// BurstFacts describes a model's B, if it has any.
func (s Settings) BurstFacts(burst []float32) []models.Fact {
	if burst == nil {
		return nil
	}
	text := fmt.Sprintf("%.3g, fixed", s.BurstPrior)
	if sorted := slices.Sorted(slices.Values(burst)); !s.FixedPriors {
		text = fmt.Sprintf("%.3g at the start; learned a median of %.3g (%.3g to %.3g)", s.BurstPrior, sorted[len(sorted)/2], sorted[0], sorted[len(sorted)-1])
	}
	return []models.Fact{{Name: "burst prior", Text: text}}
}

// burstTable lists each topic's B.
func burstTable(burst []float32) []models.Table {
	if burst == nil {
		return nil
	}
	names := make([]string, len(burst))
	for k := range names {
		names[k] = fmt.Sprint(k)
	}
	return []models.Table{{
		Name: "burstiness", Title: "How closely documents keep to each topic, in tokens: smaller is burstier",
		Header: []string{"topic", "burst_prior"}, Names: names, Values: &data.Dense{Rows: len(burst), Cols: 1, Values: burst},
	}}
}

const burstMember = "burst"

func encodeBurst(f *modelfile.File, burst []float32) {
	if burst != nil {
		modelfile.Put(f, burstMember, burst)
	}
}

// decodeBurst reads B where the file's settings say that the model is bursty.
func decodeBurst(f *modelfile.File, topics int) ([]float32, error) {
	var b Burstiness
	if config := f.Manifest.Config; len(config) > 0 {
		if err := json.Unmarshal(config, &b); err != nil {
			return nil, fmt.Errorf("its settings: %w", err)
		}
	}
	if !b.Bursty {
		return nil, nil
	}
	burst, err := modelfile.Get[float32](f, burstMember, topics)
	if err != nil {
		return nil, err
	}
	return burst, kernels.Terms{Burst: burst}.Validate(nil, topics)
}

// sortDocs returns a corpus with each document's words in order, so that a
// word's tokens are neighbours. It is corpus itself where they already are.
func sortDocs(corpus *data.Corpus) (*data.Corpus, error) {
	first := 0
	for first < corpus.Docs() && slices.IsSorted(corpus.Doc(first)) {
		first++
	}
	if first == corpus.Docs() {
		return corpus, nil
	}
	if err := memory.Check(fmt.Sprintf("a sorted copy of %d tokens", len(corpus.Words)), 4*int64(len(corpus.Words))); err != nil {
		return nil, err
	}
	sorted := &data.Corpus{Offsets: corpus.Offsets, Words: slices.Clone(corpus.Words), Vocabulary: corpus.Vocabulary}
	parallel.Ranges(0, sorted.Docs(), 64, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			slices.Sort(sorted.Doc(d))
		}
	})
	return sorted, nil
}

// unsortTopics moves z from the order of sorted's tokens to that of corpus's.
func unsortTopics(corpus, sorted *data.Corpus, z []uint16) {
	parallel.Ranges(0, corpus.Docs(), 64, func(_, lo, hi int) {
		var from []uint16
		var taken []int // at a word's first place, how many of its tokens have been moved
		for d := lo; d < hi; d++ {
			topics := z[corpus.Offsets[d]:corpus.Offsets[d+1]]
			from, taken = append(from[:0], topics...), append(taken[:0], make([]int, len(topics))...)
			for i, w := range corpus.Doc(d) {
				at, _ := slices.BinarySearch(sorted.Doc(d), w)
				topics[i] = from[at+taken[at]]
				taken[at]++
			}
		}
	})
}
