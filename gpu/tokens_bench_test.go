//go:build gpu

package gpu

import (
	"math"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// The shapes of the New York Times corpus, and of a sixteenth of PubMed's abstracts.
var (
	newsShape     = synth.Text{Tokens: 100e6, Docs: 300_000, Words: 100_000, Topics: 500}
	abstractShape = synth.Text{Tokens: 45e6, Docs: 500_000, Words: 140_000, Topics: 500}
)

var benchmarkTexts = map[synth.Text]*data.Corpus{}

// cutLongDocs splits documents at the given length. A document's tokens are
// drawn in turn, so one outlier would be timed in place of the GPU's throughput.
func cutLongDocs(corpus *data.Corpus, limit int64) *data.Corpus {
	cut := &data.Corpus{Words: corpus.Words, Vocabulary: corpus.Vocabulary}
	for d := range corpus.Docs() {
		for start := corpus.Offsets[d]; start < corpus.Offsets[d+1]; start += limit {
			cut.Offsets = append(cut.Offsets, start)
		}
	}
	cut.Offsets = append(cut.Offsets, int64(len(corpus.Words)))
	return cut
}

// settledRun returns a run that is past its random start, and the settings of its next sweep.
func settledRun(b *testing.B, text synth.Text, topics int) (*tokenRun, kernels.Sweep) {
	sweeps := 30
	if !emulator.Hardware() {
		text, sweeps = synth.Text{Tokens: 500, Docs: 20, Words: 30}, 1
	}
	if benchmarkTexts[text] == nil {
		benchmarkTexts[text] = cutLongDocs(generatedText(b, text), 4000)
	}
	run := openTokenRun(b, emulator.Open(b, Open), benchmarkTexts[text], topics)
	s := kernels.Sweep{Priors: evenPriors(topics, min(0.1, 10/float32(topics)), 0.01)}

	// A profiler takes a kernel's first launches, so these sweeps use its twin for long documents.
	long := run.parts[0].long
	run.parts[0].long = run.parts[0].filled
	for ; s.Iteration < sweeps; s.Iteration++ {
		noError(b, run.Sweep(s))
	}
	run.parts[0].long = long
	return run, s
}

func reportTokens(b *testing.B, each int64) {
	b.ReportMetric(float64(each)*float64(b.N)/b.Elapsed().Seconds()/1e9, "Gtokens/s")
}

// benchmarkTokenSweep times whole sweeps: the table, the draws and the counts.
func benchmarkTokenSweep(b *testing.B, text synth.Text, topics int, table kernels.Table) {
	run, s := settledRun(b, text, topics)
	for s.Table = table; b.Loop(); s.Iteration++ {
		noError(b, run.Sweep(s))
	}
	reportTokens(b, run.parts[0].words.length)
}

func BenchmarkTokensNews(b *testing.B) { benchmarkTokenSweep(b, newsShape, 1024, kernels.TableMean) }

func BenchmarkTokensAbstracts(b *testing.B) {
	benchmarkTokenSweep(b, abstractShape, 1024, kernels.TableMean)
}

func BenchmarkTokensDrawnTable(b *testing.B) {
	benchmarkTokenSweep(b, newsShape, 1024, kernels.TableDrawn)
}

func BenchmarkTokensFewTopics(b *testing.B) {
	benchmarkTokenSweep(b, abstractShape, 20, kernels.TableMean)
}

func BenchmarkTokensManyTopics(b *testing.B) {
	benchmarkTokenSweep(b, synth.Text{Tokens: 10e6, Words: 30_000, Topics: 2000}, kernels.MaxTopics, kernels.TableMean)
}

// benchmarkTokenTerms times sweeps of the news corpus with the terms or the shape that add gives them.
func benchmarkTokenTerms(b *testing.B, topics int, add func(*tokenRun, *kernels.Sweep)) {
	run, s := settledRun(b, newsShape, topics)
	add(run, &s)
	noError(b, run.Sweep(s)) // allocates and uploads
	for s.Iteration++; b.Loop(); s.Iteration++ {
		noError(b, run.Sweep(s))
	}
	reportTokens(b, run.parts[0].words.length)
}

// ownMixtures gives each document its smoothed counts as its prior.
func ownMixtures(b *testing.B, run *tokenRun, s *kernels.Sweep) {
	values := data.NewDense(run.spec.Corpus.Docs(), run.spec.Topics)
	s.DocPrior = openFactor(b, run.backend, values)
	noError(b, run.DocCounts(s.DocPrior))
	noError(b, s.DocPrior.Download(values))
	for i, n := range values.Values {
		values.Values[i] = (n + 0.05) / 100
	}
	noError(b, s.DocPrior.Upload(values))
}

func BenchmarkTokensUncounted(b *testing.B) {
	benchmarkTokenTerms(b, 400, func(run *tokenRun, s *kernels.Sweep) {
		ownMixtures(b, run, s)
		s.Uncounted = true
	})
}

func BenchmarkTokensOwnPriors(b *testing.B) {
	benchmarkTokenTerms(b, 400, func(run *tokenRun, s *kernels.Sweep) {
		ownMixtures(b, run, s)
		s.Priors.Shape = &kernels.WordShape{Cells: filled(run.table.words, 400, 1)}
	})
}

func BenchmarkTokensShaped(b *testing.B) {
	benchmarkTokenTerms(b, 1024, func(run *tokenRun, s *kernels.Sweep) {
		s.Priors.Shape = &kernels.WordShape{Words: filled(1, run.table.words, 1).Values, Topics: filled(1, 1024, 1).Values}
	})
}

func BenchmarkTokensBursty(b *testing.B) {
	benchmarkTokenTerms(b, 1024, func(run *tokenRun, s *kernels.Sweep) {
		run.spec.Bursty, s.Burst = true, filled(1, 1024, 50).Values
		z := given(run.Assignments())(b)
		noError(b, run.parts[0].words.upload(inBags(run.spec.Corpus, z).Words))
		noError(b, run.Assign(z))
	})
}

func BenchmarkTokensResponse(b *testing.B) {
	benchmarkTokenTerms(b, 100, func(run *tokenRun, s *kernels.Sweep) { s.Responses = slopedResponses(run.spec.Corpus.Docs(), 100) })
}

func BenchmarkTokenDocCounts(b *testing.B) {
	run, _ := settledRun(b, newsShape, 400)
	counts := openFactor(b, run.backend, data.NewDense(run.spec.Corpus.Docs(), 400))
	for b.Loop() {
		noError(b, run.DocCounts(counts))
		noError(b, run.backend.wait())
	}
	reportTokens(b, run.parts[0].words.length)
}

// BenchmarkTokenSummaries times what a fit asks for every tenth sweep.
func BenchmarkTokenSummaries(b *testing.B) {
	run, _ := settledRun(b, abstractShape, 1024)
	for b.Loop() {
		given(run.Histograms())(b)
		given(run.Counts())(b)
	}
}

func BenchmarkTokenInference(b *testing.B) {
	const topics, burn, samples = 1024, 10, 40
	run, s := settledRun(b, abstractShape, topics)
	in := given(run.backend.OpenInference(kernels.InferenceSpec{Counts: given(run.Counts())(b), Samples: 1, Priors: s.Priors}))(b)
	defer func() { noError(b, in.Close()) }()
	corpus := run.spec.Corpus
	q := mixtureQuery(corpus.Slice(0, min(corpus.Docs(), 1<<16)), topics, burn, samples)
	for b.Loop() {
		noError(b, in.Infer(q))
	}
	reportTokens(b, int64(len(q.Corpus.Words))*(burn+samples))
}

// BenchmarkEnvelope reports how much work the rejection sampler has on real
// text at 1,024 topics. It needs no GPU: the CPU backend fits the topics, with
// priors learned as in a default fit, and the emulator builds their heads.
func BenchmarkEnvelope(b *testing.B) {
	const topics, sweeps = 1024, 200
	emulator.Use(b)
	for name, file := range map[string]string{"20ng": "20ng/docword.train.txt.gz", "nips": "nips/docword.nips.txt.gz", "kos": "kos/docword.kos.txt.gz"} {
		b.Run(name, func(b *testing.B) {
			corpus := given(given(read.Load(b.Context(), []string{realdata.Path(b, file)}, read.Options{}))(b).Tokens())(b)
			fit := given(cpu.New(0).OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: topics}))(b)
			defer func() { noError(b, fit.Close()) }()
			s := kernels.Sweep{Priors: evenPriors(topics, 0.01, 0.01)}
			for s.Iteration = 1; s.Iteration <= sweeps; s.Iteration++ {
				noError(b, fit.Sweep(s))
				if s.Iteration > 10 && s.Iteration%10 == 0 {
					evidence := topic.Evidence{TokenHistograms: given(fit.Histograms())(b), Lengths: topic.Lengths(corpus), Words: corpus.Vocabulary}
					s.Priors = evidence.Learn(s.Priors)
				}
			}
			s.Counts = given(fit.Counts())(b)
			run := openTokenRun(b, emulator.Open(b, Open), data.NewCorpus(corpus.Vocabulary), topics)
			noError(b, run.Sweep(s))
			reportEnvelope(b, &run.table, s, corpus, given(fit.Assignments())(b))
		})
	}
}

