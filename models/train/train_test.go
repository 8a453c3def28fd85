package train

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
	"github.com/gpufit/gpufit/internal/modelfile"
)

// halver is a trainer whose objective halves its distance to a floor, which is
// its restart's entry in floors.
type halver struct {
	floors []float64
	// State is what a checkpoint holds.
	State struct{ Floor, Value, Kept float64 }
	steps int
	// after, unless nil, is called at the end of each step.
	after func(h *halver)
}

func (h *halver) Start(restart int) error {
	h.State.Floor, h.State.Value = h.floors[restart], h.floors[restart]+1024
	return nil
}

func (h *halver) Step(Position) (Outcome, error) {
	h.State.Value = (h.State.Value + h.State.Floor) / 2
	if h.steps++; h.after != nil {
		h.after(h)
	}
	return Outcome{Objective: h.State.Value, Measured: true}, nil
}

func (h *halver) Keep() error {
	h.State.Kept = h.State.Value
	return nil
}

func (h *halver) Save(f *modelfile.File) error {
	f.PutJSON("halver", h.State)
	return nil
}

func (h *halver) Restore(f *modelfile.File) error { return f.GetJSON("halver", &h.State) }

func job(opts Options, restarts int) Job {
	return Job{
		Model: "halver", Config: opts, Options: &opts, Data: &data.Set{Dense: data.NewDense(2, 1)},
		Objective: "loss", Minimize: true, Restarts: restarts,
	}
}

// runFor runs a job, and cancels it after that many steps.
func runFor(j Job, steps int, floors ...float64) (*Result, *halver, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	h := &halver{floors: floors, after: func(h *halver) {
		if h.steps == steps {
			cancel()
		}
	}}
	result, err := Run(ctx, j, h)
	return result, h, err
}

func TestStopping(t *testing.T) {
	for _, c := range []struct {
		opts       Options
		tail, want int
	}{
		{Options{Iterations: 80}, 0, 80}, // long after the objective has stopped moving
		{Options{Iterations: 80, Tolerance: 0.01}, 0, 10},
		{Options{Iterations: 80, Tolerance: 0.01}, 5, 15},
		{Options{Iterations: 12, Tolerance: 0.01}, 5, 12},
		{Options{}, 0, 7},
	} {
		if err := c.opts.Resolve(30, 0.1); err != nil {
			t.Fatal(err)
		}
		j := job(c.opts, 1)
		j.Tail = func(int) int { return c.tail }
		result, h, err := runFor(j, -1, 100)
		if err != nil || h.steps != c.want || result.Curve.Iterations != c.want || result.Curve.Converged != (c.opts.Tolerance > 0) {
			t.Errorf("%+v ran %d iterations, not %d: %v", c.opts, h.steps, c.want, err)
		}
	}
}

func TestTheBestRestartIsKept(t *testing.T) {
	for minimize, want := range map[bool]float64{true: 2, false: 10} {
		j := job(Options{Iterations: 10}, 4)
		j.Minimize = minimize
		if result, h, err := runFor(j, -1, 5, 1, 9, 3); err != nil || h.State.Kept != want || result.Curve.Objective() != want {
			t.Errorf("minimize %t kept %v, not %v: %v", minimize, h.State.Kept, want, err)
		}
	}
}

func TestAnyInterruptionsGiveTheUnbrokenRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	rapid.Check(t, func(t *rapid.T) {
		opts := Options{Iterations: rapid.IntRange(1, 12).Draw(t, "iterations"), Tolerance: rapid.SampledFrom([]float64{0, 0.2}).Draw(t, "tolerance")}
		want, unbroken, _ := runFor(job(opts, 3), -1, 50, 10, 90)
		opts.Checkpoint = Checkpoint{Path: path, Resume: true}
		if err := opts.Checkpoint.Remove(); err != nil {
			t.Fatal(err)
		}
		for steps := 0; ; {
			got, h, err := runFor(job(opts, 3), rapid.IntRange(4, 20).Draw(t, "steps"), 50, 10, 90)
			if steps += h.steps; errors.As(err, new(*Interrupted)) && errors.Is(err, context.Canceled) {
				continue
			}
			if err != nil || !reflect.DeepEqual(got, want) || h.State != unbroken.State || steps != unbroken.steps {
				t.Fatalf("got %+v after %d steps (%v), want %+v after %d", got, steps, err, want, unbroken.steps)
			}
			return
		}
	})
}

