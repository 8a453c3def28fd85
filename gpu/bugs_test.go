//go:build gpu

package gpu

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/gpu/emulator"
)

// Each test here plants a bug, and passes if the emulator catches it.

var twoBlocks = grid{blocks: 2, threads: 64, shared: 256}

func newBugRig(t *testing.T) (rig, buffer[int32]) {
	t.Helper()
	emulator.Use(t)
	r := newRig(t)
	return r, onDevice(r, make([]int32, 64))
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestBugsInKernels(t *testing.T) {
	for name, want := range map[string][]string{
		"write_past_end":         {"writes 4 bytes at offset 256 of the buffer of argument 1, which has 256", "block (1,0,0), thread 0", "bugs.cu:10"},
		"read_before_start":      {"reads 4 bytes at offset -4"},
		"misaligned_vector":      {"misaligned access"},
		"index_overflows":        {"signed product overflows"},
		"static_shared_overrun":  {"offset 256 of the shared array tile"},
		"dynamic_shared_overrun": {"offset 256 of dynamic shared memory"},
		"missing_barrier":        {"a race", "the shared array tile", "this block"},
		"missing_syncwarp":       {"a race", "the shared array tile"},
		"missing_atomic":         {"a race", "another block"},
		"barrier_after_return":   {"waits at __syncthreads", "thread 63 has returned"},
		"barrier_in_branches":    {"not all threads reach the same barrier"},
		"shuffle_in_branch":      {"waits at __shfl_xor_sync", "waits at __syncthreads"},
		"masks_differ":           {"mask 0x0000ffff", "mask 0xffffffff"},
		"mask_omits_caller":      {"leaves it out"},
		"misaligned_tile":        {"misaligned wmma tile"},
	} {
		t.Run(name, func(t *testing.T) {
			r, data := newBugRig(t)
			r.must(r.launch("bugs."+name, twoBlocks, data, 64))
			expectError(t, r.wait(), append(want, name)...)
			expectError(t, data.zero(), name) // As on hardware, the context stays broken.
		})
	}
}

func TestBugsReadPoison(t *testing.T) {
	poison := []int32{-1, -1, -1, -1}
	for _, name := range []string{"unset_shared", "shuffle_from_absent_lane", "copy_not_awaited"} {
		t.Run(name, func(t *testing.T) {
			r, data := newBugRig(t)
			r.must(r.launch("bugs."+name, twoBlocks, data, 64))
			expectOnDevice(r, data.slice(0, 4), poison)
		})
	}
	r, _ := newBugRig(t)
	var unset buffer[int32]
	mem, err := r.allocate(need(&unset, 4))
	r.must(err)
	expectOnDevice(r, unset, poison)
	r.must(mem.free())
}

func TestBugsInOrderOfThreads(t *testing.T) {
	const blocks, threads = 8, 256
	r, _ := newBugRig(t)
	order := func(seed int) []int32 {
		emulator.Configure(t, emulator.Machine{Seed: seed})
		data := onDevice(r, make([]int32, 1+blocks*threads))
		r.must(r.launch("bugs.arrival_order", grid{blocks: blocks, threads: threads}, data, 0))
		return onHost(r, data)[1:]
	}
	first := order(1)
	for _, unit := range []struct {
		name         string
		size, within int
	}{{"lanes", 1, warpSize}, {"warps", warpSize, threads}, {"blocks", threads, blocks * threads}} {
		if slices.IsSortedFunc(first[:unit.within], func(a, b int32) int { return int(a)/unit.size - int(b)/unit.size }) {
			t.Errorf("%s ran in order", unit.name)
		}
	}
	if !slices.Equal(first, order(1)) || slices.Equal(first, order(2)) {
		t.Error("the order should depend on the seed alone")
	}
}

func TestBugsInLaunches(t *testing.T) {
	r, data := newBugRig(t)
	for _, c := range []struct {
		kernel string
		grid   grid
		want   string
	}{
		{"bugs.missing_atomic", grid{blocks: 1, threads: 1025}, "past the limit of 1024"},
		{"bugs.missing_atomic", grid{blocks: 1}, "a block of 0×1×1"},
		{"bugs.missing_atomic", grid{blocks: 1, blocksY: 65536, threads: 1}, "past the limits"},
		{"bugs.missing_atomic", grid{blocks: 1<<32 + 1, threads: 1}, "out of range"},
		{"bugs.missing_barrier", grid{blocks: 1, threads: 1, shared: 227<<10 - 255}, "a block has at most 232448"},
		{"bugs.bounded", twoBlocks, "past the limit of 32"},
		{"bugs.misspelt", twoBlocks, "no kernel named misspelt"},
		{"misspelt.bounded", twoBlocks, "no CUDA module"},
	} {
		expectError(t, r.launch(c.kernel, c.grid, data, 64), c.kernel, c.want)
	}
	expectError(t, r.launch("features.scans", grid{blocks: 1, threads: 16}, onDevice(r, make([]int64, 16))))
	expectError(t, r.wait(), "is not in the block")
}

// These go around launch, whose own checks would come first.
func TestBugsInDriverCalls(t *testing.T) {
	r, data := newBugRig(t)
	launch := func(shared int, pointer, n uint64) error {
		return r.do("launching", func() error {
			k, err := r.loadKernel("bugs.bounded", 0)
			if err != nil {
				return err
			}
			return launchFunction(k.handle, grid{blocks: 1, threads: 1, shared: shared}, []uint64{pointer, n})
		})
	}
	address := uint64(data.address)
	r.must(launch(48<<10, address, 1))
	expectError(t, launch(48<<10+1, address, 1), "past the kernel's limit of 49152")
	expectError(t, launch(0, address, 1<<32), "argument 2 is wider than the 4 bytes")

	host := make([]int32, 65)
	expectError(t, launch(0, uint64(uintptr(unsafe.Pointer(&host[0]))), 1), "is not device memory")
	expectError(t, r.do("copying", func() error { return cu.MemcpyDtoH(unsafe.Pointer(&host[0]), data.address, 4*65) }), "out of bounds")

	second, err := Open(1)
	r.must(err)
	expectError(t, second.do("clearing", func() error { return cu.MemsetD8(data.address, 0, 1) }), "another context, on device 0")
	r.must(second.Close())

	r.must(data.owner.free())
	expectError(t, launch(0, address, 1), "has been freed")
	expectError(t, r.do("freeing", func() error { return cu.MemFree(data.address) }), "not an allocation")

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, err = cu.MemAlloc(4)
	expectError(t, explain(err), "no current context")
}

func TestBugHostReadsDeviceMemory(t *testing.T) {
	_, data := newBugRig(t)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if err, _ := recover().(error); !errors.As(err, new(runtime.Error)) {
			t.Errorf("got %v, want a fault", err)
		}
	}()
	t.Errorf("the host read %d", **(**int32)(unsafe.Pointer(&data.address)))
}

func TestBugPTXIsNotTheCommittedOne(t *testing.T) {
	r, data := newBugRig(t)
	ptx, err := testModules.ReadFile("testdata/bugs.ptx")
	r.must(err)
	r.ptx = fstest.MapFS{"bugs.ptx": {Data: bytes.Replace(ptx, []byte(".maxntid 32"), []byte(".maxntid 64"), 1)}}
	expectError(t, r.launch("bugs.bounded", oneWarp, data, 64), "not the committed one")
}

func TestBugLeak(t *testing.T) {
	emulator.Use(t)
	before := emulator.Count()
	b, err := Open(0)
	if err != nil {
		t.Fatal(err)
	}
	r := rig{t, b}
	onDevice(r, []int32{1})
	live := emulator.Count().Live - before.Live
	r.must(b.Close())
	if after := emulator.Count(); live != 1 || after.Leaked != before.Leaked+1 || after.Live != before.Live {
		t.Errorf("counts went from %+v to %+v, with %d live between", before, after, live)
	}
}
