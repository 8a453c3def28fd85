package synth

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
)

func must(set *data.Set, err error) *data.Set {
	if err != nil {
		panic(err)
	}
	return set
}

func TestCorpusHasTheSizesAskedFor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 200)
		text := Text{Docs: size.Draw(t, "docs"), Words: size.Draw(t, "words"), Topics: size.Draw(t, "topics"), Tokens: int64(size.Draw(t, "tokens"))}
		set := must(Corpus(text))
		if err := set.Validate(); err != nil || set.Rows() != text.Docs || set.Cols() != text.Words || int64(len(set.Corpus.Words)) != text.Tokens {
			t.Fatalf("%d × %d with %d tokens: %v", set.Rows(), set.Cols(), len(set.Corpus.Words), err)
		}
	})
}

func TestCorpusFollowsZipfWithSkewedLengths(t *testing.T) {
	corpus := must(Corpus(Text{Docs: 4000, Words: 2000})).Corpus
	counts := make([]float64, corpus.Vocabulary)
	for _, w := range corpus.Words {
		counts[w]++
	}
	ranks, lengths := make([]float64, len(counts)), make([]float64, corpus.Docs())
	for w := range counts {
		ranks[w], counts[w] = math.Log(float64(w+zipfShift)), math.Log(counts[w])
	}
	if _, slope := stat.LinearRegression(ranks, counts, nil, false); !(math.Abs(slope+1) < 0.05) {
		t.Errorf("the slope of log frequency on log rank is %g", slope)
	}
	for d := range lengths {
		lengths[d] = float64(len(corpus.Doc(d)))
	}
	if skew := stat.Skew(lengths, nil); !(skew > 2) || slices.Min(lengths) == 0 {
		t.Errorf("the lengths have skewness %g and minimum %g", skew, slices.Min(lengths))
	}
}

func TestBlobsHaveUnitVariance(t *testing.T) {
	set := must(Blobs(Points{Rows: 9000, Cols: 2, Clusters: 3, Spread: 50}))
	byLabel := map[string][]float64{}
	for r, label := range set.Labels {
		byLabel[label] = append(byLabel[label], float64(set.Dense.Row(r)[1]))
	}
	for _, label := range []string{"0", "1", "2"} {
		if v := stat.Variance(byLabel[label], nil); !(math.Abs(v-1) < 0.1) {
			t.Errorf("blob %s has variance %g", label, v)
		}
	}
}

func TestOnlyTheSeedMatters(t *testing.T) {
	hashes := func(threads int, seed uint64) [2]string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		return [2]string{must(Corpus(Text{Docs: 900, Words: 500, Seed: seed})).Hash(), must(Blobs(Points{Rows: 5000, Cols: 3, Seed: seed})).Hash()}
	}
	if one, other := hashes(1, 0), hashes(1, 1); one != hashes(3, 0) || one[0] == other[0] || one[1] == other[1] {
		t.Error("the data must change with the seed and not with the threads")
	}
}

func TestBadSizesAreRefused(t *testing.T) {
	for _, text := range []Text{{Docs: -1}, {Words: -1}, {Topics: 1 << 20}, {Tokens: 1 << 40}, {Docs: 1, Tokens: 1 << 30}} {
		if _, err := Corpus(text); err == nil {
			t.Errorf("%+v was accepted", text)
		}
	}
	for _, points := range []Points{{Rows: -1}, {Cols: -1}, {Clusters: -1}, {Rows: 1 << 30, Cols: 1 << 20}} {
		if _, err := Blobs(points); err == nil {
			t.Errorf("%+v was accepted", points)
		}
	}
}

func TestWriteUCI(t *testing.T) {
	var out strings.Builder
	err := WriteUCI(&out, data.NewCorpus(4, []uint32{2, 0, 2}, nil, []uint32{1}))
	if want := "3\n4\n3\n1 1 1\n1 3 2\n3 2 1\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func BenchmarkCorpus(b *testing.B) {
	text := Text{Docs: 30_000, Words: 100_000, Tokens: 10_000_000, Topics: 1000}
	for b.Loop() {
		must(Corpus(text))
	}
	b.ReportMetric(float64(text.Tokens)*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
}