func interrupted(t *testing.T) Options {
	opts := Options{Iterations: 9, Checkpoint: Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Resume: true}}
	if _, _, err := runFor(job(opts, 1), 3, 0); !errors.As(err, new(*Interrupted)) {
		t.Fatal(err)
	}
	return opts
}

func TestResumingAnotherFitIsRefused(t *testing.T) {
	opts := interrupted(t)
	for want, change := range map[string]func(*Job){
		"other data":              func(j *Job) { j.Data.Dense.Values[1] = 1 },
		"seed was 0 and is now 4": func(j *Job) { j.Config = Options{Iterations: 9, Seed: 4} },
		"the model halver":        func(j *Job) { j.Model = "other" },
	} {
		j := job(opts, 1)
		change(&j)
		if _, h, err := runFor(j, -1, 0); err == nil || !strings.Contains(err.Error(), want) || h.steps > 0 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := os.Truncate(opts.Checkpoint.Path, 100); err != nil {
		t.Fatal(err)
	}
	if _, _, err := runFor(job(opts, 1), -1, 0); err == nil || !strings.Contains(err.Error(), "cannot resume") {
		t.Errorf("a damaged checkpoint gave %v", err)
	}
}

func TestAFreshRunKeepsEarlierCheckpoints(t *testing.T) {
	opts := interrupted(t)
	path := opts.Checkpoint.Path
	opts.Checkpoint.Resume = false
	for _, steps := range []int{5, 7} {
		_, _, _ = runFor(job(opts, 1), steps, 0)
	}
	for suffix, left := range map[string]int{".old": 6, ".old2": 4, "": 2} {
		opts.Checkpoint = Checkpoint{Path: path + suffix, Resume: true}
		if _, h, err := runFor(job(opts, 1), -1, 0); err != nil || h.steps != left {
			t.Errorf("%q had %d iterations left, not %d: %v", suffix, h.steps, left, err)
		}
	}
}

func TestNaNEndsTheRunAndTheLastCheckpointStays(t *testing.T) {
	opts := Options{Iterations: 9, Checkpoint: Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Every: time.Nanosecond, Resume: true}}
	_, err := Run(t.Context(), job(opts, 1), &halver{floors: []float64{0}, after: func(h *halver) {
		time.Sleep(time.Millisecond) // so that even a coarse clock moves
		if h.steps == 5 {
			h.State.Value = math.NaN()
		}
	}})
	if err == nil || !strings.Contains(err.Error(), "iteration 5: the loss became NaN") {
		t.Errorf("got %v", err)
	}
	if result, h, err := runFor(job(opts, 1), -1, 0); err != nil || h.steps != 5 || result.Curve.Objective() != 2 {
		t.Errorf("resuming ran %d iterations, not 5: %v", h.steps, err)
	}
}

func TestAFailedCheckpointCostsANoticeNotTheRun(t *testing.T) {
	notices := 0
	opts := Options{
		Iterations: 4, Notice: func(string) { notices++ }, Progress: func(Progress) { time.Sleep(time.Millisecond) },
		Checkpoint: Checkpoint{Path: filepath.Join(t.TempDir(), "no", "folder"), Every: time.Nanosecond},
	}
	if _, _, err := runFor(job(opts, 1), -1, 0); err != nil || notices == 0 {
		t.Errorf("got %v and %d notices", err, notices)
	}
	if _, _, err := runFor(job(opts, 1), 2, 0); !errors.Is(err, ErrCheckpointFailed) || !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run that saved nothing gave %v", err)
	}
}

// fullDisk is a halver that has no room to collect its state.
type fullDisk struct{ halver }

func (*fullDisk) Save(*modelfile.File) error { return errors.New("no space left") }

func TestARankThatCannotCollectItsStateEndsTheFitWithTheCause(t *testing.T) {
	checkpoint := Checkpoint{Path: filepath.Join(t.TempDir(), "checkpoint"), Every: time.Nanosecond}
	err := grouptest.Run(2, func(g *group.Group) error {
		h := halver{floors: []float64{0}}
		trainers := []Trainer{&h, &fullDisk{h}}
		_, err := Run(t.Context(), job(Options{Iterations: 5, Checkpoint: checkpoint, Group: g}, 1), trainers[g.Rank()])
		return err
	})
	if !errors.Is(err, ErrCheckpointFailed) || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("got %v", err)
	}
}
