// Package cpu runs the kernels on the host, in pure Go: goroutines, generated
// assembly for AVX2 and AVX-512, and a portable twin of each routine. Results
// do not depend on the number of threads.
package cpu

import (
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// ISA names an instruction set.
type ISA string

// The instruction sets that have kernels.
const (
	Portable ISA = "portable"
	AVX2     ISA = "avx2"
	AVX512   ISA = "avx512"
)

// Backend is the host's processors.
type Backend struct {
	threads int
	isa     ISA
	form    tableForm
	// chunk, which only tests set, is the most tokens to count at a time.
	chunk int
}

var _ kernels.Backend = (*Backend)(nil)

// New returns a backend that uses the best instruction set available, on the
// given number of threads or, for 0, on all.
func New(threads int) *Backend {
	isas := ISAs()
	return &Backend{threads: parallel.Threads(threads), isa: isas[len(isas)-1]}
}

// NewISA is New with a chosen instruction set.
func NewISA(threads int, isa ISA) (*Backend, error) {
	if !slices.Contains(ISAs(), isa) {
		return nil, fmt.Errorf("this processor has the instruction sets %v, not %q", ISAs(), isa)
	}
	return &Backend{threads: parallel.Threads(threads), isa: isa}, nil
}

// Name returns "cpu".
func (b *Backend) Name() string { return "cpu" }

// Threads returns the number of threads in use.
func (b *Backend) Threads() int { return b.threads }

// String names the instruction set and the number of threads.
func (b *Backend) String() string {
	if b.threads == 1 {
		return fmt.Sprintf("CPU (%s, 1 thread)", b.isa)
	}
	return fmt.Sprintf("CPU (%s, %d threads)", b.isa, b.threads)
}

// Close does nothing: the garbage collector frees the runs.
func (b *Backend) Close() error { return nil }
