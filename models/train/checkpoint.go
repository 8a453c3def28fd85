package train

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/internal/modelfile"
)

const stateMember = "loop"

// DefaultInterval is the default time between checkpoints.
const DefaultInterval = 5 * time.Minute

// ErrCheckpointFailed is in the error of a cancelled run that could not save its state.
var ErrCheckpointFailed = errors.New("the checkpoint failed")

// Remove deletes the checkpoint, if there is one, and any that a killed run left
// half written. Call it once the model is saved.
func (c Checkpoint) Remove() error {
	if c.Path != "" {
		atomicfile.Tidy(c.Path)
	}
	if info, err := os.Stat(c.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return os.Remove(c.Path)
}

// saver knows when the next periodic checkpoint is due.
type saver struct {
	Checkpoint
	last time.Time
}

func newSaver(c Checkpoint) saver {
	c.Every = cmp.Or(c.Every, DefaultInterval)
	return saver{Checkpoint: c, last: time.Now()}
}

// pause runs between iterations: it saves a checkpoint that is due, and stops
// a cancelled run. A periodic save that fails costs a notice, not the run.
func (l *loop) pause(ctx context.Context) error {
	stop, due, err := l.poll(ctx)
	if err != nil || l.saver.Path == "" || stop == nil && !due {
		return cmp.Or(err, stop)
	}
	err, fatal := l.save()
	if fatal != nil {
		return fmt.Errorf("after iteration %d %w: %w", l.At.Iteration, ErrCheckpointFailed, fatal)
	}
	l.saver.last = time.Now()
	switch {
	case stop == nil && err != nil:
		l.Options.Noticef("no checkpoint at iteration %d: %v", l.At.Iteration, err)
	case err != nil:
		return fmt.Errorf("stopped after iteration %d (%w), and %w: %w", l.At.Iteration, stop, ErrCheckpointFailed, err)
	case stop != nil:
		return &Interrupted{At: l.At, Path: l.saver.Path, cause: stop}
	}
	return nil
}

// poll returns why the run must stop, if it must, and whether a checkpoint is
// due. What holds on one rank holds on all.
func (l *loop) poll(ctx context.Context) (stop error, due bool, err error) {
	const saving, stopping = 1, 2
	wish := int64(0)
	if stop = ctx.Err(); stop != nil {
		wish = stopping
	} else if time.Since(l.saver.last) >= l.saver.Every {
		wish = saving
	}
	wishes, err := l.Options.Group.Numbers(fmt.Sprint("the end of iteration ", l.At), wish)
	if slices.Contains(wishes, stopping) {
		stop = cmp.Or(stop, context.Canceled)
	}
	return stop, slices.Contains(wishes, saving), err
}

// Interrupted is the error of a cancelled run that saved a checkpoint.
type Interrupted struct {
	At    Position
	Path  string
	cause error
}

func (e *Interrupted) Error() string {
	return fmt.Sprintf("stopped after iteration %d of %d; the checkpoint is %s", e.At.Iteration, e.At.Last, e.Path)
}

// Unwrap returns the context's error.
func (e *Interrupted) Unwrap() error { return e.cause }

// save writes a checkpoint. A failure to collect the state is fatal in a group,
// since the other ranks may be waiting for this one's part of it.
func (l *loop) save() (err, fatal error) {
	f := modelfile.New()
	defer f.Release()
	f.Manifest = l.manifest
	f.Manifest.Kind = modelfile.KindCheckpoint
	f.PutJSON(stateMember, l.state)
	if err = l.trainer.Save(f); err != nil && l.Options.Group.Size() > 1 {
		return nil, err
	}
	if err == nil && l.Options.Group.Rank() == 0 {
		err = f.Save(l.saver.Path)
	}
	// No rank may end the job while rank 0 is writing.
	_, fatal = l.Options.Group.Numbers("the end of a checkpoint", 0)
	return err, fatal
}

// resume restores the checkpoint, if one is wanted and exists.
func (l *loop) resume() (bool, error) {
	if !l.saver.Resume || l.saver.Path == "" {
		return false, l.setAside()
	}
	f, err := modelfile.Open(l.saver.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		defer f.Release()
		err = l.restore(f)
	}
	if err != nil {
		return false, fmt.Errorf("cannot resume from %s (remove it to start afresh): %w", l.saver.Path, err)
	}
	l.Options.Noticef("resuming after iteration %d from %s", l.At.Iteration, l.saver.Path)
	return true, nil
}

// setAside renames an earlier run's checkpoint, which a fresh run would replace.
func (l *loop) setAside() error {
	if info, err := os.Stat(l.saver.Path); err != nil || !info.Mode().IsRegular() || l.Options.Group.Rank() > 0 {
		return nil
	}
	aside := l.saver.Path + ".old"
	for n := 2; exists(aside); n++ {
		aside = fmt.Sprintf("%s.old%d", l.saver.Path, n)
	}
	if err := os.Rename(l.saver.Path, aside); err != nil {
		return err
	}
	l.Options.Noticef("starting afresh, not resuming; the earlier checkpoint is now %s", aside)
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (l *loop) restore(f *modelfile.File) error {
	if f.Manifest.Kind != modelfile.KindCheckpoint {
		return errors.New("it is not a checkpoint")
	}
	if err := SameFit(f.Manifest, l.manifest); err != nil {
		return err
	}
	if err := f.GetJSON(stateMember, &l.state); err != nil {
		return err
	}
	if at := l.At; at.Restart < 0 || at.Restart >= l.Restarts || at.Iteration < 0 || at.Iteration >= at.Last || at.Last > l.Options.Iterations {
		return fmt.Errorf("its position %+v is outside the run", at)
	}
	return l.trainer.Restore(f)
}

// SameFit returns nil where two manifests describe the same model, data and
// settings, and otherwise says how the saved one differs.
func SameFit(saved, now modelfile.Manifest) error {
	if saved.Model != now.Model {
		return fmt.Errorf("it was made for the model %s, not %s", saved.Model, now.Model)
	}
	if saved.InputHash != now.InputHash {
		return errors.New("it was made from other data, or from this data read with other settings")
	}
	var then, current map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(saved.Config, &then), json.Unmarshal(now.Config, &current)); err != nil {
		return err
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(current)) {
		// A setting that a later release added is absent, and is not compared.
		if was, ok := then[name]; ok && compact(was) != compact(current[name]) {
			changes = append(changes, fmt.Sprintf("%s was %s and is now %s", name, compact(was), compact(current[name])))
		}
	}
	if changes != nil {
		return fmt.Errorf("it was made with other settings: %s", strings.Join(changes, "; "))
	}
	return nil
}

func compact(value json.RawMessage) string {
	text, _ := json.Marshal(value) // valid, since it was just parsed
	return string(text)
}
