// Package split is a backend made of others. It cuts the data into chunks, runs
// each on a device, and adds up the chunks' statistics over its devices and over
// the ranks of a group. That one mechanism serves data larger than a device or
// than memory, several GPUs and several machines, and no model knows of it.
//
// In a group, every rank makes the same calls with the same data, which is best
// mapped from a file. Each works on its own share of the rows, and all get the
// same results. docs/scale.md describes it for users.
package split

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/kernels"
)

// Options say what a Backend may use.
type Options struct {
	// Group is nil for a process on its own.
	Group *group.Group
	// Memory is the most bytes that the runs hold on each device; 0 is all that it has.
	Memory int64
	// Notice, unless nil, is told when a run does not fit, and how it is cut.
	Notice func(string)
}

// Backend implements kernels.Backend. A run that fits on its only device, and a
// kernel that it does not cut, go to the first device as they are.
type Backend struct {
	kernels.Backend
	devices []kernels.Backend
	options Options

	mu sync.Mutex
	// matrices are the open runs on cut matrices, whose factors are cut like them.
	matrices []*matrixRun
}

// New joins devices of one kind, which it takes over.
func New(options Options, first kernels.Backend, others ...kernels.Backend) *Backend {
	b := &Backend{Backend: first, devices: append([]kernels.Backend{first}, others...), options: options}
	var telling sync.Mutex // Devices open their runs at the same time.
	for _, device := range b.devices {
		if limiter, ok := device.(kernels.Limiter); ok {
			limiter.Limit(options.Memory, func(text string) {
				telling.Lock()
				defer telling.Unlock()
				b.noticef("%s", text)
			})
		}
	}
	return b
}

func (b *Backend) noticef(format string, args ...any) {
	if b.options.Notice != nil {
		b.options.Notice(fmt.Sprintf(format, args...))
	}
}

// Threads returns the number of threads for a model's work outside the kernels.
func (b *Backend) Threads() int { return kernels.HostThreads(b.Backend) }

// String describes the devices and the ranks.
func (b *Backend) String() string {
	var names []string
	for _, device := range b.devices {
		names = append(names, device.String())
	}
	text := strings.Join(names, " and ")
	if ranks := b.options.Group.Size(); ranks > 1 {
		return fmt.Sprintf("%s, on rank %d of %d", text, b.options.Group.Rank(), ranks)
	}
	return text
}

// Close closes every device.
func (b *Backend) Close() (err error) {
	for _, device := range b.devices {
		err = errors.Join(err, device.Close())
	}
	return err
}
