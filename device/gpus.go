package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/kernels"
)

// GPUs names some of the GPUs that the driver shows. It numbers them from 0,
// after CUDA_VISIBLE_DEVICES has chosen and ordered them.
type GPUs struct {
	All     bool
	Indices []int
}

// ParseGPUs reads "all", or a list such as "0,1".
func ParseGPUs(text string) (GPUs, error) {
	if strings.EqualFold(strings.TrimSpace(text), "all") {
		return GPUs{All: true}, nil
	}
	var g GPUs
	for field := range strings.SplitSeq(text, ",") {
		index, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || index < 0 || slices.Contains(g.Indices, index) {
			return GPUs{}, fmt.Errorf("name the GPUs by different numbers, such as 0,1, or as all, not as %q", text)
		}
		g.Indices = append(g.Indices, index)
	}
	return g, nil
}

func (g GPUs) given() bool { return g.All || len(g.Indices) > 0 }

// open opens the GPUs that fall to one of a machine's ranks.
func (g GPUs) open(local, locals int) (devices []kernels.Backend, err error) {
	if !g.given() {
		backend, err := firstGPU(local)
		return []kernels.Backend{backend}, err
	}
	driver, err := gpu.Devices()
	if err != nil {
		return nil, err
	}
	indices := g.Indices
	if g.All {
		indices = make([]int, max(len(driver.Devices), 1))
		for i := range indices {
			indices[i] = i
		}
	}
	for at := local % len(indices); at < len(indices); at += locals {
		backend, err := gpu.Open(indices[at])
		if err != nil {
			for _, device := range devices {
				err = errors.Join(err, device.Close())
			}
			return nil, err
		}
		devices = append(devices, backend)
	}
	return devices, nil
}

// firstGPU opens the first GPU that works, going round from the one that falls
// to a local rank, or says why that one does not.
func firstGPU(local int) (_ *gpu.Backend, reason error) {
	driver, _ := gpu.Devices() // Open meets any failure again.
	count := max(len(driver.Devices), 1)
	for i := range count {
		backend, err := gpu.Open((local + i) % count)
		if err == nil {
			return backend, nil
		}
		reason = cmp.Or(reason, err)
	}
	return nil, reason
}
