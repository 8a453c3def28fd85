package vae_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
	"github.com/gpufit/gpufit/models/vae"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

var backend = cpu.New(1)

func corpus(t *testing.T, docs, words int) *data.Set {
	set, err := synth.Corpus(synth.Text{Docs: docs, Words: words, Tokens: int64(30 * docs), Topics: 3})
	must(t, err)
	return set
}

func fit(t *testing.T, set *data.Set, config models.Config) *vae.Model {
	t.Helper()
	m, err := config.Fit(t.Context(), backend, set)
	must(t, err)
	return m.(*vae.Model)
}

func file(t *testing.T, m models.Model) []byte {
	path := filepath.Join(t.TempDir(), "model")
	must(t, models.Save(path, m))
	contents, err := os.ReadFile(path)
	must(t, err)
	return contents
}

func member(t *testing.T, m models.Model, name string) []float32 {
	f := modelfile.New()
	m.Encode(f)
	values, err := modelfile.Get[float32](f, name)
	must(t, err)
	return values
}

func TestFitNamesTheImportThatTrains(t *testing.T) {
	defer func(was func(*network.Network, kernels.Adam) (network.Learner, error)) { network.NewLearner = was }(network.NewLearner)
	network.NewLearner = nil
	if _, err := vae.Fit(t.Context(), backend, corpus(t, 10, 20), new(vae.NVDM)); !errors.Is(err, vae.ErrNoAutodiff) {
		t.Errorf("got %v", err)
	}
}

func TestEarlyStoppingKeepsTheBestWeightsAndResumes(t *testing.T) {
	set, settings := corpus(t, 240, 60), []string{"k", "3", "patience", "5", "warmup", "4"}
	whole := fit(t, set, configure(t, vae.NVDMSpec, settings...))
	curve := whole.Summary.Curve
	best := slices.MaxFunc(curve.Points[4:], func(a, b train.Point) int { return int(math.Copysign(1, a.Objective-b.Objective)) })
	if !curve.Converged || !strings.HasPrefix(curve.Name, "held-out") || best.Iteration == curve.Iterations {
		t.Fatalf("the run should have gone past its best, and stopped: %+v", curve)
	}
	short := fit(t, set, configure(t, vae.NVDMSpec, append(settings, "iters", fmt.Sprint(best.Iteration), "tol", "0.002")...))
	if !slices.Equal(short.Components.Values, whole.Components.Values) {
		t.Error("the model is not that of the best iteration")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := configure(t, vae.NVDMSpec, settings...)
	config.Training().Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Resume: true}
	config.Training().Progress = func(p train.Progress) {
		if p.Iteration == curve.Iterations-1 {
			cancel()
		}
	}
	if _, err := config.Fit(ctx, backend, set); !errors.As(err, new(*train.Interrupted)) {
		t.Fatalf("got %v", err)
	}
	if !bytes.Equal(file(t, fit(t, set, config)), file(t, whole)) {
		t.Error("the resumed run differs")
	}
}

func TestASmallCorpusGetsAsManyStepsAsALargeOne(t *testing.T) {
	const batches, warmupSteps, patienceSteps = 4, 480, 360
	curve := fit(t, corpus(t, 4*batches, 10), configure(t, vae.ProdLDASpec, "k", "2", "batch", "4", "tol", "0.5")).Summary.Curve
	if want := (warmupSteps+patienceSteps)/batches + 1; curve.Iterations != want {
		t.Errorf("it stopped after %d passes, not %d", curve.Iterations, want)
	}
}

// poisoning is a backend on which update number at leaves a weight NaN.
type poisoning struct {
	kernels.Backend
	kernels.NeuralRun
	at int
}

func (p *poisoning) OpenNeural(counts *data.Sparse, capacity int) (_ kernels.NeuralRun, err error) {
	p.NeuralRun, err = p.Backend.OpenNeural(counts, capacity)
	return p, err
}

func (p *poisoning) Close() error { return p.NeuralRun.Close() }

func (p *poisoning) Update(step kernels.Adam) error {
	if gradient, _ := step.Gradient.Memory(); step.Step == p.at {
		gradient[0] = float32(math.NaN())
	}
	return p.NeuralRun.Update(step)
}

func TestNaNStopsTheRunAndKeepsTheLastGoodCheckpoint(t *testing.T) {
	set := corpus(t, 64, 30)
	for _, spec := range specs {
		// An iteration has two steps: these are within one, at its end, and at the end of the run.
		for _, at := range []int{5, 6, 12} {
			config := configure(t, spec, "k", "3", "iters", "6", "batch", "32")
			want := file(t, fit(t, set, config))
			config.Training().Checkpoint = train.Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Every: 1, Resume: true}
			if _, err := config.Fit(t.Context(), &poisoning{Backend: backend, at: at}, set); err == nil || !strings.Contains(err.Error(), "finite") {
				t.Fatalf("%s, step %d: got %v", spec.Name, at, err)
			}
			var ran []int
			config.Training().Progress = func(p train.Progress) { ran = append(ran, p.Iteration) }
			if got := file(t, fit(t, set, config)); ran[0] != (at+1)/2 || !bytes.Equal(got, want) {
				t.Errorf("%s, step %d: the resumed run made iterations %v, or differs from a clean one", spec.Name, at, ran)
			}
		}
	}
}

