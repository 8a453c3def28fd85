//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/variational.cu.
const (
	variationalThreads = 128
	variationalUnit    = 1 << 24
	variationalScalars = 2
)

// topicGroup is a compiled layout: so many lanes share a row of up to most topics.
type topicGroup struct{ most, lanes int }

var topicGroups = []topicGroup{{4, 2}, {32, 8}, {128, 16}, {256, 32}, {1024, 32}}

// variationalRun implements kernels.VariationalRun.
type variationalRun struct {
	kernels.VariationalShape
	backend *Backend
	group   topicGroup
	memory  *memory
	totals  []float64

	counts, base, alpha, scales buffer[float32]
	// fresh gathers a step's expected counts, and is zero between steps. It and
	// sums are in fixed point.
	fresh, sums buffer[int64]

	offsets                  scratch[int64]
	index                    scratch[uint32]
	values, table, docCounts scratch[float32]
	shares                   scratch[uint16]
	// hasShares says that shares belongs to the documents now loaded.
	hasShares bool
}

// OpenVariational implements kernels.VariationalBackend.
func (b *Backend) OpenVariational(spec kernels.VariationalSpec) (_ kernels.VariationalRun, err error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	r := &variationalRun{backend: b, VariationalShape: kernels.VariationalShape{Words: spec.Counts.Rows, Topics: spec.Counts.Cols}}
	r.group = topicGroups[slices.IndexFunc(topicGroups, func(g topicGroup) bool { return g.most >= r.Topics })]
	cells, base := len(spec.Counts.Values), cmp.Or(spec.Base, new(data.Dense)).Values
	r.memory, err = b.allocate(need(&r.counts, cells), need(&r.base, len(base)), need(&r.fresh, cells),
		need(&r.alpha, r.Topics), need(&r.scales, r.Topics), need(&r.sums, variationalScalars+2*r.Topics))
	if err != nil {
		return nil, err
	}
	if err = cmp.Or(r.counts.upload(spec.Counts.Values), r.base.upload(base), r.fresh.zero(), r.sums.zero()); err == nil {
		_, err = r.renew(renewal{})
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *variationalRun) Close() error {
	return errors.Join(r.memory.free(), r.offsets.memory.free(), r.index.memory.free(), r.values.memory.free(),
		r.table.memory.free(), r.docCounts.memory.free(), r.shares.memory.free())
}

// fill puts values at the start of s.
func (s *scratch[T]) fill(b *Backend, values []T) error {
	space, err := s.reserve(b, len(values))
	if err != nil {
		return err
	}
	return space.upload(values)
}

func (r *variationalRun) Load(docs *data.Sparse) error {
	if err := r.VariationalShape.Load(docs); err != nil {
		return err
	}
	r.hasShares = false
	err := cmp.Or(r.offsets.fill(r.backend, docs.Offsets), r.index.fill(r.backend, docs.Index), r.values.fill(r.backend, docs.Values))
	if err != nil {
		r.Docs, r.Entries = 0, 0
	}
	return err
}

func (r *variationalRun) Counts() (*data.Dense, error) {
	counts := data.NewDense(r.Words, r.Topics)
	return counts, r.counts.download(counts.Values)
}

func (r *variationalRun) needShares() (buffer[uint16], error) {
	shares, err := r.shares.reserve(r.backend, r.Entries*r.Topics)
	if err == nil && !r.hasShares {
		err = shares.zero()
	}
	r.hasShares = err == nil
	return shares, err
}

func (r *variationalRun) Shares() ([]uint16, error) {
	onDevice, err := r.needShares()
	if err != nil {
		return nil, err
	}
	shares := make([]uint16, onDevice.length)
	return shares, onDevice.download(shares)
}

func (r *variationalRun) SetShares(shares []uint16) error {
	if err := r.ValidateShares(shares); err != nil {
		return err
	}
	err := r.shares.fill(r.backend, shares)
	r.hasShares = err == nil
	return err
}

// visit launches the named step with so many lanes for each document.
func (r *variationalRun) visit(step string, lanes int, args ...any) error {
	return r.backend.launch(fmt.Sprintf("variational.%s_%d", step, r.group.most), cover(r.Docs*lanes, variationalThreads),
		append([]any{r.offsets.buffer, r.index.buffer, r.values.buffer, r.Docs, r.Topics}, args...)...)
}

func (r *variationalRun) MeanField(step kernels.MeanField) (*kernels.VariationalSums, error) {
	if err := step.Validate(r.VariationalShape); err != nil {
		return nil, err
	}
	b, beta, cells := r.backend, step.Priors.Word, r.Words*r.Topics
	table, errTable := r.table.reserve(b, cells)
	docCounts, errCounts := r.docCounts.reserve(b, len(step.DocCounts))
	if err := cmp.Or(errTable, errCounts, r.alpha.upload(step.Priors.Doc), r.scales.upload(r.MeanFieldScales(r.totals, beta)), r.sums.zero()); err != nil {
		return nil, err
	}
	next := renewal{base: r.base, rate: step.Rate, weight: step.Weight, least: kernels.MinCount, beta: beta, measure: step.Measure}
	if step.Rate > 0 {
		next.fresh = r.fresh
	}
	if err := b.launch("variational.geometric_table", cover(min(cells, 1<<20), variationalThreads), r.counts, r.scales, cells, r.Topics, beta, table); err != nil {
		return nil, err
	}
	if err := r.visit("mean_field", warpSize, table, r.alpha, step.Repeats, step.Tolerance, next.fresh, r.sums, docCounts); err != nil {
		return nil, err
	}
	if err := docCounts.download(step.DocCounts); err != nil {
		return nil, err
	}
	return r.renew(next)
}

func (r *variationalRun) Collapsed(priors kernels.Priors, measure bool) (*kernels.VariationalSums, error) {
	if err := r.ValidatePriors(priors); err != nil {
		return nil, err
	}
	shares, err := r.needShares()
	if err := cmp.Or(err, r.alpha.upload(priors.Doc), r.scales.upload(r.CollapsedScales(r.totals, priors.Word)), r.sums.zero()); err != nil {
		return nil, err
	}
	if err := r.visit("collapse", r.group.lanes, r.counts, r.alpha, r.scales, priors.Word, shares, r.fresh, r.sums); err != nil {
		return nil, err
	}
	return r.renew(renewal{fresh: r.fresh, rate: 1, weight: 1, beta: priors.Word, measure: measure})
}

// renewal holds the arguments of renew_counts. Its zero value only sums.
type renewal struct {
	base                      buffer[float32]
	fresh                     buffer[int64]
	rate, weight, least, beta float32
	measure                   bool
}

// renew ends a step, and returns its sums.
func (r *variationalRun) renew(n renewal) (*kernels.VariationalSums, error) {
	const wordsEach, mostThreads = 16, 1 << 18
	slots := min(ceilDiv(r.Words, wordsEach), mostThreads/r.Topics)
	fixed := make([]int64, r.sums.length)
	err := r.backend.launch("variational.renew_counts", cover(slots*r.Topics, variationalThreads),
		r.counts, n.base, n.fresh, r.Words, r.Topics, slots, n.rate, n.weight, n.least, n.beta, n.measure, r.sums)
	if err := cmp.Or(err, r.sums.download(fixed)); err != nil {
		return nil, err
	}
	sums := make([]float64, len(fixed))
	for i, v := range fixed {
		sums[i] = float64(v) / variationalUnit
	}
	byTopic := sums[variationalScalars:]
	r.totals = slices.Clone(byTopic[r.Topics:])
	return &kernels.VariationalSums{LogLikelihood: sums[0], WordTables: sums[1], DocTables: byTopic[:r.Topics:r.Topics], Totals: byTopic[r.Topics:]}, nil
}
