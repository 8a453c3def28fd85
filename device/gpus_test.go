//go:build gpu

package device

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/split"
)

// The emulator names each GPU by its number on the machine.
var emulatedNumber = regexp.MustCompile(`Emulated GPU (\d)`)

func TestGPUsAreChosenAndDealt(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Devices: 4})
	for _, c := range []struct {
		visible, gpus string
		local, locals int
		want          string
	}{
		{"0,1,2,3", "", 0, 0, "0"},
		{"0,1,2,3", "0,1", 0, 0, "01"},
		{"0,1,2,3", "all", 0, 0, "0123"},
		{"3,1", "", 0, 0, "3"},
		{"3,1", "1", 0, 0, "1"},
		{"3,1", "all", 0, 0, "31"},
		{"0,1,2,3", "", 2, 3, "2"},
		{"0,1,2,3", "", 5, 6, "1"},
		{"0,1,2,3", "all", 1, 2, "13"},
		{"0,1,2,3", "2,3", 2, 3, "2"},
		{"2", "", 3, 4, "2"},
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", c.visible)
		gpus, _ := ParseGPUs(c.gpus) // "" gives the default.
		backend, err := Open(Options{GPUs: gpus, Local: c.local, Locals: c.locals, Split: split.Options{Memory: 1 << 20}})
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		got := ""
		for _, match := range emulatedNumber.FindAllStringSubmatch(backend.String(), -1) {
			got += match[1]
		}
		if room, err := backend.Room(); got != c.want || room != 1<<20 || err != nil {
			t.Errorf("%+v: got the GPUs %q, with room for %d bytes: %v", c, got, room, err)
		}
		if err := backend.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestASmallJobNeverTouchesTheDriver(t *testing.T) {
	emulator.Configure(t, emulator.Machine{})
	set, config := &data.Set{Corpus: data.NewCorpus(2, []uint32{0, 1, 1})}, lda.Config{Topics: 2}
	var reason error
	backend, err := Open(Options{Work: Fitting(&config, set), NoGPU: func(err error) { reason = err }})
	if err != nil {
		t.Fatal(err)
	}
	model, err := lda.Fit(t.Context(), backend, set, config)
	if err := errors.Join(err, backend.Close()); err != nil || !errors.Is(reason, ErrSmallJob) || emulator.Count().Calls != 0 {
		t.Fatalf("got %v and the reason %v, after %d driver calls", err, reason, emulator.Count().Calls)
	}
	small := Applying(model, set, models.PredictOptions{})
	for _, c := range []struct {
		Options
		want string
	}{
		{Options{Work: small}, "cpu"},
		{Options{Work: Applying(model, set, models.PredictOptions{Iterations: 1 << 30})}, "gpu"},
		{Options{}, "gpu"},
		{Options{Work: small, Choice: GPU}, "gpu"},
		{Options{Work: small, GPUs: GPUs{Indices: []int{1}}}, "gpu"},
	} {
		before := emulator.Count().Calls
		backend, err := Open(c.Options)
		if err != nil {
			t.Fatal(err)
		}
		if err := backend.Close(); err != nil || backend.Name() != c.want || (emulator.Count().Calls == before) != (c.want == "cpu") {
			t.Errorf("%+v opened the %s: %v", c, backend.Name(), err)
		}
	}
}

func TestAHiddenGPUIsRefused(t *testing.T) {
	emulator.Configure(t, emulator.Machine{Devices: 4})
	t.Setenv("CUDA_VISIBLE_DEVICES", "2,3")
	_, err := Open(Options{GPUs: GPUs{Indices: []int{0, 2}}})
	if left := emulator.Count().Contexts; err == nil || !strings.Contains(err.Error(), "there is no GPU 2") || left != 0 {
		t.Errorf("got %v, with %d GPUs left open", err, left)
	}
}
