//go:build gpu

package gpu

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>

// These two are in stub/libcuda.c, which scripts/with-cuda puts on the link path.
const char *gpufit_load_driver(void);
int gpufit_init_driver(void);

static CUresult launch(CUfunction function, unsigned x, unsigned y, unsigned threads, unsigned shared,
                       uint64_t *arguments, int count) {
	void *pointers[count + 1];
	for (int i = 0; i < count; i++) pointers[i] = &arguments[i];
	return cuLaunchKernel(function, x, y, 1, threads, 1, 1, shared, NULL, pointers, NULL);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// Devices starts the driver and lists the GPUs. If there is none, the error says why.
func Devices() (Driver, error) {
	runtime.LockOSThread() // The loader keeps its message per thread.
	defer runtime.UnlockOSThread()
	if err := loadDriver(); err != nil {
		return Driver{}, err
	}
	var version C.int
	if err := check(C.cuDriverGetVersion(&version)); err != nil {
		return Driver{}, fmt.Errorf("reading the NVIDIA driver's version: %w", err)
	}
	driver := Driver{Version: fmt.Sprintf("%d.%d", version/1000, version%1000/10)}
	if version < minDriverVersion {
		return driver, fmt.Errorf("the NVIDIA driver supports CUDA %s, and gpufit needs CUDA %d (driver 525) or later",
			driver.Version, minDriverVersion/1000)
	}
	count, err := countDevices()
	if err != nil {
		return driver, err
	}
	for index := range count {
		device, err := describe(index)
		if err != nil {
			return driver, fmt.Errorf("reading the properties of GPU %d: %w", index, explain(err))
		}
		driver.Devices = append(driver.Devices, device)
	}
	return driver, nil
}

var loading sync.Mutex

func loadDriver() error {
	loading.Lock()
	defer loading.Unlock()
	if message := C.gpufit_load_driver(); message != nil {
		return fmt.Errorf("no NVIDIA driver could be loaded (%s)", C.GoString(message))
	}
	return nil
}

// countDevices returns at least 1, or an error.
func countDevices() (int, error) {
	if code := C.CUresult(C.gpufit_init_driver()); code != C.CUDA_ERROR_NO_DEVICE {
		if err := check(code); err != nil {
			return 0, fmt.Errorf("the NVIDIA driver did not start: %w", err)
		}
		if count, err := cu.NumDevices(); err != nil {
			return 0, fmt.Errorf("counting the GPUs: %w", explain(err))
		} else if count > 0 {
			return count, nil
		}
	}
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return 0, fmt.Errorf("the NVIDIA driver sees no GPU with CUDA_VISIBLE_DEVICES=%q", visible)
	}
	return 0, errors.New("the NVIDIA driver sees no GPU")
}

func describe(index int) (Device, error) {
	d := Device{Index: index}
	handle, err := cu.GetDevice(index)
	if err != nil {
		return d, err
	}
	if d.Name, err = handle.Name(); err != nil {
		return d, err
	}
	if d.Memory, err = handle.TotalMem(); err != nil {
		return d, err
	}
	values, err := handle.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor, cu.MultiprocessorCount,
		C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, cu.MaxSharedMemoryPerMultiprocessor, cu.L2CacheSize)
	if err != nil {
		return d, err
	}
	d.Capability, d.Multiprocessors = 10*values[0]+values[1], values[2]
	d.SharedPerBlock, d.SharedPerMultiprocessor, d.L2Cache = values[3], values[4], values[5]
	return d, nil
}

// functionHandle returns the driver's handle, which is the only field of a cu.Function.
func functionHandle(function cu.Function) C.CUfunction {
	return *(*C.CUfunction)(unsafe.Pointer(&function))
}

// launchFunction queues a kernel, with each argument in the low bytes of a word.
//
// cu's own Launch stores pointers from Go into uninitialised C memory. The write
// barrier then hands the stale bytes to the garbage collector, which now and
// then ends the program with "found pointer to free object".
func launchFunction(function cu.Function, g grid, arguments []uint64) error {
	return check(C.launch(functionHandle(function), C.uint(g.blocks), C.uint(max(g.blocksY, 1)), C.uint(g.threads), C.uint(g.shared),
		(*C.uint64_t)(unsafe.SliceData(arguments)), C.int(len(arguments))))
}

// allowShared raises a kernel's limit on dynamic shared memory. cu has no call for it.
func allowShared(function cu.Function, bytes int) error {
	return check(C.cuFuncSetAttribute(functionHandle(function), C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(bytes)))
}

// driverError is a failed call, in the driver's own words.
type driverError struct {
	code C.CUresult
	text string
}

func (e *driverError) Error() string {
	return fmt.Sprintf("%s (CUDA error %d)%s", e.text, e.code, advice[e.code])
}

// advice follows the errors that a user can put right.
var advice = map[C.CUresult]string{
	C.CUDA_ERROR_LAUNCH_TIMEOUT:           "; a GPU that drives a display limits a kernel's time, so use another",
	C.CUDA_ERROR_JIT_COMPILER_NOT_FOUND:   "; the driver's libnvidia-ptxjitcompiler.so.1 must be beside libcuda.so.1, in a container too",
	C.CUDA_ERROR_JIT_COMPILATION_DISABLED: "; unset CUDA_DISABLE_PTX_JIT",
	C.CUDA_ERROR_DEVICE_UNAVAILABLE:       "; in exclusive mode a GPU serves one process at a time",
}

func check(code C.CUresult) error {
	if code == C.CUDA_SUCCESS {
		return nil
	}
	if code == C.CUDA_ERROR_STUB_LIBRARY { // Such a library cannot describe its errors either.
		return &driverError{code, "libcuda.so.1 is a CUDA toolkit's stub, not a driver; look for a stubs folder in LD_LIBRARY_PATH"}
	}
	var text *C.char
	if C.cuGetErrorString(code, &text) != C.CUDA_SUCCESS { //nolint:gocritic // It sees the `0 == 0` that cgo writes.
		return &driverError{code, "unknown error"}
	}
	return &driverError{code, C.GoString(text)}
}

// explain turns a result code from cu into a driverError, and leaves other errors alone.
func explain(err error) error {
	if reflect.TypeOf(err) != reflect.TypeOf(cu.Success) { // cu does not export the type.
		return err
	}
	return check(C.CUresult(reflect.ValueOf(err).Int()))
}

// endsContext reports whether err is a kernel's fault, which every later call in the context repeats.
func endsContext(err error) bool {
	failure, ok := errors.AsType[*driverError](err)
	return ok && slices.Contains([]C.CUresult{
		C.CUDA_ERROR_ILLEGAL_ADDRESS, C.CUDA_ERROR_LAUNCH_TIMEOUT, C.CUDA_ERROR_ASSERT, C.CUDA_ERROR_HARDWARE_STACK_ERROR,
		C.CUDA_ERROR_ILLEGAL_INSTRUCTION, C.CUDA_ERROR_MISALIGNED_ADDRESS, C.CUDA_ERROR_INVALID_ADDRESS_SPACE,
		C.CUDA_ERROR_INVALID_PC, C.CUDA_ERROR_LAUNCH_FAILED,
	}, failure.code)
}

func outOfMemory(err error) bool {
	failure, ok := errors.AsType[*driverError](explain(err))
	return ok && failure.code == C.CUDA_ERROR_OUT_OF_MEMORY
}
