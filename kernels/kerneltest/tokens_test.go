package kerneltest

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels"
)

// faulty is the CPU backend with every sweep's settings altered.
type faulty struct {
	kernels.TokenBackend
	alter func(*kernels.Sweep)
}

func (f faulty) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	run, err := f.TokenBackend.OpenTokens(spec)
	return faultyRun{run, f.alter}, err
}

type faultyRun struct {
	kernels.TokenRun
	alter func(*kernels.Sweep)
}

func (r faultyRun) Sweep(s kernels.Sweep) error {
	s.Priors.Doc = slices.Clone(s.Priors.Doc)
	r.alter(&s)
	return r.TokenRun.Sweep(s)
}

func TestTheTokenChecksCatchFaults(t *testing.T) {
	mean := func(b kernels.TokenBackend, e TokenEffort) error { return checkMeanSweeps(b, tokenCases[3], e) }
	for _, fault := range []struct {
		name   string
		effort TokenEffort
		check  func(kernels.TokenBackend, TokenEffort) error
		alter  func(*kernels.Sweep)
	}{
		{"beta too large", FullEffort, mean, func(s *kernels.Sweep) { s.Priors.Word *= 1.25 }},
		{"one wrong alpha", FullEffort, mean, func(s *kernels.Sweep) { s.Priors.Doc[32] *= 4 }},
		{"own count left in", EmulatedEffort, mean, func(s *kernels.Sweep) { s.Table = kernels.TableDrawn }},
		{"beta too large in the chain", FullEffort, checkPosterior, func(s *kernels.Sweep) { s.Priors.Word *= 1.25 }},
		{"the mean in the chain", EmulatedEffort, checkPosterior, func(s *kernels.Sweep) { s.Table = kernels.TableMean }},
	} {
		if err := fault.check(faulty{cpu.New(1), func(*kernels.Sweep) {}}, fault.effort); err != nil {
			t.Errorf("%s: the check fails without the fault: %v", fault.name, err)
		}
		if fault.check(faulty{cpu.New(1), fault.alter}, fault.effort) == nil {
			t.Errorf("%s: not caught", fault.name)
		}
	}
}
