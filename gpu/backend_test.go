//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
)

func TestDevices(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Devices: 3, Memory: 80 << 30, Multiprocessors: 132})
	t.Setenv("CUDA_VISIBLE_DEVICES", "2,0")
	driver, err := Devices()
	if err != nil {
		t.Fatal(err)
	}
	first := Device{0, "Emulated GPU 2", 80 << 30, 90, 132, 227 << 10, 228 << 10, 50 << 20}
	second := first
	second.Index, second.Name = 1, "Emulated GPU 0"
	if driver.Version != "12.4" || !slices.Equal(driver.Devices, []Device{first, second}) {
		t.Errorf("got %#v", driver)
	}
	if got, want := first.String(), "Emulated GPU 2, 80.0 GiB, compute capability 9.0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOpenSaysWhyNot(t *testing.T) {
	for _, c := range []struct {
		machine emulator.Machine
		visible string
		index   int
		want    string
	}{
		{visible: "", want: `sees no GPU with CUDA_VISIBLE_DEVICES=""`},
		{visible: "1", index: 1, want: "there is no GPU 1: the driver sees 1"},
		{visible: "0", index: -1, want: "there is no GPU -1"},
		{visible: "0", machine: emulator.Machine{DriverVersion: 11080}, want: "supports CUDA 11.8, and gpufit needs CUDA 12"},
		{visible: "0", machine: emulator.Machine{Capability: 70}, want: "compute capability 7.0, and gpufit needs 7.5"},
		{visible: "0", machine: emulator.Machine{FailCall: 2}, want: "driver did not start"},
		{visible: "0", machine: emulator.Machine{Memory: 1}, want: "not enough memory"},
	} {
		emulator.Configure(t, c.machine)
		t.Setenv("CUDA_VISIBLE_DEVICES", c.visible)
		_, err := Open(c.index)
		expectError(t, err, c.want)
	}
}

// A program starts whatever the state of the driver. This one is the test binary, run again.
func TestDriverIsFoundAtRunTime(t *testing.T) {
	if os.Getenv("GPUFIT_TEST_CHILD") != "" {
		fmt.Println(Devices())
		return
	}
	broken := t.TempDir()
	if err := os.WriteFile(filepath.Join(broken, "libcuda.so.1"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, env := range map[string][]string{
		"[Emulated GPU 0, 1.0 MiB, compute capability 9.0]": emulator.Env(t, emulator.Machine{Devices: 1, Memory: 1 << 20}),
		"no NVIDIA driver could be loaded (" + broken:       {"LD_LIBRARY_PATH=" + broken},
	} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = slices.Concat(os.Environ(), env, []string{"GPUFIT_TEST_CHILD=1"})
		if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("got %v and %q, want %q", err, output, want)
		}
	}
}

func TestModuleForNewerGPU(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Capability: 75})
	expectError(t, newRig(t).launch("features.scans", oneWarp, nil), "needs compute capability 8.0, and the GPU has 7.5")
}

func TestBuffers(t *testing.T) {
	r := newRig(t)
	v := onDevice(r, []int16{1, 2, 3, 4, 5, 6, 7})
	r.must(v.slice(1, 3).zero())
	r.must(v.slice(3, 4).setBytes(1))
	r.must(v.slice(4, 7).upload([]int16{9}))
	r.must(v.slice(5, 7).copyFrom(v.slice(0, 2)))
	expectOnDevice(r, v, []int16{1, 0, 0, 0x101, 9, 1, 0})

	empty := onDevice(r, []int16{})
	r.must(errors.Join(empty.zero(), empty.download(nil), v.copyFrom(empty), buffer[int16]{}.zero()))
	expectError(t, v.slice(0, 2).upload(make([]int16, 3)), "3 elements exceed a GPU buffer of 2")

	r.must(errors.Join(v.owner.free(), v.owner.free()))
	expectError(t, v.zero(), "freed")
	expectError(t, r.launch("features.positions", oneWarp, v), "freed")
}

func TestUseAfterClose(t *testing.T) {
	emulator.Open(t, Open) // loads the driver
	b, err := Open(0)
	if err != nil {
		t.Fatal(err)
	}
	r := rig{t, b}
	v := onDevice(r, []int32{1})
	expectError(t, newRig(t).launch("features.positions", oneWarp, v), "another GPU backend")
	r.must(errors.Join(b.Close(), b.Close(), v.owner.free()))
	expectError(t, v.zero(), "closed")
}

