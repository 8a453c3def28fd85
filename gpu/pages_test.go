//go:build gpu

package gpu

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/gpu/emulator"
	hostmemory "github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
)

// stageLittle makes staged copies take many pieces.
func stageLittle(t *testing.T) {
	whole := stageBytes
	t.Cleanup(func() { stageBytes = whole })
	stageBytes = 100
}

// withHosts runs a test with host memory that is pinned, and with memory that is staged.
func withHosts(t *testing.T, test func(t *testing.T)) {
	stageLittle(t)
	t.Run("pinned", test)
	t.Run("staged", func(t *testing.T) {
		emulator.Configure(t, emulator.Machine{Pinned: 2 * stageBytes})
		test(t)
	})
}

func openPages(t testing.TB, b *Backend) *pager {
	p := given(b.openPager())(t)
	t.Cleanup(func() { noError(t, p.Close()) })
	return p
}

// Any order of calls on any chunks leaves each factor with what plain slices would hold.
func TestPagesKeepTheirContents(t *testing.T) {
	withHosts(t, func(t *testing.T) {
		b := emulator.Open(t, Open)
		rapid.Check(t, func(r *rapid.T) {
			pages := given(b.OpenPages())(t)
			defer func() { noError(t, pages.Close()) }()
			type held struct {
				chunk  kernels.Backend
				factor [2]kernels.Factor
				want   [2]*data.Dense
			}
			open := func(h *held) {
				rows := rapid.IntRange(1, 30).Draw(r, "rows")
				for i := range h.factor {
					h.factor[i], h.want[i] = given(h.chunk.NewFactor(rows, 4))(t), data.NewDense(rows, 4)
				}
			}
			check := func(h *held, i int) {
				got := data.NewDense(h.want[i].Rows, 4)
				if noError(t, h.factor[i].Download(got)); !slices.Equal(got.Values, h.want[i].Values) {
					r.Fatalf("a factor holds %v, not %v", got.Values, h.want[i].Values)
				}
			}
			chunks := make([]held, rapid.IntRange(1, 7).Draw(r, "chunks"))
			for c := range chunks {
				chunks[c].chunk = pages.NewChunk()
				open(&chunks[c])
			}
			at := 0
			for step := range 30 {
				at = (at + rapid.SampledFrom([]int{1, 1, 1, 0, 2, 3, 6}).Draw(r, "stride")) % len(chunks)
				h, i := &chunks[at], rapid.IntRange(0, 1).Draw(r, "factor")
				switch rapid.IntRange(0, 7).Draw(r, "call") {
				case 0:
					check(h, i)
				case 1:
					noError(t, errors.Join(h.factor[0].Close(), h.factor[1].Close()))
					open(h)
				case 2, 3, 4:
					for j := range h.want[i].Values {
						h.want[i].Values[j] = float32(1000*step + j)
					}
					noError(t, h.factor[i].Upload(h.want[i]))
				default:
					noError(t, h.chunk.Extrapolate(h.factor[i], h.factor[1-i], h.factor[1-i], 0))
					copy(h.want[i].Values, h.want[1-i].Values)
				}
			}
			for c := range chunks {
				check(&chunks[c], 0)
				check(&chunks[c], 1)
			}
		})
	})
}

// chunkPasses opens k-means, a mixture and a product on each of 5 parts, visits
// them twice in turn, and returns the results.
func chunkPasses(t *testing.T, device *Backend, chunk func() kernels.Backend) (results []any) {
	const parts, rows, cols = 5, 20, 5
	x := unclustered(t, parts*rows+10, cols).Dense
	var open kernels.Closers
	defer func() { noError(t, open.Close()) }()
	right := given(device.NewFactor(cols, 2))(t)
	open.Add(right)
	noError(t, right.Upload(&data.Dense{Rows: cols, Cols: 2, Values: x.Values[:2*cols]}))
	var visits []func(centres *data.Dense)
	for i := range parts {
		b, part := chunk(), x.Slice(i*rows, i*rows+rows+i)
		means := given(b.OpenKMeans(kernels.Points{Dense: part}))(t)
		mixture := given(b.OpenGaussians(kernels.GaussianSpec{MixtureSpec: kernels.MixtureSpec{Components: 2}, Points: part, Covariance: kernels.CovarianceDiagonal}))(t)
		matrix, left := given(b.OpenMatrix(kernels.Matrix{Dense: part}))(t), given(b.NewFactor(part.Rows, 2))(t)
		open = append(open, means, mixture, matrix, left)
		visits = append(visits, func(centres *data.Dense) {
			g := &kernels.Gaussians{Bias: []float64{0, 0}, Means: centres.Values, Factors: filled(2, cols, 1).Values}
			results = append(results, given(means.Step(centres))(t), given(mixture.Pass(g, kernels.MixturePass{}))(t), given(b.Gram(left, left))(t))
			noError(t, matrix.Multiply(kernels.ByRows, left, right))
		})
	}
	for pass := range 2 {
		for _, visit := range visits {
			visit(x.Slice(pass, pass+2))
		}
	}
	return results
}

