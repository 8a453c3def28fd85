//go:build gpu

package gpu

import (
	"embed"
	"io/fs"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/internal/raw"
)

// These tests hold the emulator, and in the GPU kit the hardware, to what CUDA's manual says.

//go:embed testdata/*.ptx
var testModules embed.FS

// rig is a backend that runs the kernels in testdata, and stops the test at an error.
type rig struct {
	testing.TB
	*Backend
}

func newRig(t testing.TB) rig {
	t.Helper()
	r := rig{t, emulator.Open(t, Open)}
	if emulator.Hardware() && r.device.Capability < 80 {
		t.Skip("the test kernels need compute capability 8.0")
	}
	var err error
	r.ptx, err = fs.Sub(testModules, "testdata")
	r.must(err)
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func onDevice[T raw.Number](r rig, values []T) (v buffer[T]) {
	r.Helper()
	mem, err := r.allocate(need(&v, len(values)))
	r.must(err)
	r.Cleanup(func() { _ = mem.free() }) // After a planted bug, this repeats its error.
	r.must(v.upload(values))
	return v
}

func onHost[T raw.Number](r rig, v buffer[T]) []T {
	r.Helper()
	values := make([]T, v.length)
	r.must(v.download(values))
	return values
}

func expectOnDevice[T raw.Number](r rig, v buffer[T], want []T) {
	r.Helper()
	if got := onHost(r, v); !slices.Equal(got, want) {
		r.Fatalf("got  %v\nwant %v", got, want)
	}
}

// draws returns n whole numbers from low to high-1.
func draws[T raw.Number](seed uint64, n, low, high int) []T {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]T, n)
	for i := range values {
		values[i] = T(low + random.IntN(high-low))
	}
	return values
}

var oneWarp = grid{blocks: 1, threads: warpSize}

func TestFeatureShuffles(t *testing.T) {
	r := newRig(t)
	values := draws[uint32](1, 32, 0, 1<<31)
	in, out := onDevice(r, values), onDevice(r, make([]uint32, 4*32))
	for width := 1; width <= 32; width *= 2 {
		for _, operand := range []int{0, 1, 3, 8, 17, 31} {
			want := slices.Repeat(values, 4)
			for lane := range 32 {
				want[lane] = values[lane/width*width+operand%width]
				if lane%width >= operand {
					want[32+lane] = values[lane-operand]
				}
				if lane%width+operand < width {
					want[64+lane] = values[lane+operand]
				}
				if (lane^operand)/width <= lane/width {
					want[96+lane] = values[lane^operand]
				}
			}
			r.must(r.launch("features.shuffles", oneWarp, in, out, operand, width))
			expectOnDevice(r, out, want)
		}
	}
}

func TestFeatureVotes(t *testing.T) {
	r := newRig(t)
	values := draws[int32](2, 32, -3, 4)
	in, out := onDevice(r, values), onDevice(r, make([]int32, 6*32))
	for _, mask := range []uint32{0xffffffff, 0xff00, 0x80000001, 0x5a5a1234, 0x10} {
		lanes := func(test func(int32) bool) (set uint32) {
			for lane, value := range values {
				if test(value) {
					set |= 1 << lane
				}
			}
			return set & mask
		}
		sum, least, most := int32(0), int32(math.MaxInt32), uint32(0)
		for rest := mask; rest != 0; rest &= rest - 1 {
			value := values[bits.TrailingZeros32(rest)]
			sum, least, most = sum+value, min(least, value), max(most, uint32(value))
		}
		positive, flags := lanes(func(v int32) bool { return v > 0 }), int32(0)
		if positive != 0 {
			flags += 2
		}
		if least > -3 {
			flags++
		}
		want := make([]int32, 6*32)
		for rest := mask; rest != 0; rest &= rest - 1 {
			lane := bits.TrailingZeros32(rest)
			equal := lanes(func(v int32) bool { return v == values[lane] })
			for row, value := range []int32{int32(positive), int32(equal), sum, least, int32(most), flags} {
				want[32*row+lane] = value
			}
		}
		r.must(out.zero())
		r.must(r.launch("features.votes", oneWarp, in, out, mask))
		expectOnDevice(r, out, want)
	}
}

func TestFeatureGroupsDriftApart(t *testing.T) {
	r := newRig(t)
	want := draws[int64](3, 3*64, -1<<40, 1<<40)
	values := onDevice(r, want)
	for warp := range slices.Chunk(want, 32) {
		for group := range 4 {
			for range group + 1 {
				for i := 8*group + 1; i < 8*group+8; i++ {
					warp[i] += warp[i-1]
				}
			}
		}
		most := slices.Max(warp)
		for i := range warp {
			warp[i] -= most
		}
	}
	r.must(r.launch("features.scans", cover(len(want), 64), values))
	expectOnDevice(r, values, want)
}