// reportEnvelope works out the expected work for every 16th token.
func reportEnvelope(b *testing.B, t *topicTable, s kernels.Sweep, corpus *data.Corpus, z []uint16) {
	h, totals, lanes := readTable(b, t), s.Counts.Totals(), float64(t.sampler.lanes)
	var tokens, rowLength, proposals, byPrior float64
	failed := make([]float64, t.rounds+1) // the tokens still without a topic after so many rounds
	for d := range corpus.Docs() {
		lo, hi, n := corpus.Offsets[d], corpus.Offsets[d+1], make([]float64, t.topics)
		for _, k := range z[lo:hi] {
			n[k]++
		}
		for i := (lo + 15) &^ 15; i < hi; i += 16 {
			w, own := int(corpus.Words[i]), int(z[i])
			weight, excess := h.weight[w*t.topics:], h.excess[w*t.topics:]
			ownWeight := weight[own] - 1/(float64(totals[own])+float64(t.words)*float64(t.smoothing))
			mass := (float64(s.Priors.Doc[own]) + n[own] - 1) * ownWeight
			sure, prior := mass, 0.0
			for k, alpha := range s.Priors.Doc {
				if k != own {
					mass += (float64(alpha) + n[k]) * weight[k]
					sure, prior = sure+(float64(alpha)+n[k])*excess[k], prior+float64(alpha)*excess[k]
				}
			}
			floor := h.bound[w] * (float64(hi-lo) + t.alphaSum)
			for round := range failed {
				failed[round] += math.Pow(max(1-mass/(sure+floor), 0), lanes*float64(round))
			}
			tokens, rowLength = tokens+1, rowLength+float64(s.Counts.Offsets[w+1]-s.Counts.Offsets[w])
			proposals, byPrior = proposals+floor/mass, byPrior+prior/sure
		}
	}
	inAnyGroup := func(events float64) float64 { return 1 - math.Pow(1-events/tokens, warpSize/lanes) }
	rounds := 0.0
	for _, left := range failed[:t.rounds] {
		rounds += inAnyGroup(left)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rowLength/tokens, "row-length")
	b.ReportMetric(proposals/tokens, "proposals/token")
	b.ReportMetric(rounds, "rounds/step")
	b.ReportMetric(inAnyGroup(byPrior), "priors/step")
	b.ReportMetric(inAnyGroup(failed[t.rounds]), "walks/step")
}
