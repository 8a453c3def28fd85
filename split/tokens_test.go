package split

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// onCPUs joins that many single-threaded devices.
func onCPUs(devices int, options Options) *Backend {
	var others []kernels.Backend
	for range devices - 1 {
		others = append(others, cpu.New(1))
	}
	return New(options, cpu.New(1), others...)
}

var must = assert.NoError

func TestTokensConformOnSeveralDevices(t *testing.T) {
	kerneltest.Tokens(t, onCPUs(3, Options{}), kerneltest.EmulatedEffort)
	kerneltest.TokenTerms(t, onCPUs(3, Options{}), kerneltest.EmulatedEffort)
}

// state is all that a run can say.
type state struct {
	z          []uint16
	counts     *kernels.TopicCounts
	histograms *kernels.TokenHistograms
}

func afterSweeps(b kernels.Backend, spec kernels.TokenSpec, sweeps int) (s state, err error) {
	run, err := b.OpenTokens(spec)
	if err != nil {
		return s, err
	}
	defer func() { _ = run.Close() }()
	priors := kernels.Priors{Doc: slices.Repeat([]float32{0.1}, spec.Topics), Word: 0.01}
	for i := 1; i <= sweeps && err == nil; i++ {
		err = run.Sweep(kernels.Sweep{Iteration: i, Priors: priors, Table: spec.Table})
	}
	if err == nil {
		s.z, err = run.Assignments()
		s.z = append([]uint16{}, s.z...)
	}
	if err == nil {
		s.counts, err = run.Counts()
	}
	if err == nil {
		s.histograms, err = run.Histograms()
	}
	return s, err
}

func (s state) equals(other state) bool {
	return slices.Equal(s.z, other.z) && fmt.Sprint(s.counts, s.histograms) == fmt.Sprint(other.counts, other.histograms)
}

func TestAnyRanksAndDevicesDrawWhatOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.IntRange(1, 40).Draw(t, "words")
		docs := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, uint32(words-1)), 0, 50), 1, 12).Draw(t, "docs")
		spec := kernels.TokenSpec{
			Corpus: data.NewCorpus(words, docs...), Topics: rapid.IntRange(1, 90).Draw(t, "topics"),
			FirstDoc: 1 << 33, Table: kernels.Table(rapid.IntRange(0, 1).Draw(t, "table")),
		}
		want, err := afterSweeps(cpu.New(1), spec, 6)
		must(t, err)
		devices := rapid.SliceOfN(rapid.IntRange(1, 3), 1, 4).Draw(t, "devices of each rank")
		must(t, grouptest.Run(len(devices), func(g *group.Group) error {
			got, err := afterSweeps(onCPUs(devices[g.Rank()], Options{Group: g}), spec, 6)
			if err == nil && !got.equals(want) {
				err = fmt.Errorf("rank %d has %v, not %v", g.Rank(), got, want)
			}
			return err
		}))
	})
}

func TestMessagesKeepCountsOfAnySize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := &kernels.TopicCounts{Topics: 9, Offsets: []int64{0}, Topic: []uint16{}, Count: []int64{}}
		for _, row := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int64(), 0, 9), 0, 6).Draw(t, "rows") {
			for k, n := range row {
				table.Topic, table.Count = append(table.Topic, uint16(k)), append(table.Count, n)
			}
			table.Offsets = append(table.Offsets, int64(len(table.Topic)))
		}
		middle := rapid.IntRange(0, table.Words()).Draw(t, "middle")
		if got := unpack(9, pack(table, 0, middle), pack(table, middle, table.Words())); !reflect.DeepEqual(got, table) {
			t.Fatalf("got %v, want %v", got, table)
		}
	})
}

func TestOnlyChangesTravel(t *testing.T) {
	const words = 1000
	must(t, grouptest.Run(2, func(g *group.Group) error {
		sum, received := countSum{group: g, threads: 1}, []int64{0}
		for _, first := range []int64{1, 2} {
			own := kernels.NoCounts(words, 50)
			for cell := range words * 50 {
				own.Topic, own.Count = append(own.Topic, uint16(cell%50)), append(own.Count, 1)
				own.Offsets[cell/50+1] = int64(cell + 1)
			}
			own.Count[0] = first
			if total, err := sum.update(own); err != nil || total.Count[0] != 2*first || total.Count[1] != 2 {
				return fmt.Errorf("the sum is wrong: %w", err)
			}
			received = append(received, g.Received())
		}
		if whole, change := received[1], received[2]-received[1]; change*20 > whole {
			return fmt.Errorf("the table took %d bytes, and one changed cell %d", whole, change)
		}
		return nil
	}))
}

