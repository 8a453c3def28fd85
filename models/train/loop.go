package train

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
)

// Trainer is one model's state during a fit.
type Trainer interface {
	// Start begins a restart from its own first state.
	Start(restart int) error
	// Step runs one iteration. It must measure the objective where
	// at.Iteration is at.Last.
	Step(at Position) (Outcome, error)
	// Keep is called when a restart ends as the best so far.
	Keep() error
	// Save stores all the state between two steps, what Keep kept included.
	Save(f *modelfile.File) error
	// Restore is the inverse of Save. It takes the place of Start.
	Restore(f *modelfile.File) error
}

// Outcome is what one iteration found.
type Outcome struct {
	// Objective counts only where Measured is set.
	Objective float64
	Measured  bool
	// Converged says that more iterations would change nothing. It ends the
	// restart only where the options have a tolerance.
	Converged bool
	// Early says that the restart is warming up, and cannot have converged.
	Early bool
}

// Job describes a fit to the loop.
type Job struct {
	// Model is the model's name, and Config its resolved configuration.
	Model  string
	Config any
	// Options are the resolved options within Config.
	Options *Options
	Data    *data.Set

	// Objective names what Step measures; lower is better where Minimize is set.
	Objective string
	Minimize  bool
	// Restarts is the number of independent starts; 0 means one.
	Restarts int
	// Items is the number of Units that one iteration visits.
	Items int64
	Unit  string
	// StepConverges leaves convergence to Step's Converged alone. It suits an
	// objective with no natural zero, whose fractional change means nothing.
	StepConverges bool
	// Tail, unless nil, returns how many more iterations follow convergence at
	// the given one. A sampler averages over them.
	Tail func(iteration int) int
}

// Point is one measurement of the objective.
type Point struct {
	Iteration int     `json:"iteration"`
	Objective float64 `json:"objective"`
}

// Curve is the course of one restart.
type Curve struct {
	// Name says what was measured.
	Name       string  `json:"name"`
	Iterations int     `json:"iterations"`
	Converged  bool    `json:"converged"`
	Points     []Point `json:"points"`
}

// Objective returns the last measurement, or NaN where there is none.
func (c *Curve) Objective() float64 {
	if len(c.Points) == 0 {
		return math.NaN()
	}
	return c.Points[len(c.Points)-1].Objective
}

// Result identifies a finished fit and gives its best restart's course.
type Result struct {
	Manifest modelfile.Manifest
	Curve    Curve
}

// state is the loop's part of a checkpoint.
type state struct {
	At      Position `json:"at"`
	Current Curve    `json:"current"`
	Best    Curve    `json:"best"`
}

type loop struct {
	Job
	state
	trainer  Trainer
	manifest modelfile.Manifest
	saver    saver
}

// Run fits. When ctx is cancelled it finishes the iteration under way, writes a
// checkpoint if the options name one, and returns an error that wraps ctx's.
func Run(ctx context.Context, job Job, trainer Trainer) (*Result, error) {
	if err := job.Options.Together(ctx).Err(); err != nil {
		return nil, err
	}
	config, err := json.Marshal(job.Config)
	if err != nil {
		return nil, fmt.Errorf("invalid settings: %w", err)
	}
	job.Restarts = max(job.Restarts, 1)
	l := &loop{Job: job, trainer: trainer, saver: newSaver(job.Options.Checkpoint), manifest: Describe(job.Model, job.Data)}
	l.manifest.Config, l.manifest.Seed = config, job.Options.Seed

	ranks := job.Options.Group
	if err := cmp.Or(ranks.Same("their input", l.manifest.InputHash), ranks.Same("their settings", string(config))); err != nil {
		return nil, err
	}
	resumed, err := l.resume()
	if err == nil {
		err = ranks.Same("their checkpoint, which must be in a folder that they share", fmt.Sprint(resumed, l.At))
	}
	if err == nil && !resumed {
		err = l.start(0)
	}
	for err == nil {
		if err = l.finishRestart(ctx); err != nil {
			break
		}
		if l.At.Restart+1 == l.Restarts {
			return &Result{Manifest: l.manifest, Curve: l.Best}, nil
		}
		err = l.start(l.At.Restart + 1)
	}
	return nil, err
}

// Describe returns the manifest of the named model on set, without settings.
func Describe(model string, set *data.Set) modelfile.Manifest {
	m := modelfile.New().Manifest
	m.Model, m.Schema, m.InputHash = model, set.Schema, set.Hash()
	m.Schema.Width = set.Cols()
	return m
}

func (l *loop) start(restart int) error {
	l.At = Position{Restart: restart, Last: l.Options.Iterations}
	l.Current = Curve{Name: l.Objective}
	return l.trainer.Start(restart)
}

// finishRestart iterates to the end of the current restart, and keeps it if it
// is the best.
func (l *loop) finishRestart(ctx context.Context) error {
	for l.At.Iteration < l.At.Last {
		if err := l.pause(ctx); err != nil {
			return err
		}
		if err := l.step(); err != nil {
			return err
		}
	}
	if l.At.Restart > 0 && l.gain(l.Best.Objective(), l.Current.Objective()) <= 0 {
		return nil
	}
	l.Best = l.Current
	return l.trainer.Keep()
}

func (l *loop) step() error {
	l.At.Iteration++
	out, err := l.trainer.Step(l.At)
	if err != nil {
		return fmt.Errorf("iteration %d: %w", l.At.Iteration, err)
	}
	l.Current.Iterations = l.At.Iteration
	if out.Measured {
		if math.IsNaN(out.Objective) || math.IsInf(out.Objective, 0) {
			return fmt.Errorf("iteration %d: the %s became %v", l.At.Iteration, l.Objective, out.Objective)
		}
		before := l.Current.Objective()
		out.Converged = out.Converged || !l.StepConverges && math.Abs(out.Objective-before) <= l.Options.Tolerance*math.Abs(before)
		l.Current.Points = append(l.Current.Points, Point{l.At.Iteration, out.Objective})
	}
	if out.Converged && !out.Early && l.Options.Tolerance > 0 && !l.Current.Converged {
		l.Current.Converged = true
		tail := 0
		if l.Tail != nil {
			tail = l.Tail(l.At.Iteration)
		}
		l.At.Last = min(l.At.Last, l.At.Iteration+tail)
	}
	if l.Options.Progress != nil {
		l.Options.Progress(Progress{Position: l.At, Restarts: l.Restarts, Items: l.Items, Unit: l.Unit, Objective: l.Current.Objective()})
	}
	return nil
}

// gain is how much better the objective after is than before.
func (l *loop) gain(before, after float64) float64 {
	if l.Minimize {
		return before - after
	}
	return after - before
}
