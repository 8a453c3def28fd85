package memory

import (
	"runtime"
	"strings"
	"testing"
)

func TestTheMachineHasALimit(t *testing.T) {
	if err := Check("a little", 1<<20); err != nil {
		t.Error(err)
	}
	if err := Check("a lot", 1<<55); err == nil || !strings.Contains(err.Error(), "for a lot: 33554432.0 GiB needed") {
		t.Errorf("got %v", err)
	}
}

func TestLiveDataCountsAndGarbageDoesNot(t *testing.T) {
	defer func(limit func() int64) { Limit = limit }(Limit)
	Limit = func() int64 { return 100 << 20 }
	live := make([]byte, 60<<20)
	if Check("more", 60<<20) == nil {
		t.Error("120 MiB fitted in 100")
	}
	runtime.KeepAlive(live)
	if err := Check("more", 60<<20); err != nil {
		t.Error(err)
	}
}

func TestARefusalUnderACapNamesIt(t *testing.T) {
	defer func() { capped = false }()
	capped = true
	if err := Check("a lot", 1<<55); err == nil || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("got %v", err)
	}
}
