package cpu

import (
	"slices"
	"sync"

	"github.com/gpufit/gpufit/cpu/internal/logit"
	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ./gen/logistic -out logistic_gen_amd64.s -stubs logistic_gen_amd64.go -pkg cpu

var logitSets = map[ISA]logit.Routines{Portable: logit.Portable}

// logitScan is a step's shared part. Documents go in tiles as wide as a panel
// of the product, transposed, so that a tile's logits are the right factor that
// gives the conditional means of tileRows topics at a time.
type logitScan struct {
	kernels.LogitStep
	logit.Routines
	factors kernels.LogitFactors[*factor]
	product tileFunc[float32]
	moves   *update.Routines
	width   int
	// settled is the prior's weights, less those on topics that come earlier in
	// the same block of tileRows, whose logits change after the block's product.
	settled []float32
}

// logitWorker is one thread's space. Each array is stride × width.
type logitWorker struct {
	tile                               *logit.Tile
	logits, counts, after, edge, means []float32
}

// DrawLogits implements kernels.LogisticBackend.
func (b *Backend) DrawLogits(step kernels.LogitStep) error {
	f, err := kernels.OwnLogits[*factor](step)
	if err != nil {
		return err
	}
	tiling, topics := floatTilings[b.isa], f.Logits.cols
	s := &logitScan{step, logitSets[b.isa], f, tiling.tiles[len(tiling.tiles)-1], update.Sets[string(b.isa)], tiling.panelWidth(), slices.Clone(step.Prior.Weights)}
	if s.Exact {
		s.Routines = logit.Portable
	}
	for k := range topics {
		clear(s.settled[k*topics:][k-k%tileRows : k])
	}
	parallel.Ranges(b.threads, f.Logits.rows, s.width, func(_, lo, hi int) {
		w := logitWorkers.Get().(*logitWorker)
		defer logitWorkers.Put(w)
		s.prepare(w)
		s.drawTile(w, lo, hi)
	})
	return nil
}

// logitWorkers spares inference, which makes many small steps, their allocations.
var logitWorkers = sync.Pool{New: func() any { return &logitWorker{tile: new(logit.Tile)} }}

func (s *logitScan) prepare(w *logitWorker) {
	f := s.factors.Logits
	w.tile.Width, w.tile.Rounds, w.tile.Exact = s.width, s.Rounds, s.Exact
	for _, space := range []*[]float32{&w.logits, &w.counts, &w.after, &w.edge, &w.means} {
		*space = resizeAligned(*space, f.stride*s.width)
	}
	clear(w.after[f.cols*s.width:]) // It becomes the mixtures' padding.
}

func (s *logitScan) drawTile(w *logitWorker, lo, hi int) {
	f, width, topics := s.factors, s.width, s.factors.Logits.cols
	s.gather(w, w.logits, f.Logits, lo, hi)
	s.gather(w, w.counts, f.Counts, lo, hi)
	for lane := range width {
		w.tile.Seed(lane, s.KeyOf(min(lo+lane, hi-1)))
	}
	s.Begin(w.tile, w.logits[:topics*width], w.counts, w.after)
	row := func(values []float32, k int) []float32 { return values[k*width:][:width] }
	zeros := asWords[float32](zeroPanelRow[:])
	for first := 0; first < topics; first += tileRows {
		block := min(tileRows, topics-first)
		s.product(w.means, width, zeros, 0, s.settled[first*topics:], topics, 1, w.logits, block, topics)
		for i := range block {
			k, means := first+i, row(w.means, i)
			s.product(means, width, means, width, s.Prior.Weights[k*topics+first:], topics, 1, w.logits[first*width:], 1, i)
			s.product(means, width, means, width, s.Prior.Intercepts[k:], 1, 1, unitPanelRow, 1, 1)
			s.Draw(w.tile, row(w.logits, k), row(w.counts, k), row(w.after, k), means, s.Prior.Precisions[k])
		}
	}
	s.scatter(w, f.Logits, w.logits, lo, hi)
	s.scatter(w, f.Mixtures, w.after, lo, hi)
	for d := lo; d < hi; d++ {
		mixture, scale := f.Mixtures.row(d), 1/w.tile.Before[d-lo]
		for k := range mixture {
			mixture[k] *= scale
		}
		if f.Total != nil {
			s.moves.Add(f.Total.row(d), mixture)
		}
	}
}

var unitPanelRow = slices.Repeat([]float32{1}, maxPanel)

// gather transposes rows [lo, hi) of f into tile. Lanes beyond them get zeros.
func (s *logitScan) gather(w *logitWorker, tile []float32, f *factor, lo, hi int) {
	rows := f.values[lo*f.stride : hi*f.stride]
	if hi-lo < s.width {
		clear(w.edge[copy(w.edge, rows):])
		rows = w.edge
	}
	s.moves.Transpose(tile, s.width, rows, f.stride, s.width, f.stride)
}

// scatter is the inverse of gather.
func (s *logitScan) scatter(w *logitWorker, f *factor, tile []float32, lo, hi int) {
	rows := f.values[lo*f.stride : hi*f.stride]
	if hi-lo == s.width {
		s.moves.Transpose(rows, f.stride, tile, s.width, f.stride, s.width)
		return
	}
	s.moves.Transpose(w.edge, f.stride, tile, s.width, f.stride, s.width)
	copy(rows, w.edge)
}
