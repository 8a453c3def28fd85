//go:build gpu

package gpu

import (
	"errors"

	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// The shapes in kernels/cuda/mixture.cuh.
const (
	mixThreads = 128
	mixWarps   = mixThreads / warpSize
	mixBatch   = warpSize * warpSize
)

// mixWindowBytes is the scratch space that a window aims at: about half of an H100's L2.
var mixWindowBytes = 24 << 20

// mixWindow takes a mixture's rows a window at a time, and turns their scores
// into members and shares. All families use it.
type mixWindow struct {
	backend *Backend
	memory  *memory
	spec    kernels.MixtureSpec
	// pitch is the rows in a window.
	rows, pitch int

	weights, scores buffer[float32]
	members         buffer[uint32]
	labels          buffer[int32]
	// bases, where a family has them, are added to each row's scores.
	bases, logDensities, totals buffer[float64]
}

// newMixWindow sizes the window for a family that keeps spare more floats for each row in it.
func newMixWindow(b *Backend, spec kernels.MixtureSpec, rows, spare int) mixWindow {
	batches := min(max(mixWindowBytes/(4*mixBatch*(spec.Components+spare)), 1), 256)
	windows := max(ceilDiv(rows, batches*mixBatch), 1)
	return mixWindow{backend: b, spec: spec, rows: rows, pitch: max(ceilDiv(rows, windows*mixBatch), 1) * mixBatch}
}

// open allocates the window's buffers with the family's, and uploads.
func (w *mixWindow) open(upload func() error, plan ...request) (err error) {
	cells := w.spec.Components * w.pitch
	w.memory, err = w.backend.allocate(append(plan,
		needReadOnly(&w.weights, len(w.spec.Weights)), needScratch(&w.scores, cells), needScratch(&w.members, cells/warpSize),
		needScratch(&w.labels, w.pitch), needScratch(&w.logDensities, w.pitch), needScratch(&w.totals, 2*w.pitch/warpSize))...)
	if err != nil {
		return err
	}
	if err := errors.Join(w.weights.share(w.spec.Weights), upload()); err != nil {
		return errors.Join(err, w.Close())
	}
	return nil
}

// Close frees the run.
func (w *mixWindow) Close() error { return w.memory.free() }

// mixFamily queues a family's kernels on the window of rows [lo, hi).
type mixFamily interface {
	score(lo, hi int) error
	accumulate(lo, hi int) error
}

// visit takes every row, whose scores leave out base. It writes the
// log-likelihood and the entropy to the start of results.
func (w *mixWindow) visit(family mixFamily, pass *kernels.MixturePass, base float64, results buffer[float64]) (err error) {
	var responsibilities buffer[float32]
	if pass.Responsibilities != nil {
		mem, refused := w.backend.allocate(needScratch(&responsibilities, w.scores.length))
		if refused != nil {
			return refused
		}
		defer func() { err = errors.Join(err, mem.free()) }()
	}
	err = w.totals.zero()
	for lo := 0; lo < w.rows && err == nil; lo += w.pitch {
		hi := min(lo+w.pitch, w.rows)
		if err = family.score(lo, hi); err == nil {
			err = w.assign(pass, lo, hi, base, responsibilities)
		}
		if err == nil && !pass.RowsOnly {
			err = family.accumulate(lo, hi)
		}
	}
	if err != nil {
		return err
	}
	return w.backend.launch("mixture.sum_totals", grid{blocks: 2, threads: 256}, w.totals, w.pitch/warpSize, results)
}

func (w *mixWindow) assign(pass *kernels.MixturePass, lo, hi int, base float64, responsibilities buffer[float32]) error {
	components, weights := w.spec.Components, w.weights
	if w.spec.Weights != nil {
		weights = weights.slice(int64(lo), int64(hi))
	}
	g := grid{blocks: ceilDiv(hi-lo, warpSize), threads: warpSize * min(ceilDiv(components, 16), 8)}
	err := w.backend.launch("mixture.assign", g, w.scores, w.pitch, hi-lo, components, int(pass.Assignment), pass.Key,
		w.spec.FirstRow+int64(lo), weights, base, w.bases, w.totals, onlyIf(!pass.RowsOnly, w.members),
		onlyIf(pass.Labels != nil, w.labels), onlyIf(pass.LogDensities != nil, w.logDensities), responsibilities)
	if err != nil {
		return err
	}
	return errors.Join(downloadInto(pass.Labels, lo, hi, w.labels), downloadInto(pass.LogDensities, lo, hi, w.logDensities),
		downloadInto(pass.Responsibilities, lo*components, hi*components, responsibilities))
}

// onlyIf returns v, or else a null pointer.
func onlyIf[T raw.Number](wanted bool, v buffer[T]) buffer[T] {
	if !wanted {
		return buffer[T]{}
	}
	return v
}

// downloadInto fills out[lo:hi], unless out is nil.
func downloadInto[T raw.Number](out []T, lo, hi int, from buffer[T]) error {
	if out == nil {
		return nil
	}
	return from.download(out[lo:hi])
}

// carve cuts a buffer into consecutive parts of the given lengths.
func carve[T raw.Number](whole buffer[T], lengths ...int) []buffer[T] {
	parts, at := make([]buffer[T], len(lengths)), int64(0)
	for i, n := range lengths {
		parts[i] = whole.slice(at, at+int64(n))
		at += int64(n)
	}
	return parts
}

// mixWarpEach returns the grid with one warp for each of n tasks.
func mixWarpEach(n int) grid { return grid{blocks: ceilDiv(n, mixWarps), threads: mixThreads} }

func ceilDiv(n, d int) int { return (n + d - 1) / d }