func TestAnyTinyCorpusTrainsInAnyBatches(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		docs := append(rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, 4), 0, 3), 0, 6).Draw(r, "documents"), []uint32{2})
		set := &data.Set{Corpus: data.NewCorpus(5, docs...)}
		config := configure(t, specs[rapid.IntRange(0, 3).Draw(r, "model")], "k", "2", "iters", "2", "batch", fmt.Sprint(rapid.IntRange(2, 4).Draw(r, "batch")))
		m, err := config.Fit(t.Context(), backend, set)
		if err != nil {
			r.Fatal(err)
		}
		p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{})
		if err != nil || p.Weights.Validate() != nil {
			r.Fatal(p, err)
		}
		for d, doc := range docs {
			if row := p.Weights.Row(d); (p.Best[d] == -1) != (len(doc) == 0) || len(doc) == 0 && row[0] != row[1] {
				r.Fatalf("the document %v has the topic %d and the weights %v", doc, p.Best[d], row)
			}
		}
	})
}

// The logits come from the host and their normaliser from the backend.
func TestCompletionIsADistribution(t *testing.T) {
	const words = 12
	for _, spec := range specs {
		m := fit(t, corpus(t, 100, words), configure(t, spec, "k", "3", "iters", "10"))
		probability, err := vae.Complete(m, t.Context(), backend, (&data.Set{Corpus: data.NewCorpus(words, []uint32{3}, []uint32{1, 1, 7})}).Counts())
		must(t, err)
		for doc := range 2 {
			sum := 0.0
			for w := range uint32(words) {
				sum += probability(doc, w)
			}
			if !(math.Abs(sum-1) < 1e-4) {
				t.Errorf("%s: the probabilities sum to %g", spec.Name, sum)
			}
		}
	}
}

func TestPretrainedVectorsStayFixedAndTheRestAreLearned(t *testing.T) {
	set, given := corpus(t, 100, 20), data.NewDense(15, 4)
	for i := range given.Values {
		given.Values[i] = float32(random.Key(1).At(int64(i)).Float() - 0.5)
	}
	var text bytes.Buffer
	must(t, vectors.Write(&text, set.Schema.Columns[:given.Rows], given, false))
	path := filepath.Join(t.TempDir(), "glove.txt")
	must(t, os.WriteFile(path, text.Bytes(), 0o600))
	var notices []string
	embeddings := func(iterations string) *data.Dense {
		config := configure(t, vae.ETMSpec, "k", "3", "iters", iterations, "vectors", path)
		config.Training().Notice = func(text string) { notices = append(notices, text) }
		words, _ := fit(t, set, config).Embeddings()
		return words
	}
	early, late := embeddings("1"), embeddings("5")
	for i, v := range given.Values {
		if ratio := late.Values[i] / v / (late.Values[0] / given.Values[0]); late.Values[i] != early.Values[i] || !(math.Abs(float64(ratio)-1) < 1e-5) {
			t.Fatalf("value %d of the file, %g, became %g and then %g", i, v, early.Values[i], late.Values[i])
		}
	}
	if slices.Equal(early.Row(17), late.Row(17)) || !strings.Contains(notices[0], "15 of 20 words") {
		t.Errorf("a word without a vector did not move, or the coverage is missing from %q", notices)
	}
}

func TestResumeRefusesOtherVectorsUnderTheSameName(t *testing.T) {
	set, folder := corpus(t, 40, 20), t.TempDir()
	path := filepath.Join(folder, "glove.txt")
	write := func(numbers string) { must(t, os.WriteFile(path, []byte(set.Schema.Columns[0]+numbers), 0o600)) }
	config := configure(t, vae.ETMSpec, "k", "2", "iters", "3", "vectors", path)
	config.Training().Checkpoint = train.Checkpoint{Path: filepath.Join(folder, "checkpoint"), Every: 1, Resume: true}
	write(" 0.5 1.5")
	want := file(t, fit(t, set, config))
	write(" 1.5 0.5")
	if _, err := config.Fit(t.Context(), backend, set); err == nil || !strings.Contains(err.Error(), "other word vectors") {
		t.Errorf("got %v", err)
	}
	write("\t0.50\t1.50\r\n")
	if !bytes.Equal(file(t, fit(t, set, config)), want) {
		t.Error("the run that resumed with the same vectors differs")
	}
}

