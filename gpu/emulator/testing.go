//go:build gpu

package emulator

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

typedef struct { long calls, allocations, launches, live, leaked, contexts, streamed_in, streamed_out, work, loaded; } counts;

static void *driver;

// Once this is loaded, the loader answers requests for libcuda.so.1 with it.
static const char *load(const char *path) { return (driver = dlopen(path, RTLD_NOW)) ? NULL : dlerror(); }
static void configure(const char *text) { ((void (*)(const char *))dlsym(driver, "emu_configure"))(text); }
static void count(counts *result) { ((void (*)(counts *))dlsym(driver, "emu_counts"))(result); }
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"unsafe"
)

// The GPU kit's script sets this variable, and tests then use the driver that
// the system's loader finds. It is "hardware", or "emulated" in a rehearsal.
const kitVariable = "GPUFIT_KIT"

func inKit() bool { return os.Getenv(kitVariable) != "" }

// Hardware reports whether [Open] gives a real GPU, on which a test can afford larger sizes.
func Hardware() bool { return os.Getenv(kitVariable) == "hardware" }

// Open returns open(0), a backend on the emulator, or in the GPU kit on the
// real GPU. Pass it gpu.Open. When the test ends it closes the backend, and
// fails if device memory was still allocated.
func Open[Backend io.Closer](t testing.TB, open func(device int) (Backend, error)) Backend {
	t.Helper()
	if !inKit() {
		Use(t)
	}
	backend, err := open(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		before := Count()
		if err := backend.Close(); err != nil {
			t.Error(err)
		}
		if leaked := Count().Leaked - before.Leaked; leaked > 0 && !t.Failed() {
			t.Errorf("%d device allocations were never freed", leaked)
		}
	})
	return backend
}

// Use makes the emulator this process's driver. It skips the test in the GPU kit.
func Use(t testing.TB) {
	t.Helper()
	folder(t)
	if err := load(); err != nil {
		t.Fatal(err)
	}
}

var load = sync.OnceValue(func() error {
	built, err := Build()
	if err != nil {
		return err
	}
	path := C.CString(filepath.Join(built, driverName))
	defer C.free(unsafe.Pointer(path))
	if message := C.load(path); message != nil {
		return errors.New(C.GoString(message))
	}
	// The variable is meant for the machine's real GPUs, and would hide emulated ones.
	return os.Unsetenv("CUDA_VISIBLE_DEVICES")
})

// folder builds the emulator. Where that is impossible it skips the test, except in CI.
func folder(t testing.TB) string {
	t.Helper()
	if inKit() {
		t.Skip("this test controls the emulator, which the GPU kit does not hold")
	}
	built, err := Build()
	if errors.Is(err, ErrUnavailable) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return built
}

// Machine is what the emulator pretends to be. A zero field takes its default.
type Machine struct {
	Devices         int   // default 2
	Memory          int64 // bytes on each device; default 4 GiB
	Pinned          int64 // bytes of host memory that can be pinned; default 4 GiB
	Multiprocessors int   // default 2
	Capability      int   // default 90, with an H100's limits
	DriverVersion   int   // default 12040
	Seed            int   // of the order of blocks and threads; default 1

	// FailCall makes the driver call with this number fail, counting from 1.
	// FailAllocation makes that allocation run out of memory.
	FailCall, FailAllocation int
	// FailWork is FailCall among the calls that work in a context. With Sticky, that
	// call reports a kernel's fault, and so does every later one in the context.
	FailWork int
	Sticky   bool
}

// String returns the machine in the form that the variable GPUFIT_EMULATOR takes.
func (m Machine) String() string {
	text := ""
	add := func(name string, value int64) {
		if value != 0 {
			text += fmt.Sprintf("%s=%d ", name, value)
		}
	}
	add("devices", int64(m.Devices))
	add("memory", m.Memory)
	add("pinned", m.Pinned)
	add("multiprocessors", int64(m.Multiprocessors))
	add("capability", int64(m.Capability))
	add("version", int64(m.DriverVersion))
	add("seed", int64(m.Seed))
	add("fail_call", int64(m.FailCall))
	add("fail_allocation", int64(m.FailAllocation))
	add("fail_work", int64(m.FailWork))
	if m.Sticky {
		add("sticky", 1)
	}
	return text
}

