package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/kernels"
)

// mixtureReference is the mixture kernel in float64, with every score stored.
type mixtureReference struct {
	spec   kernels.MixtureSpec
	scores [][]float64
	// slack is how far float32 may move each row's scores: some tens of
	// roundings of the part of its best score that differs between components.
	slack []float64
	// empty returns zeroed statistics, and terms yields what row i adds to
	// component k's sums and scatter when it has all of it.
	empty func() *kernels.MixtureStats
	terms func(i, k int, sum, scatter func(at int, value float64))
}

func (m *mixtureReference) addRow(bias, varying []float64) {
	scores := slices.Clone(bias)
	for k, v := range varying {
		scores[k] += v
	}
	m.scores, m.slack = append(m.scores, scores), append(m.slack, 3e-6*(10-slices.Max(varying)))
}

func gaussianReference(spec kernels.GaussianSpec, g *kernels.Gaussians) *mixtureReference {
	cols := spec.Points.Cols
	centred := func(i, k, j int) float64 { return float64(spec.Points.Row(i)[j]) - float64(g.Means[k*cols+j]) }
	// entries yields the places of the entries in row a of component k's factor.
	entries := func(k, a int, yield func(at, b int)) {
		if spec.Covariance == kernels.CovarianceDiagonal {
			yield(k*cols+a, a)
			return
		}
		for b := range a + 1 {
			yield(((k*cols+a)*cols+b)%len(g.Factors), b)
		}
	}
	m := &mixtureReference{spec: spec.MixtureSpec, empty: func() *kernels.MixtureStats { return spec.NewStats(kernels.MixturePass{}) }}
	m.terms = func(i, k int, sum, scatter func(int, float64)) {
		for a := range cols {
			sum(k*cols+a, centred(i, k, a))
			entries(k, a, func(at, b int) { scatter(at, centred(i, k, a)*centred(i, k, b)) })
		}
	}
	for i := range spec.Points.Rows {
		varying := make([]float64, spec.Components)
		for k := range varying {
			for a := range cols {
				z := 0.0
				entries(k, a, func(at, b int) { z += float64(g.Factors[at]) * centred(i, k, b) })
				varying[k] -= z * z / 2
			}
		}
		m.addRow(g.Bias, varying)
	}
	return m
}

func multinomialReference(spec kernels.MultinomialSpec, p *kernels.Multinomials) *mixtureReference {
	words := spec.Counts.Cols
	m := &mixtureReference{spec: spec.MixtureSpec, empty: func() *kernels.MixtureStats { return spec.NewStats(kernels.MixturePass{}) }}
	m.terms = func(i, k int, sum, _ func(int, float64)) {
		index, counts := spec.Counts.Row(i)
		for n, w := range index {
			sum(k*words+int(w), float64(counts[n]))
		}
	}
	for i := range spec.Counts.Rows() {
		bias, varying := slices.Clone(p.Bias), make([]float64, spec.Components)
		m.terms(i, 0, func(w int, count float64) {
			peak := math.Inf(-1)
			for k := range bias {
				peak = max(peak, float64(p.LogProbabilities[k*words+w]))
			}
			for k := range bias {
				bias[k] += count * peak
				varying[k] += count * (float64(p.LogProbabilities[k*words+w]) - peak)
			}
		}, nil)
		m.addRow(bias, varying)
	}
	return m
}

// row returns row i's log density and responsibilities.
func (m *mixtureReference) row(i int) (logDensity float64, r []float64) {
	peak, total := slices.Max(m.scores[i]), 0.0
	for _, s := range m.scores[i] {
		total += math.Exp(s - peak)
	}
	for _, s := range m.scores[i] {
		r = append(r, math.Exp(s-peak)/total)
	}
	return peak + math.Log(total), r
}

// leeway is the error allowed in one of row i's responsibilities.
func (m *mixtureReference) leeway(i int, r float64) float64 {
	if r < 2*kernels.MinResponsibility {
		return r
	}
	return r * m.slack[i]
}

func (m *mixtureReference) checkRows(pass kernels.MixturePass) error {
	for i := range m.scores {
		if err := m.checkRow(pass, i); err != nil {
			return err
		}
	}
	return nil
}

func (m *mixtureReference) checkRow(pass kernels.MixturePass, i int) error {
	logDensity, r := m.row(i)
	if got := pass.LogDensities[i]; !(math.Abs(got-logDensity) <= m.slack[i]) {
		return fmt.Errorf("row %d has the log density %v, not %v", i, got, logDensity)
	}
	for k, want := range r {
		if got := float64(pass.Responsibilities[i*len(r)+k]); !(math.Abs(got-want) <= m.leeway(i, want)) {
			return fmt.Errorf("row %d has the responsibility %v for component %d, not %v", i, got, k, want)
		}
	}
	label := int(pass.Labels[i])
	if label < 0 || label >= len(r) {
		return fmt.Errorf("row %d has the label %d", i, label)
	}
	right := m.scores[i][label] >= slices.Max(m.scores[i])-m.slack[i]
	if pass.Assignment == kernels.AssignDrawn {
		u := float64(pass.Uniform(m.spec.FirstRow + int64(i)))
		for _, before := range r[:label] {
			u -= before
		}
		right = u >= -m.slack[i] && u <= r[label]+m.slack[i]
	}
	if !right {
		return fmt.Errorf("row %d has the label %d, with the responsibilities %v", i, label, r)
	}
	return nil
}

// checkStats judges each sum by the errors that its terms are allowed. It takes
// the pass's labels as given, since near ties may fall either way.
func (m *mixtureReference) checkStats(pass kernels.MixturePass, got *kernels.MixtureStats) error {
	want, bound := m.empty(), m.empty()
	for i := range m.scores {
		weight := 1.0
		if m.spec.Weights != nil {
			weight = float64(m.spec.Weights[i])
		}
		logDensity, parts := m.row(i)
		want.LogLikelihood += weight * logDensity
		bound.LogLikelihood += weight * m.slack[i]
		for k, part := range parts {
			leeway := m.leeway(i, part)
			if pass.Assignment != kernels.AssignSoft {
				part = float64(bit(k == int(pass.Labels[i])))
				leeway = part * 4e-6
			}
			if part == 0 {
				continue
			}
			if pass.Assignment != kernels.AssignDrawn {
				want.Entropy -= weight * part * (m.scores[i][k] - logDensity)
			}
			into := func(want, bound []float64) func(int, float64) {
				return func(at int, value float64) {
					want[at] += weight * part * value
					bound[at] += weight * leeway * math.Abs(value)
				}
			}
			into(want.Sizes, bound.Sizes)(k, 1)
			m.terms(i, k, into(want.Sums, bound.Sums), into(want.Scatter, bound.Scatter))
		}
	}
	return errors.Join(
		compareSums("log-likelihood and entropy", []float64{got.LogLikelihood, got.Entropy},
			[]float64{want.LogLikelihood, want.Entropy}, []float64{bound.LogLikelihood, bound.LogLikelihood}),
		compareSums("sizes", got.Sizes, want.Sizes, bound.Sizes),
		compareSums("sums", got.Sums, want.Sums, bound.Sums),
		compareSums("scatter", got.Scatter, want.Scatter, bound.Scatter))
}

func compareSums(name string, got, want, bound []float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("%s: there are %d, not %d", name, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= bound[i]+1e-11) {
			return fmt.Errorf("%s: number %d is %v, not %v ± %.2g", name, i, got[i], want[i], bound[i])
		}
	}
	return nil
}
