//go:build gpu

package gpu

import (
	"errors"
	"testing"

	"gorgonia.org/cu"

	"github.com/gpufit/gpufit/gpu/emulator"
)

// The emulator makes a missing wait visible, and refuses what belongs to another GPU.
func TestTheEmulatorCatchesMisusedStreams(t *testing.T) {
	emulator.Use(t)
	b, other := emulator.Open(t, Open), emulator.Open(t, func(int) (*Backend, error) { return Open(1) })
	m, foreign := &openPages(t, b).mover, &openPages(t, other).mover
	host, e := m.stages[0].bytes[:1], m.stages[0].copied
	var v buffer[byte]
	mem := given(b.allocate(need(&v, 1)))(t)
	defer func() { noError(t, mem.free()) }()
	onDevice := func() byte {
		var got [1]byte
		noError(t, v.download(got[:]))
		return got[0]
	}

	host[0] = 7
	noError(t, b.do("copying", func() error { return errors.Join(m.in.upload(v.address, host), m.in.record(e)) }))
	if onDevice() == 7 {
		t.Error("a copy ran although nothing waited for it")
	}
	if noError(t, b.do("waiting", func() error { return stream{}.after(e) })); onDevice() != 7 {
		t.Error("a copy did not run when the kernels waited for it")
	}

	noError(t, v.setBytes(9))
	expectError(t, b.do("copying", func() error { return m.out.download(host, v.address) }), "does not wait for the default stream")
	noError(t, b.do("copying", func() error {
		return errors.Join(stream{}.record(e), m.out.after(e), m.out.download(host, v.address), m.out.record(e))
	}))
	if early := host[0]; b.do("waiting", e.wait) != nil || early != 7 || host[0] != 9 {
		t.Errorf("the host held %d before it waited and %d after", early, host[0])
	}

	for want, call := range map[string]func() error{
		"the stream belongs to another context, on device 0": func() error { return m.in.record(foreign.stages[0].copied) },
		"the event belongs to another context, on device 0":  func() error { return foreign.in.after(e) },
		"belongs to another context, on device 0":            func() error { return foreign.in.upload(v.address, foreign.stages[0].bytes[:1]) },
		"that this context has pinned":                       func() error { return foreign.in.upload(cu.DevicePtr(0), host) },
	} {
		expectError(t, other.do("misusing", call), want)
	}
}