func TestResultsThatCannotFitAreRefusedBeforeTraining(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(2, append(make([][]uint32, 20_000), []uint32{0, 1})...)}
	config := configure(t, vae.ProdLDASpec, "k", "1000", "hidden", "2", "iters", "1")
	small := &data.Set{Corpus: data.NewCorpus(2, []uint32{0, 1})}
	m := fit(t, small, config)
	runtime.GC()
	defer func(was func() int64) { memory.Limit = was }(memory.Limit)
	limit := memory.Limit() - memory.Free() + 40<<20 // half of what the rows' mixtures take
	memory.Limit = func() int64 { return limit }
	fit(t, small, config)
	config.Training().Progress = func(train.Progress) { t.Error("it trained") }
	_, fitErr := config.Fit(t.Context(), backend, set)
	_, predictErr := m.Predict(t.Context(), backend, set, models.PredictOptions{})
	for _, err := range []error{fitErr, predictErr} {
		if err == nil || !strings.Contains(err.Error(), "not enough memory") {
			t.Errorf("got %v", err)
		}
	}
}

// Each of three groups of documents has ten words that it often uses and
// many that it seldom does. All the groups share ten more.
func TestTopWordsAreNeitherRareNorShared(t *testing.T) {
	const groups, marked, block = 3, 10, 210
	r, docs := random.Key(5).Rand(), make([][]uint32, 150)
	for d := range docs {
		first := marked + d%groups*block
		for range 8 {
			docs[d] = append(docs[d], uint32(r.IntN(marked)), uint32(first+r.IntN(marked)), uint32(first+marked+r.IntN(block-marked)))
		}
	}
	m := fit(t, &data.Set{Corpus: data.NewCorpus(marked+groups*block, docs...)}, configure(t, vae.ProdLDASpec, "k", "3", "iters", "40"))
	found := 0
	for _, top := range eval.TopWords(m.Components, marked) {
		for _, w := range top {
			if w >= marked && (w-marked)%block < marked && (w-marked)/block == (top[0]-marked)/block {
				found++
			}
		}
	}
	if found < groups*marked {
		t.Errorf("%d of the top words are their group's frequent ones: %v", found, eval.TopWords(m.Components, marked))
	}
}

func TestNBVAEFindsEachColumnsDispersion(t *testing.T) {
	const cells, genes = 400, 40
	r, counts, sizes := random.Key(3).Rand(), data.NewDense(cells, genes), [2]float64{0.5, 8}
	for i := range counts.Values {
		size := sizes[i%2]
		counts.Values[i] = float32(distuv.Poisson{Lambda: 6 * math.Exp(random.LogGamma(r, size)) / size, Src: r}.Rand())
	}
	found := [2][]float64{}
	for g, logSize := range member(t, fit(t, &data.Set{Dense: counts}, configure(t, vae.NBVAESpec, "k", "2", "iters", "40", "rate", "0.02")), network.LogSize) {
		found[g%2] = append(found[g%2], float64(logSize))
	}
	for i, size := range sizes {
		if got := math.Exp(stat.Mean(found[i], nil)); !(math.Abs(math.Log(got/size)) < 0.3) {
			t.Errorf("columns of size %g were given %g", size, got)
		}
	}
}

func TestAStepsAllocationsDoNotGrowWithTheData(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop their items")
	}
	const batch, warm, measured = 50, 3, 2
	for _, spec := range specs {
		perStep := func(docs, words int) float64 {
			var before, after runtime.MemStats
			config := configure(t, spec, "k", "3", "iters", fmt.Sprint(warm+measured), "batch", fmt.Sprint(batch))
			config.Training().Progress = func(p train.Progress) {
				if runtime.ReadMemStats(&after); p.Iteration == warm {
					before = after
				}
			}
			fit(t, corpus(t, docs, words), config)
			return float64(after.TotalAlloc-before.TotalAlloc) / float64(measured*docs/batch)
		}
		if small, large := perStep(100, 50), perStep(800, 1500); large > 1.5*small {
			t.Errorf("%s: a step allocates %.0f bytes on a small corpus, and %.0f on a large one", spec.Name, small, large)
		}
	}
}

func TestVersion1FilesScoreAsTheyDid(t *testing.T) {
	for name, want := range map[string]float64{"prodlda": 21.22769, "nvdm": 18.30787, "etm": 18.08574, "nbvae": 17.4921} {
		m, err := vae.Load("testdata/v1-" + name + ".gpufit")
		must(t, err)
		scores, err := m.Score(t.Context(), backend, &data.Set{Corpus: data.NewCorpus(20, []uint32{0, 1, 1, 2, 5, 9}, []uint32{3, 3, 12, 19})})
		must(t, err)
		if got := models.ScoreOf(scores, "perplexity"); !(math.Abs(got/want-1) < 1e-4) {
			t.Errorf("%s: the perplexity is %.7g, and was %g", name, got, want)
		}
	}
}
