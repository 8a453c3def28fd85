package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Mixtures checks the mixture kernel. No case has much more than work
// multiplications in a pass, which suits the suite to a backend's speed.
func Mixtures(t *testing.T, b kernels.MixtureBackend, work int) {
	for _, c := range gaussianCases {
		t.Run(c.String(), func(t *testing.T) { must(t, c.Within(work).Check(b)) })
	}
	for _, c := range multinomialCases {
		t.Run(c.String(), func(t *testing.T) { must(t, c.Within(work).Check(b)) })
	}
	t.Run("parts add up", func(t *testing.T) { must(t, checkMixtureParts(b)) })
	t.Run("tiny weights", func(t *testing.T) { must(t, checkTinyWeights(b)) })
	t.Run("a row out of range", func(t *testing.T) { must(t, checkRemoteRow(b)) })
	t.Run("bad input", func(t *testing.T) { must(t, checkMixtureRefusals(b)) })
}

// Check holds a backend to the reference under each kind of assignment.
func (c GaussianCase) Check(b kernels.MixtureBackend) error {
	spec, g := c.Build()
	run, err := b.OpenGaussians(spec)
	if err != nil {
		return err
	}
	return errors.Join(checkPasses(run, g, gaussianReference(spec, g)), run.Close())
}

// Check holds a backend to the reference under each kind of assignment.
func (c MultinomialCase) Check(b kernels.MixtureBackend) error {
	spec, m := c.Build()
	run, err := b.OpenMultinomials(spec)
	if err != nil {
		return err
	}
	return errors.Join(checkPasses(run, m, multinomialReference(spec, m)), run.Close())
}

// poisonedPass asks for every output, each filled with values that cannot pass.
func poisonedPass(assignment kernels.Assignment, rows, components int) kernels.MixturePass {
	return kernels.MixturePass{
		Assignment: assignment, Key: random.New(7, "mixture test"), Labels: slices.Repeat([]int32{-1}, rows),
		LogDensities:     slices.Repeat([]float64{math.NaN()}, rows),
		Responsibilities: slices.Repeat([]float32{float32(math.NaN())}, rows*components),
	}
}

func checkPasses[P any](run kernels.MixtureRun[P], parameters P, want *mixtureReference) error {
	var soft kernels.MixturePass
	var softStats *kernels.MixtureStats
	for _, assignment := range []kernels.Assignment{kernels.AssignSoft, kernels.AssignHard, kernels.AssignDrawn} {
		pass := poisonedPass(assignment, len(want.scores), want.spec.Components)
		stats, err := run.Pass(parameters, pass)
		if err == nil {
			err = want.checkRows(pass)
		}
		if err == nil {
			err = want.checkStats(pass, stats)
		}
		if err != nil {
			return fmt.Errorf("assignment %d: %w", assignment, err)
		}
		if assignment == kernels.AssignSoft {
			soft, softStats = pass, stats
		}
	}
	again, err := run.Pass(parameters, kernels.MixturePass{})
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(again, softStats) {
		return errors.New("a second pass, without the rows' outputs, gave other statistics")
	}
	rowsOnly := poisonedPass(kernels.AssignSoft, len(want.scores), want.spec.Components)
	rowsOnly.RowsOnly = true
	if again, err = run.Pass(parameters, rowsOnly); err != nil {
		return err
	}
	if rowsOnly.RowsOnly = false; !reflect.DeepEqual(rowsOnly, soft) || again.LogLikelihood != softStats.LogLikelihood {
		return errors.New("a pass for the rows alone gave other results")
	}
	return nil
}

func gaussianPass(b kernels.MixtureBackend, spec kernels.GaussianSpec, g *kernels.Gaussians, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	run, err := b.OpenGaussians(spec)
	if err != nil {
		return nil, err
	}
	stats, err := run.Pass(g, pass)
	return stats, errors.Join(err, run.Close())
}

// checkMixtureParts checks that runs on parts of the rows, one of them empty,
// give each row the very result of a run on all, and statistics that add up.
func checkMixtureParts(b kernels.MixtureBackend) error {
	const rows, components = 300, 3
	spec, g := GaussianCase{Rows: rows, Cols: 13, Components: components, Spread: 0.5}.Build()
	whole, parts := poisonedPass(kernels.AssignDrawn, rows, components), poisonedPass(kernels.AssignDrawn, rows, components)
	if _, err := gaussianPass(b, spec, g, whole); err != nil {
		return err
	}
	total := spec.NewStats(whole)
	for _, bounds := range [][2]int{{0, 77}, {77, 77}, {77, rows}} {
		lo, hi := bounds[0], bounds[1]
		part, pass := spec, parts
		part.Points, part.FirstRow = spec.Points.Slice(lo, hi), spec.FirstRow+int64(lo)
		pass.Labels, pass.LogDensities, pass.Responsibilities = parts.Labels[lo:hi], parts.LogDensities[lo:hi], parts.Responsibilities[lo*components:hi*components]
		stats, err := gaussianPass(b, part, g, pass)
		if err != nil {
			return err
		}
		total.Add(stats)
	}
	if !reflect.DeepEqual(parts, whole) {
		return errors.New("rows have other results in parts than in the whole")
	}
	return gaussianReference(spec, g).checkStats(parts, total)
}

