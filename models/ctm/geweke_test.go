package ctm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var must = assert.NoError

// The joint distribution that the Geweke test explores.
const (
	gewekeTopics = 3
	gewekeWords  = 3
	gewekeBeta   = 0.7
)

var gewekeLengths = []int{5, 2, 1}

// world is one value of all the model's variables but φ.
type world struct {
	mean, precision []float64
	logits          *data.Dense
	topics          []uint16
	corpus          *data.Corpus
}

func shares(logits []float32) []float64 {
	out := make([]float64, len(logits))
	for k, logit := range logits {
		out[k] = math.Exp(float64(logit))
	}
	floats.Scale(1/floats.Sum(out), out)
	return out
}

// generate draws from the model, through gonum's distributions.
func generate(r *rand.Rand, cfg *Config) world {
	degrees := gewekeTopics + cfg.PriorDocs
	distribution, _ := distmat.NewWishart(mat.NewDiagDense(gewekeTopics, slices.Repeat([]float64{1 / (degrees * cfg.PriorVariance)}, gewekeTopics)), degrees, r)
	var precision mat.SymDense
	distribution.RandSymTo(&precision)
	centred, _ := distmv.NewNormalPrecision(make([]float64, gewekeTopics), &precision, r)
	w := world{mean: centred.Rand(nil), precision: mat.DenseCopyOf(&precision).RawMatrix().Data, logits: data.NewDense(len(gewekeLengths), gewekeTopics)}
	for d, length := range gewekeLengths {
		for k, v := range centred.Rand(nil) {
			w.logits.Row(d)[k] = float32(w.mean[k] + v)
		}
		mixture := distuv.NewCategorical(shares(w.logits.Row(d)), r)
		for range length {
			w.topics = append(w.topics, uint16(mixture.Rand()))
		}
	}
	w.drawWords(r)
	return w
}

// drawWords draws the words given their topics, from Pólya's urns.
func (w *world) drawWords(r *rand.Rand) {
	var urns [gewekeTopics][gewekeWords]float64
	topics := w.topics
	w.corpus = data.NewCorpus(gewekeWords)
	for _, length := range gewekeLengths {
		doc := make([]uint32, length)
		for i, k := range topics[:length] {
			weights := urns[k]
			floats.AddConst(gewekeBeta, weights[:])
			doc[i] = uint32(distuv.NewCategorical(weights[:], r).Rand())
			urns[k][doc[i]]++
		}
		w.corpus.Append(doc)
		topics = topics[length:]
	}
}

// advance makes one of the sampler's own steps.
func (w *world) advance(t *testing.T, backend kernels.Backend, cfg *Config, settings topic.Settings, iteration int) {
	s, err := openSampler(backend, w.corpus, settings, cfg)
	must(t, err)
	must(t, s.Chain.Start(0))
	mixtures := data.NewDense(w.logits.Rows, gewekeTopics)
	for d := range mixtures.Rows {
		for k, share := range shares(w.logits.Row(d)) {
			mixtures.Row(d)[k] = float32(share)
		}
	}
	s.mean, s.precision = w.mean, w.precision
	must(t, s.step.Logits.Upload(w.logits))
	must(t, s.step.Mixtures.Upload(mixtures))
	must(t, s.Run.Assign(w.topics))
	_, err = s.Step(train.Position{Iteration: iteration, Last: math.MaxInt32})
	must(t, err)
	topics, err := s.Run.Assignments()
	must(t, err)
	w.mean, w.precision, w.topics = s.mean, s.precision, slices.Clone(topics)
	must(t, s.step.Logits.Download(w.logits))
	must(t, s.Close())
}

func (w *world) statistics() map[string]float64 {
	is := map[bool]float64{true: 1}
	eta, z := w.logits.Row(0), w.topics
	gap := func(k int) float64 { return float64(eta[k]) - w.mean[k] }
	return map[string]float64{
		"mean":                     w.mean[0],
		"mean's size":              math.Abs(w.mean[1] - w.mean[2]),
		"log precision":            math.Log(w.precision[0]),
		"precision's off-diagonal": math.Abs(w.precision[5]),
		"logit's spread":           math.Abs(gap(0) - gap(2)),
		"logits and precision":     gap(0) * gap(1) * w.precision[1],
		"logit and mean":           float64(w.logits.Row(2)[1]) * w.mean[1],
		"a token's share":          shares(eta)[z[0]],
		"a lone token's share":     shares(w.logits.Row(2))[z[7]],
		"one topic in a document":  is[z[0] == z[1]],
		"one topic across two":     is[z[0] == z[5]],
		"one topic and one word":   is[z[2] == z[6] && w.corpus.Words[2] == w.corpus.Words[6]],
	}
}

// Steps of the sampler, between fresh draws of the words, must keep the model's
// joint distribution (Geweke 2004). Many short chains from independent starts
// give exact standard errors.
func TestTheExactMethodKeepsTheJointDistribution(t *testing.T) {
	const chains, steps = 1000, 6
	cfg := &Config{Topics: gewekeTopics, Method: topic.Exact, Beta: gewekeBeta, FixedPriors: true, PriorDocs: 6, PriorVariance: 1.2}
	settings, err := cfg.settings()
	must(t, err)
	settings.NoWarmUp = true
	r, backend := rand.New(rand.NewPCG(1, 2)), cpu.New(1)
	direct, sampled := map[string][]float64{}, map[string][]float64{}
	for range 10 * chains {
		w := generate(r, cfg)
		for name, v := range w.statistics() {
			direct[name] = append(direct[name], v)
		}
	}
	for chain := range chains {
		w, means := generate(r, cfg), map[string]float64{}
		for step := range steps {
			w.advance(t, backend, cfg, settings, 2+chain*steps+step)
			for name, v := range w.statistics() {
				means[name] += v / steps
			}
			w.drawWords(r)
		}
		for name, v := range means {
			sampled[name] = append(sampled[name], v)
		}
	}
	for name := range direct {
		want, wantVariance := stat.MeanVariance(direct[name], nil)
		got, variance := stat.MeanVariance(sampled[name], nil)
		if z := (got - want) / math.Sqrt((wantVariance/10+variance)/chains); !(math.Abs(z) < 4) {
			t.Errorf("%s: the sampler gives %.4f and the model %.4f, %.1f standard errors apart", name, got, want, z)
		}
	}
}