func TestPlanIsCheckedBeforeAllocating(t *testing.T) {
	const total = 9 << 20
	emulator.Configure(t, emulator.Machine{Memory: total})
	r := newRig(t)
	var small buffer[uint8]
	var large buffer[float64]
	for length, needed := range map[int64]int64{1<<20 + 1: 10<<20 + 512, 1 << 33: 1<<36 + 512, 1 << 61: math.MaxInt64, -1: math.MaxInt64} {
		before := emulator.Count().Allocations
		_, err := r.allocate(need(&small, 10), need(&large, length))
		if refusal, ok := errors.AsType[*MemoryError](err); !ok || refusal.Needed != needed || refusal.Free != total-total/32 {
			t.Errorf("length %d: got %v, want a refusal of %d bytes", length, err, needed)
		}
		if emulator.Count().Allocations != before {
			t.Errorf("length %d: memory was allocated", length)
		}
	}
	mem, err := r.allocate(need(&small, 10), need(&large, 1<<20))
	r.must(err)
	r.must(mem.free())
}

func TestArguments(t *testing.T) {
	r := newRig(t)
	out := onDevice(r, make([]float64, 8))
	good := []any{out, true, int16(-2), -3, uint32(1 << 31), -1 << 40, float32(0.5), 1e100, buffer[int32]{}}
	r.must(r.launch("features.arguments", grid{blocks: 1, threads: 1}, good...))
	expectOnDevice(r, out, []float64{1, -2, -3, 1 << 31, -1 << 40, 0.5, 1e100, 1})

	expectError(t, r.launch("features.arguments", oneWarp, good[1:]...), "takes 9 arguments, not 8")
	for _, c := range []struct {
		at   int
		arg  any
		want string
	}{
		{3, int64(1), "argument 4 is a int64, and the PTX declares an integer of 32 bits"},
		{3, 1 << 31, "2147483648 does not fit"},
		{5, int32(1), "integer of 64 bits"},
		{6, 0.5, "float of 32 bits"},
		{6, 1, "float of 32 bits"},
		{7, out, "float of 64 bits"},
		{8, []int32{1}, "cannot take a []int32"},
	} {
		args := slices.Clone(good)
		args[c.at] = c.arg
		expectError(t, r.launch("features.arguments", oneWarp, args...), c.want)
	}
}

func TestGrids(t *testing.T) {
	r := newRig(t)
	out := onDevice(r, make([]int32, 8))
	r.must(r.launch("features.positions", grid{blocks: 2, blocksY: 2, threads: 2}, out))
	r.must(r.launch("features.positions", cover(0, 64), nil))
	expectOnDevice(r, out, []int32{0, 1, 10, 11, 100, 101, 110, 111})
}

func TestConcurrentCallers(t *testing.T) {
	b := emulator.Open(t, Open)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 20 {
				if err := b.probe(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}

func TestEveryDriverFailureIsAnError(t *testing.T) {
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		var in, out buffer[int32]
		mem, err := b.allocate(need(&in, 1), need(&out, 1))
		if err != nil {
			return err
		}
		g, err := b.resident("probe.sum_lanes", warpSize, 50<<10)
		g.blocks = 1
		return errors.Join(err, in.upload([]int32{1}), b.launch("probe.sum_lanes", g, in), out.zero(), out.copyFrom(in), b.wait(), mem.free())
	})
}

func TestOnlyLaunchedKernelsAreLoaded(t *testing.T) {
	emulator.Configure(t, emulator.Machine{})
	r := newRig(t)
	out := onDevice(r, make([]uint32, warpSize))
	r.must(r.launch("features.scans", grid{threads: warpSize}, out))
	for range 2 {
		r.must(r.launch("features.shuffle_loop", oneWarp, out, 1))
	}
	if loaded := emulator.Count().Loaded; loaded != 2 {
		t.Errorf("%d kernels were loaded, not the probe and one more", loaded)
	}
}

func TestAFaultIsReportedOnce(t *testing.T) {
	emulator.Use(t)
	b := emulator.Open(t, Open)
	f := given(b.NewFactor(2, 2))(t)
	noError(t, b.Extrapolate(f, f, f, 0))
	emulator.Configure(t, emulator.Machine{FailWork: 1, Sticky: true})
	expectError(t, b.wait(), "in the kernel nmf.extrapolate or an earlier one")
	expectError(t, b.wait(), "cannot use this GPU again")
	noError(t, f.Close())
}

// BenchmarkShuffle gives the emulator's own speed, or the hardware's to set beside it.
func BenchmarkShuffle(b *testing.B) {
	const blocks, threads, steps = 16, 256, 100
	r := newRig(b)
	out := onDevice(r, make([]uint32, blocks*threads))
	for b.Loop() {
		r.must(r.launch("features.shuffle_loop", grid{blocks: blocks, threads: threads}, out, steps))
		r.must(r.wait())
	}
	b.ReportMetric(float64(b.N*blocks*threads/warpSize*steps)/b.Elapsed().Seconds(), "warp-shuffles/s")
}
