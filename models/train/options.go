// Package train is the one loop that fits every model. It owns restarts,
// stopping, progress and checkpoints; a model supplies one iteration.
package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/internal/plain"
)

// Options are the settings that every model's Config embeds. The zero value is
// the model's default. A `flag` tag puts a field on the command line.
type Options struct {
	// Iterations runs exactly that many, unless Tolerance is set too.
	Iterations int `json:"iterations" flag:"iters" help:"run exactly this many iterations, or at most this many with --tol"`
	// Tolerance stops a run once its objective changes by less than this
	// fraction from one measurement to the next.
	Tolerance float64 `json:"tolerance" flag:"tol" zero:"ok" help:"stop once the objective changes by less than this fraction"`
	// Seed fixes every draw. 0 is a seed like any other.
	Seed uint64 `json:"seed" flag:"seed" zero:"ok" help:"seed of every random draw; 0 is an ordinary seed"`

	// Checkpoint makes a run resumable.
	Checkpoint Checkpoint `json:"-"`
	// Group is set where the backend is one rank of several. They stop and save
	// together, and rank 0 alone writes the checkpoint, which all must be able to read.
	Group *group.Group `json:"-"`
	// Progress, unless nil, is called after each iteration.
	Progress func(Progress) `json:"-"`
	// Notice, unless nil, is told what a user should know but need not act on.
	Notice func(string) `json:"-"`
}

// Checkpoint says where and when a run saves its state.
type Checkpoint struct {
	// Path is written periodically and when the context is cancelled. Empty
	// means no checkpoints. The file stays after the run, until the caller has
	// saved the model and removes it.
	Path string
	// Every is the time between checkpoints; 0 means five minutes.
	Every time.Duration
	// Resume continues from Path, or starts afresh where there is no such file.
	// Without it, a file already at Path is renamed, to Path and ".old".
	Resume bool
}

// Position is a place in a run.
type Position struct {
	// Restart counts from 0.
	Restart int `json:"restart"`
	// Iteration counts from 1 within a restart.
	Iteration int `json:"iteration"`
	// Last is the iteration that the restart ends on, unless it converges first.
	Last int `json:"last"`
}

// Progress reports one finished iteration.
type Progress struct {
	Position
	Restarts int
	// Items is the number of Units ("tokens", "rows") that the iteration visited.
	Items int64
	Unit  string
	// Objective is the latest measurement, or NaN before the first.
	Objective float64
}

// Training returns o, so that every Config that embeds Options exposes them.
func (o *Options) Training() *Options { return o }

// Together returns a context that every rank finds cancelled at the same call of
// Err, once any has been. A fit that looks at its context outside Run uses this
// one, from one goroutine, and so do the fits within it.
func (o *Options) Together(ctx context.Context) context.Context {
	if o.Group.Size() == 1 {
		return ctx
	}
	return together{ctx, o.Group}
}

type together struct {
	context.Context
	group *group.Group
}

func (t together) Err() error {
	own := t.Context.Err()
	if stop, err := t.group.Any("whether to stop", own != nil); err != nil || !stop {
		return err
	}
	return cmp.Or(own, context.Canceled)
}

// Resolve checks the options and fills in a model's defaults. The default
// tolerance applies only where no number of iterations was given.
func (o *Options) Resolve(iterations int, tolerance float64) error {
	if o.Iterations < 0 {
		return fmt.Errorf("the number of iterations must be positive, not %d", o.Iterations)
	}
	if o.Tolerance < 0 || math.IsNaN(o.Tolerance) || math.IsInf(o.Tolerance, 0) {
		return fmt.Errorf("the tolerance must be a positive number, not %g", o.Tolerance)
	}
	if o.Iterations == 0 {
		o.Iterations = iterations
		if o.Tolerance == 0 {
			o.Tolerance = tolerance
		}
	}
	return nil
}

// Noticef formats a notice and passes it on.
func (o *Options) Noticef(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// NoticeEmpty tells the user if some clusters, which have these sizes, hold no rows.
func (o *Options) NoticeEmpty(sizes []int) {
	used := 0
	for _, size := range sizes {
		used += min(size, 1)
	}
	if used < len(sizes) {
		o.Noticef("only %d of the %d clusters %s any rows", used, len(sizes), plain.Agree(used, "holds", "hold"))
	}
}
