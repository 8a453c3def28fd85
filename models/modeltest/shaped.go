package modeltest

import (
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// ShapesAnnounced is a backend that refuses a sweep with a word shape unless its
// run was opened as Shaped. A GPU keeps no room for such a sweep.
type ShapesAnnounced struct{ kernels.Backend }

// OpenTokens opens a run that holds its sweeps to spec.
func (b ShapesAnnounced) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	run, err := b.Backend.OpenTokens(spec)
	if err != nil || spec.Shaped {
		return run, err
	}
	return unshaped{run}, nil
}

type unshaped struct{ kernels.TokenRun }

func (r unshaped) Sweep(s kernels.Sweep) error {
	if s.Priors.Shape != nil {
		return errors.New("a sweep has a shape that its run did not announce")
	}
	return r.TokenRun.Sweep(s)
}
