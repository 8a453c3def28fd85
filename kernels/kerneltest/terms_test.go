package kerneltest

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/kernels"
)

func times(values []float32, by float32) []float32 {
	values = slices.Clone(values)
	for i := range values {
		values[i] *= by
	}
	return values
}

func TestTheTermChecksCatchFaults(t *testing.T) {
	with := func(check func(TokenBackend, problem) error) func(string) func(TokenBackend) error {
		return func(name string) func(TokenBackend) error {
			c := termCases[slices.IndexFunc(termCases, func(c termCase) bool { return c.name == name })]
			return func(b TokenBackend) error {
				return c.build(20, 3000).on(b, func(p problem) error { return check(b, p) })
			}
		}
	}
	mean := with(func(b TokenBackend, p problem) error { return checkMeanSweeps(b, p) })
	drawn := with(func(b TokenBackend, p problem) error { return checkDrawnSweep(b, p) })
	subsets := with(checkSubsets)
	chain := func(name string) func(TokenBackend) error {
		joints := termJoints()
		j := joints[slices.IndexFunc(joints, func(j joint) bool { return j.name == name })]
		return func(b TokenBackend) error { return checkPosterior(b, j, 4000) }
	}
	reshape := func(change func(*kernels.WordShape)) func(*kernels.Sweep) {
		return func(s *kernels.Sweep) {
			shape := *s.Priors.Shape
			change(&shape)
			s.Priors.Shape = &shape
		}
	}
	scaled := func(linear, quadratic float32) func(*kernels.Sweep) {
		return func(s *kernels.Sweep) {
			r := *s.Responses
			r.Linear, r.Quadratic = times(r.Linear, linear), times(r.Quadratic, quadratic)
			s.Responses = &r
		}
	}
	noGroups, noCells := reshape(func(s *kernels.WordShape) { s.Groups = nil }), reshape(func(s *kernels.WordShape) { s.Cells = nil })
	counted, lessBursty := func(s *kernels.Sweep) { s.Uncounted = false }, func(s *kernels.Sweep) { s.Burst = times(s.Burst, 3) }
	expectCaught(t, []fault{
		{"no groups", mean("groups"), noGroups},
		{"no groups in a drawn table", drawn("groups"), noGroups},
		{"no cells", mean("cells"), noCells},
		{"no words' priors", mean("words"), reshape(func(s *kernels.WordShape) { s.Words = nil })},
		{"no topics' priors", mean("topics"), reshape(func(s *kernels.WordShape) { s.Topics = nil })},
		{"the shared prior", mean("own priors"), func(s *kernels.Sweep) { s.DocPrior = nil }},
		{"counts left in", mean("uncounted"), counted},
		{"less bursty", mean("bursty"), lessBursty},
		{"weak responses", mean("one response"), scaled(0.5, 0.5)},
		{"no quadratic term", mean("listed responses"), scaled(1, 0)},
		{"every document", subsets("groups"), func(s *kernels.Sweep) { s.Docs = nil }},
		{"a new table", subsets("groups"), func(s *kernels.Sweep) { s.KeepTable = false }},
		{"no cells in the chain", chain("own priors and cells"), noCells},
		{"no groups in the chain", chain("uncounted in groups"), noGroups},
		{"counts in the chain", chain("uncounted in groups"), counted},
		{"a less bursty chain", chain("bursty"), lessBursty},
		{"no variance in the chain", chain("real response"), scaled(1, 0)},
		{"a weak margin in the chain", chain("margin"), scaled(0.5, 0.5)},
		{"a weak link in the chain", chain("link"), scaled(0.5, 0.5)},
	})
}
