package main

import (
	"fmt"
	"io"
	"runtime/debug"
	"testing"
)

func TestOnlyALargeCorpusTightensTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	s := newShell(t)
	for tokens, want := range map[int]int{1000: 100, largeCorpus: 5} {
		s.write("bag.ldac", fmt.Sprintf("1 0:%d\n", tokens))
		a := &app{stdout: io.Discard, stderr: io.Discard}
		code := a.run(t.Context(), []string{"fit", "lda", s.path("bag.ldac"), "-k", "1", "--iters", "1", "--device", "cpu", "-o", s.path("m")})
		if got := debug.SetGCPercent(100); code != 0 || got != want {
			t.Errorf("%d tokens: exit code %d and GOGC %d, want %d", tokens, code, got, want)
		}
	}
}