func TestChunksComputeWhatResidentRunsDo(t *testing.T) {
	b := emulator.Open(t, Open)
	want := chunkPasses(t, b, func() kernels.Backend { return b })
	withHosts(t, func(t *testing.T) {
		if !reflect.DeepEqual(chunkPasses(t, b, openPages(t, b).NewChunk), want) {
			t.Error("paging changed the results")
		}
	})
}

func TestAPassMovesOnlyWhatItMust(t *testing.T) {
	const chunks, rows, cols = 6, 64, 4
	emulator.Use(t)
	b := emulator.Open(t, Open)
	pages, right := openPages(t, b), given(b.NewFactor(cols, 4))(t)
	var visits []func() error
	for range chunks {
		c := pages.NewChunk()
		matrix, left := given(c.OpenMatrix(kernels.Matrix{Dense: filled(rows, cols, 1)}))(t), given(c.NewFactor(rows, 4))(t)
		given(c.NewFactor(1000, 4))(t) // No call names it.
		visits = append(visits, func() error { return matrix.Multiply(kernels.ByRows, left, right) })
	}
	var before emulator.Counts
	for range 3 {
		before = emulator.Count()
		for i, visit := range visits {
			noError(t, visit())
			if i+1 < chunks && pages.chunks[i+1].pages[0].frame.holds.chunk.index != i+1 {
				t.Fatalf("chunk %d was not sent for while the last one ran", i+1)
			}
		}
	}
	after, each := emulator.Count(), int64(chunks*rows*4*4)
	if in, out := after.StreamedIn-before.StreamedIn, after.StreamedOut-before.StreamedOut; in != 2*each || out != each {
		t.Errorf("a pass moved %d bytes in and %d out, want %d and %d", in, out, 2*each, each)
	}
	if after.Allocations != before.Allocations || after.Live != before.Live {
		t.Error("a later pass allocated")
	}
	noError(t, right.Close())
}

func TestChunksAreRefusedAndKeptApart(t *testing.T) {
	b := emulator.Open(t, Open)
	b.Limit(4096, nil)
	pages := openPages(t, b)
	var factors []kernels.Factor
	for range 10 {
		factors = append(factors, given(pages.NewChunk().NewFactor(64, 4))(t))
	}
	if room := given(b.Room())(t); room != 4096-kernels.ResidentChunks*1024 {
		t.Errorf("%d bytes are left", room)
	}
	if _, err := pages.NewChunk().NewFactor(129, 4); !errors.Is(err, kernels.ErrNoRoom) {
		t.Errorf("got %v, want a refusal", err)
	}
	expectError(t, b.Extrapolate(factors[0], factors[1], factors[1], 0), "two chunks")
	noError(t, pages.Close())
	expectError(t, factors[0].Download(data.NewDense(64, 4)), "freed")
	if room := given(b.Room())(t); room != 4096 {
		t.Errorf("%d bytes are left after closing", room)
	}
}

func TestPinnedMemoryCountsAgainstTheHost(t *testing.T) {
	const rows, chunks = 1 << 18, 12 // 4 MiB each
	b, x := emulator.Open(t, Open), data.NewDense(rows, 4)
	whole := hostmemory.Limit
	t.Cleanup(func() { hostmemory.Limit = whole })
	limit := whole() - hostmemory.Free() + 40<<20
	hostmemory.Limit = func() int64 { return limit }
	pages, free := openPages(t, b), hostmemory.Free()
	for range chunks {
		given(pages.NewChunk().OpenMatrix(kernels.Matrix{Dense: x}))(t)
	}
	if b.pinned < 8<<20 || b.pinned > chunks*rows*16-8<<20 || b.pinned > hostmemory.Free()+1<<20 {
		t.Errorf("%d bytes are pinned; %d were free and %d are", b.pinned, free, hostmemory.Free())
	}
	if noError(t, pages.Close()); b.pinned != 0 {
		t.Errorf("%d bytes stayed pinned", b.pinned)
	}
}

// Four chunks share three slots, so that each pass takes changes home and brings them back.
func TestPagedRunsSurviveEveryDriverFailure(t *testing.T) {
	x := unclustered(t, 2, 2).Dense
	withHosts(t, func(t *testing.T) {
		emulator.FailEachOn(t, Open, func(b *Backend) (err error) {
			pages, err := b.OpenPages()
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, pages.Close()) }()
			var runs [4]kernels.KMeansRun
			for i := 0; i < len(runs) && err == nil; i++ {
				runs[i], err = pages.NewChunk().OpenKMeans(kernels.Points{Dense: x})
			}
			for i := 0; i <= len(runs) && err == nil; i++ {
				_, err = runs[i%len(runs)].Step(x)
			}
			return err
		})
	})
}

func TestPagesSurviveEveryDriverFailure(t *testing.T) {
	withHosts(t, func(t *testing.T) {
		emulator.FailEach(t, func() (err error) {
			b, err := Open(0)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, b.Close()) }()
			pages, err := b.OpenPages()
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, pages.Close()) }()
			var factors [4]kernels.Factor
			for i := range factors {
				if factors[i], err = pages.NewChunk().NewFactor(7+i, 4); err != nil {
					return err
				}
			}
			for _, f := range factors {
				err = errors.Join(err, b.Extrapolate(f, f, f, 0))
			}
			return err
		})
	})
}
