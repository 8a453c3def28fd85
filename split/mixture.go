package split

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/kernels"
)

// OpenGaussians implements kernels.MixtureBackend.
func (b *Backend) OpenGaussians(spec kernels.GaussianSpec) (kernels.MixtureRun[*kernels.Gaussians], error) {
	return openMixture(b, spec, spec.MixtureSpec, kernels.Matrix{Dense: spec.Points},
		func(device kernels.Backend, common kernels.MixtureSpec, x kernels.Matrix) (kernels.MixtureRun[*kernels.Gaussians], error) {
			return device.OpenGaussians(kernels.GaussianSpec{MixtureSpec: common, Points: x.Dense, Covariance: spec.Covariance})
		})
}

// OpenMultinomials implements kernels.MixtureBackend.
func (b *Backend) OpenMultinomials(spec kernels.MultinomialSpec) (kernels.MixtureRun[*kernels.Multinomials], error) {
	return openMixture(b, spec, spec.MixtureSpec, kernels.Matrix{Sparse: spec.Counts},
		func(device kernels.Backend, common kernels.MixtureSpec, x kernels.Matrix) (kernels.MixtureRun[*kernels.Multinomials], error) {
			return device.OpenMultinomials(kernels.MultinomialSpec{MixtureSpec: common, Counts: x.Sparse})
		})
}

// family is the spec of a run of any family.
type family interface {
	Validate() error
	NewStats(pass kernels.MixturePass) *kernels.MixtureStats
}

// parameters are those of a run opened on a Spec.
type parameters[Spec family] interface{ Validate(spec Spec) error }

func openMixture[Spec family, P parameters[Spec]](b *Backend, spec Spec, common kernels.MixtureSpec, x kernels.Matrix,
	open func(kernels.Backend, kernels.MixtureSpec, kernels.Matrix) (kernels.MixtureRun[P], error),
) (kernels.MixtureRun[P], error) {
	if run, cut, err := tryWhole(b, x, func() (kernels.MixtureRun[P], error) { return open(b.Backend, common, x) }); !cut {
		return run, err
	}
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	parts, err := openRows(b, x, func(device kernels.Backend, part kernels.Matrix, s span) (kernels.MixtureRun[P], error) {
		own := common
		own.Weights, own.FirstRow = rowsOf(common.Weights, s, 1), common.FirstRow+int64(s.lo)
		return open(device, own, part)
	})
	if err != nil {
		return nil, err
	}
	return &mixtureRun[Spec, P]{parts, spec, x.Len(kernels.ByRows), common.Components}, nil
}

type mixtureRun[Spec family, P parameters[Spec]] struct {
	*rowParts[kernels.MixtureRun[P]]
	spec             Spec
	rows, components int
}

func (r *mixtureRun[Spec, P]) Pass(parameters P, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	if err := errors.Join(parameters.Validate(r.spec), pass.Validate(r.rows, r.components)); err != nil {
		return nil, err
	}
	b, stats := r.backend, r.spec.NewStats(pass)
	total, err := sum(b, r.cut, "a mixture's statistics", 2+len(stats.Sizes)+len(stats.Sums)+len(stats.Scatter), func(i int, s span) ([][]float64, error) {
		own := pass
		own.Labels, own.LogDensities = rowsOf(pass.Labels, s, 1), rowsOf(pass.LogDensities, s, 1)
		own.Responsibilities = rowsOf(pass.Responsibilities, s, r.components)
		part, err := r.runs[i].Pass(parameters, own)
		if err != nil {
			return nil, err
		}
		return [][]float64{{part.LogLikelihood, part.Entropy}, part.Sizes, part.Sums, part.Scatter}, nil
	})
	if err != nil {
		return nil, err
	}
	stats.LogLikelihood, stats.Entropy, total = total[0], total[1], total[2:]
	for _, array := range [][]float64{stats.Sizes, stats.Sums, stats.Scatter} {
		total = total[copy(array, total):]
	}
	return stats, cmp.Or(fill(b, r.cut, "labels", pass.Labels, 1), fill(b, r.cut, "densities", pass.LogDensities, 1),
		fill(b, r.cut, "responsibilities", pass.Responsibilities, r.components))
}
