//go:build mpi

package mpi

/*
#cgo pkg-config: ompi-c
// The GPU build links against an older C library than libmpi was built with.
#cgo LDFLAGS: -Wl,--allow-shlib-undefined
#include <mpi.h>
#include <stdlib.h>

// Open MPI's handles are macros that cgo cannot evaluate.
static MPI_Comm world(void) { return MPI_COMM_WORLD; }
static MPI_Datatype word(void) { return MPI_UINT64_T; }

// The ranks on this machine, once started.
static MPI_Comm local;
static MPI_Comm machine(void) { return local; }

static int largest(int64_t *value, MPI_Comm comm) { return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT64_T, MPI_MAX, comm); }

static int start(int *threading) {
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, threading);
	if (code == MPI_SUCCESS) code = MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (code == MPI_SUCCESS) code = MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
	return code;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpufit/gpufit/group"
)

const built = true

// calls runs on the thread that started MPI, which must also be the one to stop it.
var calls = sync.OnceValue(func() chan<- func() {
	queue := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range queue {
			call()
		}
	}()
	return queue
})

func onMainThread(call func() C.int) error {
	code := make(chan C.int)
	calls() <- func() { code <- call() }
	return explain(<-code)
}

func explain(code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return errors.New(C.GoStringN(&text[0], length))
}

func start() (world, machine group.Transport, err error) {
	_ = os.Setenv("OMPI_MCA_orte_execute_quiet", "1") // Abort's banner would bury the error before it.
	var threading C.int
	if err := onMainThread(func() C.int { return C.start(&threading) }); err != nil {
		return nil, nil, fmt.Errorf("starting MPI: %w", err)
	}
	if threading < C.MPI_THREAD_SERIALIZED {
		return nil, nil, errors.New("this MPI library cannot be called from several threads in turn")
	}
	return newCommunicator(C.world()), newCommunicator(C.machine()), nil
}

// affinity spells the set of processors that this process may run on.
func affinity() string {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // An unknown set is the same on every rank.
	return fmt.Sprint(set)
}

func finalize() error { return onMainThread(func() C.int { return C.MPI_Finalize() }) }

func abort(code int) { C.MPI_Abort(C.world(), C.int(code)) }

// A stage's buffer has about stageWords, and at least leastPiece for each rank.
const stageWords, leastPiece = 1 << 19, 1 << 10

// communicator implements group.Transport. A goroutine may change threads
// between calls, which MPI_THREAD_SERIALIZED allows.
type communicator struct {
	handle     C.MPI_Comm
	rank, size C.int
	stage      stage
}

func newCommunicator(handle C.MPI_Comm) *communicator {
	var rank, size C.int
	C.MPI_Comm_rank(handle, &rank)
	C.MPI_Comm_size(handle, &size)
	// These last as long as the process.
	words := int(size) * max(stageWords/int(size), leastPiece)
	buffer := func() []uint64 { return unsafe.Slice((*uint64)(C.malloc(C.size_t(8*words))), words) }
	return &communicator{handle, rank, size, stage{buffer(), buffer()}}
}

func (c *communicator) Rank() int { return int(c.rank) }
func (c *communicator) Size() int { return int(c.size) }

func (c *communicator) AllGather(all []uint64, counts []int, own []uint64) error {
	return c.stage.exchange(parts{all, counts}, parts{own, []int{len(own)}}, slices.Max(counts), func(in, out piece) error {
		return explain(C.MPI_Allgatherv(out.address(), *ints(out.lengths), C.word(), in.address(), ints(in.lengths), ints(in.starts), C.word(), c.handle))
	})
}

func (c *communicator) AllToAll(in []uint64, inCounts []int, out []uint64, outCounts []int) error {
	longest := C.int64_t(slices.Max(outCounts))
	if err := explain(C.largest(&longest, c.handle)); err != nil {
		return err
	}
	return c.stage.exchange(parts{in, inCounts}, parts{out, outCounts}, int(longest), func(in, out piece) error {
		return explain(C.MPI_Alltoallv(out.address(), ints(out.lengths), ints(out.starts), C.word(),
			in.address(), ints(in.lengths), ints(in.starts), C.word(), c.handle))
	})
}

func (p piece) address() unsafe.Pointer { return unsafe.Pointer(&p.words[0]) }

func ints(values []int32) *C.int { return (*C.int)(&values[0]) }
