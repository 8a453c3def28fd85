package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gpufit/gpufit/models/train"
)

const (
	barEvery = 100 * time.Millisecond
	// Plain lines start this far apart, and the gap doubles up to the longest.
	firstLineGap   = 5 * time.Second
	longestLineGap = 5 * time.Minute
	barSteps       = 1000
)

// meter shows progress: a bar on a terminal, and otherwise a line now and then.
type meter struct {
	*app
	title    string
	terminal bool

	// The first report, from which rates are measured. A resumed run starts
	// part of the way through.
	start     time.Time
	startDone int64
	shown     time.Time
	gap       time.Duration

	screen *mpb.Progress
	filled *mpb.Bar
	status atomic.Value
}

func (a *app) newMeter(title string) *meter {
	m := &meter{app: a, title: title, gap: firstLineGap}
	if isTerminal(a.stderr) && os.Getenv("TERM") != "dumb" {
		m.terminal, m.gap = true, barEvery
	}
	return m
}

// training shows one iteration of a fit. The time left is an upper bound where
// the fit may converge early.
func (m *meter) training(p train.Progress) {
	if p.Iteration == 1 {
		m.start = time.Time{} // the rate of another fit or restart is no guide
	}
	m.show(int64(p.Restart*p.Last+p.Iteration), int64(p.Restarts*p.Last), p.Items, p.Unit, func() string {
		if p.Restarts > 1 {
			return fmt.Sprintf("start %d/%d, iteration %d/%d", p.Restart+1, p.Restarts, p.Iteration, p.Last)
		}
		return fmt.Sprintf("iteration %d/%d", p.Iteration, p.Last)
	})
}

// next moves on to another piece of work.
func (m *meter) next(title string) {
	m.title, m.start = title, time.Time{}
	if !m.terminal {
		m.notice(title)
	}
}

// show reports that done steps of total are finished, each of some units.
func (m *meter) show(done, total, perStep int64, units string, place func() string) {
	now := time.Now()
	if m.start.IsZero() {
		m.start, m.startDone = now, done
	}
	if m.shown.IsZero() {
		m.shown = now
	}
	if m.quiet || now.Sub(m.shown) < m.gap || done <= m.startDone {
		return
	}
	m.shown = now
	steps := float64(done-m.startDone) / now.Sub(m.start).Seconds()
	left := time.Duration(min(float64(total-done)/steps, 1e9) * float64(time.Second)).Round(time.Second)
	status := fmt.Sprintf("%s, %s, %s left", place(), rate(steps*float64(perStep), units), left)
	if !m.terminal {
		m.noticef("%s: %s", m.title, status)
		m.gap = min(2*m.gap, longestLineGap)
		return
	}
	m.status.Store(m.title + ": " + status)
	if m.screen == nil {
		m.open()
	}
	m.filled.SetCurrent(min(int64(float64(done)/float64(total)*barSteps), barSteps-1))
}

func (m *meter) open() {
	m.screen = mpb.New(mpb.WithOutput(m.stderr), mpb.WithRefreshRate(barEvery), mpb.WithAutoRefresh())
	m.filled = m.screen.AddBar(barSteps, mpb.BarWidth(24), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.status.Load().(string) })))
	m.showNoticesAbove(m.screen)
}

// close takes the bar off the screen.
func (m *meter) close() {
	if m.screen == nil {
		return
	}
	m.showNoticesAbove(nil)
	fmt.Fprint(m.stderr, "\r") // After an echoed ^C, the bar would be erased from its third column on.
	m.filled.Abort(true)
	m.screen.Wait()
}