// checkTinyWeights checks last components that no usual row could belong to,
// one of which is still the best for a remote row.
func checkTinyWeights(b kernels.MixtureBackend) error {
	const cols, components, remote = 2, 4, 70
	spec, g := GaussianCase{Rows: 140, Cols: cols, Components: components, Spread: 0.5}.Build()
	g.Bias[2], g.Bias[3] = g.Bias[2]-200, g.Bias[3]-100
	for j := range cols {
		g.Means[3*cols+j] += 100
		spec.Points.Row(remote)[j] = g.Means[3*cols+j]
	}
	run, err := b.OpenGaussians(spec)
	if err != nil {
		return err
	}
	return errors.Join(checkPasses(run, g, gaussianReference(spec, g)), run.Close())
}

// checkRemoteRow checks a row whose squared distances overflow float32: its
// density is tiny but finite, and its neighbours are unharmed.
func checkRemoteRow(b kernels.MixtureBackend) error {
	for _, covariance := range []kernels.Covariance{kernels.CovarianceFull, kernels.CovarianceTied, kernels.CovarianceDiagonal} {
		spec, g := GaussianCase{Rows: 3, Cols: 13, Components: 2, Covariance: covariance, Spread: 1}.Build()
		want := gaussianReference(spec, g)
		for j := range spec.Points.Cols {
			spec.Points.Row(1)[j] = math.MaxFloat32 * float32(1-j%2*2)
		}
		pass := poisonedPass(kernels.AssignSoft, 3, 2)
		pass.RowsOnly = true
		if _, err := gaussianPass(b, spec, g, pass); err != nil {
			return err
		}
		if d, r := pass.LogDensities[1], pass.Responsibilities[2:4]; !(d < -1e30 && d > -1e38 && r[0]+r[1] > 0.99) {
			return fmt.Errorf("the remote row has the log density %v and the responsibilities %v", d, r)
		}
		if err := errors.Join(want.checkRow(pass, 0), want.checkRow(pass, 2)); err != nil {
			return err
		}
	}
	return nil
}

func checkMixtureRefusals(b kernels.MixtureBackend) error {
	type input struct {
		kernels.GaussianSpec
		*kernels.Gaussians
		kernels.MixturePass
	}
	nan := float32(math.NaN())
	for message, spoil := range map[string]func(*input){
		"row 2, column 1 is NaN":   func(in *input) { in.Points.Row(1)[0] = nan },
		"row 1, column 2 is +Inf":  func(in *input) { in.Points.Row(0)[1] = float32(math.Inf(1)) },
		"must be from 1 to":        func(in *input) { in.Components = 0 },
		"no columns":               func(in *input) { in.Points = data.NewDense(4, 0) },
		"the limit is":             func(in *input) { in.Points = data.NewDense(0, 20000) },
		"row 3 has the weight -1":  func(in *input) { in.Weights = []float32{1, 1, -1, 1} },
		"mixture's factors is NaN": func(in *input) { in.Factors[0] = nan },
		"3 means in place of 4":    func(in *input) { in.Means = in.Means[1:] },
		"do not have room":         func(in *input) { in.Labels = make([]int32, 3) },
	} {
		var in input
		in.GaussianSpec, in.Gaussians = GaussianCase{Rows: 4, Cols: 2, Components: 2}.Build()
		spoil(&in)
		if _, err := gaussianPass(b, in.GaussianSpec, in.Gaussians, in.MixturePass); err == nil || !strings.Contains(err.Error(), message) {
			return fmt.Errorf("wanted an error that says %q, but got %v", message, err) //nolint:errorlint // it may be nil
		}
	}
	spec, _ := MultinomialCase{Rows: 4, Words: 5, Components: 2, Length: 9}.Build()
	spec.Counts.Values[0] = -1
	if _, err := b.OpenMultinomials(spec); err == nil {
		return errors.New("a negative count was accepted")
	}
	return nil
}
