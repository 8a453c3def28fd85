package main

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpufit/gpufit/models/train"
)

// sharedScreen, like a terminal's file, takes writes from several goroutines.
type sharedScreen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedScreen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// watch returns what a meter shows of a fit that resumes at iteration 41 of
// 100, and takes a second for each, on a pretended clock.
func watch(t *testing.T, terminal bool) string {
	var screen sharedScreen
	synctest.Test(t, func(*testing.T) {
		m := (&app{stderr: &screen}).newMeter("lda")
		if m.terminal = terminal; terminal {
			m.gap = barEvery
		}
		for i := 41; i <= 100; i++ {
			time.Sleep(time.Second)
			m.training(train.Progress{Position: train.Position{Iteration: i, Last: 100}, Restarts: 1, Items: 2_500_000, Unit: "tokens"})
			if i == 70 {
				m.notice("a notice")
			}
		}
		m.close()
	})
	return screen.text.String()
}

func TestPlainProgressIsSparse(t *testing.T) {
	want := `lda: iteration 46/100, 2.5 M tokens/s, 54s left
lda: iteration 56/100, 2.5 M tokens/s, 44s left
a notice
lda: iteration 76/100, 2.5 M tokens/s, 24s left
`
	if got := watch(t, false); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheBarGivesRateAndTimeLeft(t *testing.T) {
	got := watch(t, true)
	for _, want := range []string{"===>", "lda: iteration 50/100, 2.5 M tokens/s, 50s left", "a notice", "\r"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.500q", want, got)
		}
	}
}
