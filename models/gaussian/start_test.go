package gaussian

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
)

// counting is a backend, and its one run, that counts passes.
type counting struct {
	kernels.Backend
	run    kernels.MixtureRun[*kernels.Gaussians]
	passes int
}

func (c *counting) OpenGaussians(spec kernels.GaussianSpec) (_ kernels.MixtureRun[*kernels.Gaussians], err error) {
	c.run, err = c.Backend.OpenGaussians(spec)
	return c, err
}

func (c *counting) Close() error { return c.run.Close() }

func (c *counting) Pass(g *kernels.Gaussians, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	c.passes++
	return c.run.Pass(g, pass)
}

func TestSeparatedClustersTakeThreePassesHoweverManyRestarts(t *testing.T) {
	set, err := synth.Blobs(synth.Points{Rows: 90, Cols: 40, Clusters: 3, Spread: 20})
	assert.NoError(t, err)
	var first *Model
	for _, restarts := range []int{1, 4} {
		backend, settings := &counting{Backend: cpu.New(1)}, &Settings{Covariance: Full, Settings: mixture.Settings{Restarts: restarts}}
		m, err := Fit(t.Context(), backend, set, Plan{Model: "gmm", Config: settings, Settings: settings, Clusters: 3, Method: EM, Weights: mixture.WeightPrior{Alpha: 1}})
		assert.NoError(t, err)
		if backend.passes != 3 || !m.Summary.Curve.Converged {
			t.Errorf("%d restarts took %d passes; converged: %v", restarts, backend.passes, m.Summary.Curve.Converged)
		}
		if first == nil {
			first = m
		} else if !slices.Equal(m.Covariances, first.Covariances) {
			t.Error("repeated starts changed the fit")
		}
	}
}

func TestIdentityIgnoresOnlyTheNumbering(t *testing.T) {
	if key := identity([]int32{0, 1, 1, 2}, 3); key != identity([]int32{2, 0, 0, 1}, 3) || key == identity([]int32{0, 1, 2, 2}, 3) {
		t.Error("the identity does not follow the partition")
	}
}
