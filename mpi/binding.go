//go:build mpi

package mpi

/*
#cgo pkg-config: ompi-c
// The GPU build links against an older C library than libmpi was built with.
#cgo LDFLAGS: -Wl,--allow-shlib-undefined
#include <mpi.h>

// Open MPI's handles are macros that cgo cannot evaluate.
static MPI_Comm world(void) { return MPI_COMM_WORLD; }
static MPI_Datatype word(void) { return MPI_UINT64_T; }

// The ranks on this machine, once started.
static MPI_Comm local;
static MPI_Comm machine(void) { return local; }

static int start(int *threading) {
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, threading);
	if (code == MPI_SUCCESS) code = MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (code == MPI_SUCCESS) code = MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
	return code;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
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

// communicator implements group.Transport. A goroutine may change threads
// between calls, which MPI_THREAD_SERIALIZED allows.
type communicator struct {
	handle     C.MPI_Comm
	rank, size C.int
}

func newCommunicator(handle C.MPI_Comm) *communicator {
	var rank, size C.int
	C.MPI_Comm_rank(handle, &rank)
	C.MPI_Comm_size(handle, &size)
	return &communicator{handle, rank, size}
}

func (c *communicator) Rank() int { return int(c.rank) }
func (c *communicator) Size() int { return int(c.size) }

func (c *communicator) AllGather(all []uint64, counts []int, own []uint64) error {
	lengths, starts, err := layout(counts)
	if err != nil {
		return err
	}
	return explain(C.MPI_Allgatherv(address(own), C.int(len(own)), C.word(), address(all), lengths, starts, C.word(), c.handle))
}

func (c *communicator) AllToAll(in []uint64, inCounts []int, out []uint64, outCounts []int) error {
	inLengths, inStarts, inErr := layout(inCounts)
	outLengths, outStarts, outErr := layout(outCounts)
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	return explain(C.MPI_Alltoallv(address(out), outLengths, outStarts, C.word(), address(in), inLengths, inStarts, C.word(), c.handle))
}

// layout returns the lengths and starts of parts that lie end to end, as the ints that MPI takes.
func layout(counts []int) (lengths, starts *C.int, err error) {
	both, total := make([]C.int, 2*len(counts)), 0
	for rank, n := range counts {
		both[rank], both[len(counts)+rank] = C.int(n), C.int(total)
		total += n
	}
	if total > math.MaxInt32 {
		return nil, nil, fmt.Errorf("one exchange would carry %d bytes; MPI's limit is 16 GiB", 8*total)
	}
	return &both[0], &both[len(counts)], nil
}

// address gives an empty buffer a place of its own, since MPI refuses two that are the same.
func address(words []uint64) unsafe.Pointer {
	if len(words) == 0 {
		words = make([]uint64, 1)
	}
	return unsafe.Pointer(&words[0])
}