func TestFeatureBlockSums(t *testing.T) {
	const blocks, threads, vectors = 3, 224, 5000
	r := newRig(t)
	values := draws[float32](4, 4*vectors, -100, 100)
	own, want := make([]float64, blocks*threads), make([]float64, 2*blocks)
	for i, value := range values {
		own[i/4%len(own)] += float64(value)
	}
	for thread, sum := range own {
		want[thread/threads*2] += sum
		want[thread/threads*2+1] += sum * sum
	}
	sums := onDevice(r, make([]float64, 2*blocks))
	r.must(r.launch("features.block_sums", grid{blocks: blocks, threads: threads}, onDevice(r, values), vectors, sums))
	expectOnDevice(r, sums, want)
}

func TestFeatureAtomicsInLargeSharedMemory(t *testing.T) {
	const bins, n = 20000, 30000 // 80,000 bytes, over the 48 KiB that a kernel gets unasked
	r := newRig(t)
	values, want := draws[uint16](5, n, 0, bins), make([]uint64, bins)
	totals, count := onDevice(r, want), onDevice(r, []float32{0})
	for _, value := range values {
		want[value]++
	}
	g, err := r.resident("features.histogram", 1024, 4*bins)
	r.must(err)
	r.must(r.launch("features.histogram", g, onDevice(r, values), n, bins, totals, count))
	expectOnDevice(r, totals, want)
	expectOnDevice(r, count, []float32{n})
}

func TestFeatureAsynchronousCopy(t *testing.T) {
	r := newRig(t)
	want := draws[float32](6, 128, 1, 1000)
	in, out := onDevice(r, want), onDevice(r, want)
	slices.Reverse(want)
	want[0], want[1] = 0, 0
	r.must(r.launch("features.staged_reverse", grid{blocks: 1, threads: 32, shared: 512}, in, out))
	expectOnDevice(r, out, want)
}

func TestFeatureConversions(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		x                   float32
		halfNearest, halfUp uint32
		halfTowardZero      float32
		nearest             int32
		truncated           uint32
	}{
		{0, 0, 0, 0, 0, 0},
		{2.5, 0x4100, 0x4100, 2.5, 2, 2},
		{-3.5, 0xc300, 0xc300, -3.5, -4, 0},
		{2049, 0x6800, 0x6801, 2048, 2049, 2049}, // a tie, which goes to the even half
		{2051, 0x6802, 0x6802, 2050, 2051, 2051},
		{0x1.8p-24, 2, 2, 0x1p-24, 0, 0}, // between two subnormal halves
		{1e-10, 0, 1, 0, 0, 0},
		{65519, 0x7bff, 0x7c00, 65504, 65519, 65519},
		{1e10, 0x7c00, 0x7c00, 65504, math.MaxInt32, math.MaxUint32},
		{-1e10, 0xfc00, 0xfbff, -65504, math.MinInt32, 0},
	} {
		b := math.Float32bits(c.x)
		dropped := max(bits.Len32(b)-24, 0)
		high, _ := bits.Mul32(b, b)
		want := []uint32{
			c.halfNearest, c.halfUp, math.Float32bits(c.halfTowardZero), uint32(c.nearest), c.truncated,
			math.Float32bits(float32(b >> dropped << dropped)),
			bits.Reverse32(b) ^ bits.ReverseBytes32(b) ^ bits.RotateLeft32(b, 7),
			high + uint32(bits.OnesCount32(b)+100*bits.LeadingZeros32(b)+10000*((bits.TrailingZeros32(b)+1)%33)),
		}
		out := onDevice(r, make([]uint32, len(want)))
		r.must(r.launch("features.conversions", grid{blocks: 1, threads: 1}, onDevice(r, []float32{c.x}), out))
		expectOnDevice(r, out, want)
	}
}

func TestFeatureTensorCores(t *testing.T) {
	r := newRig(t)
	a, b, want := draws[float32](7, 256, -50, 50), draws[float32](8, 256, -50, 50), make([]float32, 256)
	a[0] = 2048
	for i := range want {
		want[i] = 1
		for k := range 16 {
			want[i] += a[i/16*16+k] * b[i%16*16+k]
		}
	}
	a[0] = 2048.5 // Both formats keep 11 bits, and must lose the half.
	for _, name := range []string{"features.product_half", "features.product_tf32"} {
		c := onDevice(r, make([]float32, 256))
		r.must(r.launch(name, oneWarp, onDevice(r, a), onDevice(r, b), c))
		expectOnDevice(r, c, want)
	}
}
