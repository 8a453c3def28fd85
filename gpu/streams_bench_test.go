//go:build gpu

package gpu

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	hostmemory "github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// secondsEach returns the mean time of a few calls, after one that is not timed.
func secondsEach(b *testing.B, call func() error) float64 {
	const calls = 3
	noError(b, call())
	start := time.Now()
	for range calls {
		noError(b, call())
	}
	return time.Since(start).Seconds() / calls
}

// busSeconds returns how long bare copies of pinned memory take, with so many bytes going each way at once.
func busSeconds(b *testing.B, backend *Backend, in, out int64) float64 {
	piece, m := min(in, 64<<20), &openPages(b, backend).mover
	var device buffer[byte]
	var host []byte
	mem := given(backend.allocate(need(&device, 2*piece)))(b)
	noError(b, backend.do("pinning", func() (err error) {
		host, err = backend.pin(2 * piece)
		return err
	}))
	defer func() {
		noError(b, cmp.Or(mem.free(), backend.do("unpinning", func() error { return backend.unpin(host) })))
	}()
	return secondsEach(b, func() error {
		return cmp.Or(backend.do("copying", func() (err error) {
			for at := int64(0); at < in && err == nil; at += piece {
				if err = m.in.upload(device.address, host[:min(piece, in-at)]); at < out && err == nil {
					err = m.out.download(host[piece:][:min(piece, out-at)], device.slice(piece, 2*piece).address)
				}
			}
			return err
		}), backend.wait())
	})
}

// reportStreaming times a streamed pass over so many items. Its target is 80% of the slower of the other two.
func reportStreaming(b *testing.B, pass func() error, items float64, unit string, bus, resident float64) {
	noError(b, pass())
	for b.Loop() {
		noError(b, pass())
	}
	streamed := b.Elapsed().Seconds() / float64(b.N)
	for name, seconds := range map[string]float64{"streamed": streamed, "bus": bus, "resident": resident} {
		b.ReportMetric(items/seconds, name+"-"+unit+"/s")
	}
	b.ReportMetric(100*max(bus, resident)/streamed, "%-of-slower")
}

func needHostMemory(b *testing.B, bytes int64) {
	if err := hostmemory.Check("the benchmark", bytes); err != nil {
		b.Skip(err)
	}
}

// BenchmarkStreamedTokens sweeps a corpus shaped like PubMed's abstracts, at 1,024 topics.
func BenchmarkStreamedTokens(b *testing.B) {
	text, copies, topics, settling := abstractShape, 16, 1024, 20
	if !emulator.Hardware() {
		text, copies, topics, settling = synth.Text{Tokens: 500, Docs: 20, Words: 30}, 2, 8, 1
	}
	needHostMemory(b, 20*text.Tokens*int64(copies))
	backend, one := emulator.Open(b, Open), cutLongDocs(generatedText(b, text), 500)
	corpus := &data.Corpus{Offsets: []int64{0}, Words: slices.Repeat(one.Words, copies), Vocabulary: one.Vocabulary}
	for c := range copies {
		for _, end := range one.Offsets[1:] {
			corpus.Offsets = append(corpus.Offsets, int64(c*len(one.Words))+end)
		}
	}
	run, s := openTokenRun(b, backend, corpus, topics), kernels.Sweep{Priors: evenPriors(topics, 0.01, 0.01)}
	sweep := func() error {
		s.Iteration++
		return run.Sweep(s)
	}
	for range settling {
		noError(b, sweep())
	}
	resident, z := secondsEach(b, sweep), given(run.Assignments())(b)
	noError(b, run.Close())

	bytes, tokens := bytesBefore(corpus, corpus.Docs()), int64(len(z))
	bus := busSeconds(b, backend, bytes, 2*tokens)
	run = given(openStreamed(backend, run.spec, bytes-1))(b)
	defer func() { noError(b, run.Close()) }()
	noError(b, run.Assign(z))
	reportStreaming(b, sweep, float64(tokens)/1e9, "Gtokens", bus, resident)
}

// BenchmarkStreamedKMeans steps through chunks of dense rows, with 64 centres.
func BenchmarkStreamedKMeans(b *testing.B) {
	const chunks, cols, clusters = 16, 64, 64
	rows := 1 << 20
	if !emulator.Hardware() {
		rows = clusters
	}
	bytes := int64(chunks * rows * 4 * (cols + 2)) // with each row's length and cluster
	needHostMemory(b, 3*bytes)
	backend, x := emulator.Open(b, Open), unclustered(b, rows, cols).Dense
	var open kernels.Closers
	defer func() { noError(b, open.Close()) }()
	stepOn := func(chunk func() kernels.Backend) func() error {
		var runs [chunks]kernels.KMeansRun
		for i := range runs {
			runs[i] = given(chunk().OpenKMeans(kernels.Points{Dense: x}))(b)
			open.Add(runs[i])
		}
		return func() (err error) {
			for i := 0; i < chunks && err == nil; i++ {
				_, err = runs[i].Step(x.Slice(0, clusters))
			}
			return err
		}
	}
	resident := secondsEach(b, stepOn(func() kernels.Backend { return backend }))
	bus := busSeconds(b, backend, bytes, int64(4*chunks*rows))
	reportStreaming(b, stepOn(openPages(b, backend).NewChunk), float64(chunks*rows)/1e6, "Mrows", bus, resident)
}
