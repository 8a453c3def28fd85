//go:build gpu

package gpu

import (
	"errors"
	"math"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

type multinomialRun struct {
	mixWindow
	spec kernels.MultinomialSpec
	// width is the length of a row of the table: whole 32-byte sectors.
	words, width int
	// scale is the integer that a count of 1 is held as.
	scale float64

	offsets buffer[int64]
	index   buffer[uint32]
	counts  buffer[float32]

	staging                        []float32
	parameters, table, peaks, bias buffer[float32]
	// tallies is the sizes, then the sums.
	tallies buffer[uint64]
	results buffer[float64]
}

// OpenMultinomials implements kernels.MixtureBackend.
func (b *Backend) OpenMultinomials(spec kernels.MultinomialSpec) (kernels.MixtureRun[*kernels.Multinomials], error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	m, k := spec.Counts, spec.Components
	r := &multinomialRun{
		mixWindow: newMixWindow(b, spec.MixtureSpec, m.Rows(), 0), spec: spec,
		words: m.Cols, width: ceilDiv(k, 8) * 8, scale: tallyScale(spec),
	}
	parameters := r.words*(r.width+1) + k
	err := r.open(func() error {
		return errors.Join(r.offsets.share(m.Offsets), r.index.share(m.Index), r.counts.share(m.Values))
	}, needReadOnly(&r.offsets, len(m.Offsets)), needReadOnly(&r.index, len(m.Index)), needReadOnly(&r.counts, len(m.Values)),
		needScratch(&r.parameters, parameters), needScratch(&r.tallies, k+k*r.words), needScratch(&r.bases, r.pitch), needScratch(&r.results, 2))
	if err != nil {
		return nil, err
	}
	parts := carve(r.parameters, r.words*r.width, r.words, k)
	r.table, r.peaks, r.bias, r.staging = parts[0], parts[1], parts[2], make([]float32, parameters)
	return r, nil
}

// tallyScale returns a power of two under which no size or sum can pass 2⁶².
func tallyScale(spec kernels.MultinomialSpec) float64 {
	bound := 0.0
	for row := range spec.Counts.Rows() {
		_, counts := spec.Counts.Row(row)
		length := 1.0
		for _, c := range counts {
			length += float64(c)
		}
		if spec.Weights != nil {
			length *= float64(spec.Weights[row])
		}
		bound += length
	}
	_, exponent := math.Frexp(bound)
	return math.Ldexp(1, 62-exponent)
}

func (r *multinomialRun) Pass(m *kernels.Multinomials, pass kernels.MixturePass) (*kernels.MixtureStats, error) {
	if err := errors.Join(m.Validate(r.spec), pass.Validate(r.rows, r.spec.Components)); err != nil {
		return nil, err
	}
	peak, bias := kernels.SplitBias(m.Bias)
	peaks := r.staging[r.table.length:]
	parallel.Ranges(0, r.words, 1024, func(_, lo, hi int) { m.ByWord(r.staging, peaks, r.width, lo, hi) })
	copy(peaks[r.words:], bias)
	if err := errors.Join(r.parameters.upload(r.staging), r.tallies.zero()); err != nil {
		return nil, err
	}
	if err := r.visit(r, &pass, peak, r.results); err != nil {
		return nil, err
	}
	stats := r.spec.NewStats(pass)
	results, tallies := make([]float64, 2), make([]uint64, len(stats.Sizes)+len(stats.Sums))
	if err := errors.Join(r.results.download(results), r.tallies.download(tallies)); err != nil {
		return nil, err
	}
	stats.LogLikelihood, stats.Entropy = results[0], results[1]
	for _, field := range [][]float64{stats.Sizes, stats.Sums} {
		for i := range field {
			field[i] = float64(int64(tallies[i])) / r.scale
		}
		tallies = tallies[len(field):]
	}
	return stats, nil
}

func (r *multinomialRun) score(lo, hi int) error {
	return r.backend.launch("mixture.score_words", mixWarpEach(hi-lo), r.offsets.slice(int64(lo), int64(hi+1)), r.index, r.counts, hi-lo,
		r.bias, r.table, r.peaks, r.width, r.spec.Components, r.scores, r.pitch, r.bases)
}

func (r *multinomialRun) accumulate(lo, hi int) error {
	k := r.spec.Components
	tallies := carve(r.tallies, k, k*r.words)
	return r.backend.launch("mixture.count_words", mixWarpEach(hi-lo), r.offsets.slice(int64(lo), int64(hi+1)), r.index, r.counts, hi-lo,
		r.words, k, r.scores, r.members, r.pitch, r.scale, tallies[0], tallies[1])
}
