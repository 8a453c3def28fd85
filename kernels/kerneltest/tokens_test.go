package kerneltest

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/kernels"
)

// faulty is the CPU backend with every sweep's settings altered.
type faulty struct {
	TokenBackend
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
	mean := func(tokens int) func(TokenBackend) error {
		return func(b TokenBackend) error { return checkMeanSweeps(b, tokenCases[3].build(tokens)) }
	}
	chain := func(sweeps int) func(TokenBackend) error {
		return func(b TokenBackend) error { return checkPosterior(b, plainJoint(), sweeps) }
	}
	expectCaught(t, []fault{
		{"beta too large", mean(FullEffort.Tokens), func(s *kernels.Sweep) { s.Priors.Word *= 1.25 }},
		{"one wrong alpha", mean(FullEffort.Tokens), func(s *kernels.Sweep) { s.Priors.Doc[32] *= 4 }},
		{"own count left in", mean(EmulatedEffort.Tokens), func(s *kernels.Sweep) { s.Table = kernels.TableDrawn }},
		{"beta too large in the chain", chain(FullEffort.Sweeps), func(s *kernels.Sweep) { s.Priors.Word *= 1.25 }},
		{"the mean in the chain", chain(EmulatedEffort.Sweeps), func(s *kernels.Sweep) { s.Table = kernels.TableMean }},
	})
}

// fault is a change to every sweep, and the check that must notice it.
type fault struct {
	name  string
	check func(TokenBackend) error
	alter func(*kernels.Sweep)
}

func expectCaught(t *testing.T, faults []fault) {
	t.Helper()
	for _, f := range faults {
		if err := f.check(cpu.New(1)); err != nil {
			t.Errorf("%s: the check fails without the fault: %v", f.name, err)
		}
		if f.check(faulty{cpu.New(1), f.alter}) == nil {
			t.Errorf("%s: not caught", f.name)
		}
	}
}
