package models

import (
	"fmt"
	"os"
)

// Rescued is the error of a save that failed, but left the model elsewhere.
type Rescued struct {
	// Path holds the whole model.
	Path  string
	cause error
}

func (e *Rescued) Error() string {
	return fmt.Sprintf("%v; the model was saved as %s instead", e.cause, e.Path)
}

// Unwrap returns why the save failed.
func (e *Rescued) Unwrap() error { return e.cause }

// SaveOrRescue is Save for the result of a long run. Where path cannot be
// written, it saves to a new private file in the working, the temporary or the
// home folder, whichever first takes it, and returns a *Rescued.
func SaveOrRescue(path string, model Model) error {
	cause := Save(path, model)
	if cause == nil {
		return nil
	}
	home, _ := os.UserHomeDir() // "" tries the temporary folder again
	for _, dir := range []string{".", os.TempDir(), home} {
		f, err := os.CreateTemp(dir, "rescued-*.gpufit")
		if err != nil {
			continue
		}
		if f.Close() == nil && Save(f.Name(), model) == nil {
			return &Rescued{Path: f.Name(), cause: cause}
		}
		_ = os.Remove(f.Name())
	}
	return cause
}
