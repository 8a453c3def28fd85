//go:build !gpu

package device

import (
	"errors"
	"testing"

	"github.com/gpufit/gpufit/gpu"
)

func TestWithoutAGPU(t *testing.T) {
	var reason error
	backend, err := Open(Options{Work: 1, NoGPU: func(err error) { reason = err }})
	if err != nil || backend.Name() != "cpu" || !errors.Is(reason, gpu.ErrNotBuilt) {
		t.Errorf("auto gave %v and %v, because %v", backend, err, reason)
	}
	if _, err := Open(Options{Choice: GPU}); !errors.Is(err, gpu.ErrNotBuilt) {
		t.Errorf("gpu gave %v", err)
	}
	if _, err := Open(Options{Choice: "tpu"}); err == nil {
		t.Error("an unknown device was opened")
	}
	if m := Survey(1); m.Device != "cpu" || m.NoGPU == "" || m.Driver != nil {
		t.Errorf("got %+v", m)
	}
}