// The corpus is a file of holes, of which only the last rank's documents are read.
func TestOffsetsPast32Bits(t *testing.T) {
	const tokens, longDocs = 1<<32 + 6, 1 << 32 / data.MaxDocTokens
	tail := data.NewCorpus(3, []uint32{2, 1, 1}, []uint32{0, 2, 2})
	f, err := os.Create(filepath.Join(t.TempDir(), "tokens"))
	must(t, err)
	_, err = f.WriteAt(raw.Bytes(tail.Words), 4<<32)
	must(t, err)
	region, err := mapped.Map(f)
	must(t, err)
	defer func() { _, _ = region.Close(), f.Close() }()
	corpus := &data.Corpus{Words: raw.Values[uint32](region.Bytes), Vocabulary: 3}
	for d := range int64(longDocs + 1) {
		corpus.Offsets = append(corpus.Offsets, d*data.MaxDocTokens)
	}
	corpus.Offsets = append(corpus.Offsets, tokens-3, tokens)

	halves := onCPUs(2, Options{}).cutRows(corpus.Docs(), byEntries(corpus.Offsets))
	if at := corpus.Offsets[halves.spans[1].lo]; at < 1<<31 || at > 1<<31+data.MaxDocTokens || halves.bounds(func(d int) int64 { return corpus.Offsets[d] })[1] != tokens {
		t.Errorf("the cut is %+v", halves)
	}
	last := &cut{spans: []span{{lo: longDocs, hi: longDocs + 2}}}
	parts, err := onCPUs(1, Options{}).openParts(kernels.TokenSpec{Topics: 500}, last, 3, func(_ int, s span) *data.Corpus { return corpus.Slice(s.lo, s.hi) })
	must(t, err)
	got, err := parts.total()
	must(t, err)
	want, err := afterSweeps(cpu.New(1), kernels.TokenSpec{Corpus: tail, Topics: 500, FirstDoc: longDocs}, 0)
	if err != nil || !reflect.DeepEqual(got, want.counts) {
		t.Errorf("got %v, want %v: %v", got, want.counts, err)
	}
}

// shardsOnly cuts every vocabulary into single words.
type shardsOnly struct{ *Backend }

func (b shardsOnly) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	words := spec.Corpus.Vocabulary
	return b.openShards(spec, b.cutRows(spec.Corpus.Docs(), byEntries(spec.Corpus.Offsets)), divide(0, words, words, func(w int) int64 { return int64(w) }))
}

func TestShardsSampleTheEnumeratedPosterior(t *testing.T) {
	must(t, kerneltest.CheckPosterior(shardsOnly{onCPUs(1, Options{})}, 6000))
}

func TestShardsReachTheSamePerplexityOnAnyRanks(t *testing.T) {
	set, err := synth.Corpus(synth.Text{Docs: 500, Words: 900, Tokens: 20000, Topics: 8})
	must(t, err)
	fit := func(b kernels.Backend) (*lda.Model, float64, error) {
		model, err := lda.Fit(t.Context(), b, set.Slice(0, 400), lda.Config{Topics: 8, Options: train.Options{Iterations: 120}})
		if err != nil {
			return nil, 0, err
		}
		scores, err := model.Score(t.Context(), cpu.New(1), set.Slice(400, 500))
		return model, models.ScoreOf(scores, "perplexity"), err
	}
	_, whole, err := fit(cpu.New(1))
	must(t, err)
	var notices []string
	alone, sharded, err := fit(onCPUs(1, Options{Memory: 90_000, Notice: func(text string) { notices = append(notices, text) }}))
	must(t, err)
	if len(notices) != 1 || !strings.Contains(notices[0], "blocks of words") || math.Abs(sharded/whole-1) > 0.04 || alone.Topics.Counts.Validate() != nil {
		t.Errorf("the perplexity is %.1f, against %.1f unsharded; the notices are %q", sharded, whole, notices)
	}
	must(t, grouptest.Run(2, func(g *group.Group) error {
		_, shared, err := fit(onCPUs(1, Options{Group: g, Memory: 300_000}))
		if err == nil && math.Abs(shared/whole-1) > 0.04 {
			err = fmt.Errorf("the perplexity is %.1f on two ranks, against %.1f", shared, whole)
		}
		return err
	}))
	if _, _, err := fit(onCPUs(1, Options{Memory: 1000})); err == nil || !strings.Contains(err.Error(), "fewer topics") {
		t.Errorf("a table that cannot fit gave %v", err)
	}
}