// Configure changes the machine until the test ends or it is called again. It
// skips the test in the GPU kit. The machine is the whole process's, so the
// test must not be parallel.
func Configure(t testing.TB, m Machine) {
	t.Helper()
	Use(t)
	t.Cleanup(func() { configure(Machine{}) })
	configure(m)
}

var configured Machine

func configure(m Machine) {
	configured = m
	text := C.CString(m.String())
	defer C.free(unsafe.Pointer(text))
	C.configure(text)
}

// Env returns the variables to add to a program's environment to run it on the
// emulator. It skips the test in the GPU kit.
func Env(t testing.TB, m Machine) []string {
	t.Helper()
	return []string{"LD_LIBRARY_PATH=" + folder(t), "GPUFIT_EMULATOR=" + m.String()}
}

// Counts is what the emulator has seen.
type Counts struct {
	// Calls, Allocations and Launches count from the latest [Configure].
	Calls, Allocations, Launches int
	// So do the calls that Work in a context, and the kernels whose PTX was Loaded.
	Work, Loaded int
	// So do the bytes that asynchronous copies have taken to the devices and back.
	StreamedIn, StreamedOut int64
	// Live allocations and Contexts exist now. The first count pinned memory, streams and events too.
	Live, Contexts int
	// Leaked allocations were still live when their context was destroyed.
	Leaked int
}

// Count returns the emulator's counts, which are zero if it is not in use.
func Count() Counts {
	if inKit() || load() != nil {
		return Counts{}
	}
	var c C.counts
	C.count(&c)
	return Counts{int(c.calls), int(c.allocations), int(c.launches), int(c.work), int(c.loaded), int64(c.streamed_in), int64(c.streamed_out), int(c.live), int(c.contexts), int(c.leaked)}
}

// FailEach runs job once for every driver call and every allocation that it
// makes, with that one failing. Each run must return an error and leave
// nothing allocated. The job opens and closes its own backend, and returns the
// errors of closing too. Of the configured machine, only Pinned is kept.
func FailEach(t testing.TB, job func() error) {
	t.Helper()
	pinned := configured.Pinned
	Configure(t, Machine{Pinned: pinned})
	if err := job(); err != nil {
		t.Fatal(err)
	}
	clean := Count()
	try := func(m Machine) {
		m.Pinned = pinned
		configure(m)
		if job() == nil {
			t.Errorf("with %vthe job reported no error", m)
		}
		if now := Count(); now.Live != clean.Live || now.Contexts != clean.Contexts {
			t.Fatalf("with %vthe job left %d allocations and %d contexts", m, now.Live-clean.Live, now.Contexts-clean.Contexts)
		}
	}
	for n := range clean.Allocations {
		try(Machine{FailAllocation: n + 1})
		if leaked := Count().Leaked - clean.Leaked; leaked > 0 {
			t.Fatalf("when allocation %d failed, %d others were not freed before the backend closed", n+1, leaked)
		}
	}
	for n := range clean.Calls {
		try(Machine{FailCall: n + 1})
	}
}

// FailEachOn is FailEach for a job on one backend that stays open, so that what a
// failure leaks is not freed with the context. It passes over the calls that only
// make the context current, and those that load kernels.
func FailEachOn[Backend io.Closer](t testing.TB, open func(device int) (Backend, error), job func(Backend) error) {
	t.Helper()
	pinned := configured.Pinned
	Use(t)
	backend := Open(t, open)
	for range 2 { // The first run loads the kernels.
		Configure(t, Machine{Pinned: pinned})
		if err := job(backend); err != nil {
			t.Fatal(err)
		}
	}
	clean := Count()
	try := func(m Machine) {
		configure(m)
		if job(backend) == nil {
			t.Errorf("with %vthe job reported no error", m)
		}
		if left := Count().Live - clean.Live; left != 0 {
			t.Fatalf("with %vthe job left %d allocations", m, left)
		}
	}
	for n := range clean.Allocations {
		try(Machine{Pinned: pinned, FailAllocation: n + 1})
	}
	for n := range clean.Work {
		try(Machine{Pinned: pinned, FailWork: n + 1})
	}
}
