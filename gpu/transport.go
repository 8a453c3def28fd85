//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/transport.cu.
const (
	transportThreads = 256
	transportVectors = 4
)

// maxTransportShared is the most shared memory that a block's vectors take.
// Longer ones lie in global memory.
const maxTransportShared = 47 << 10

type transportRun struct {
	kernels.Transport
	backend *Backend
	// blocks is the largest grid of the Sinkhorn kernels.
	blocks grid

	memory                      *memory
	rows, state, costs, vectors buffer[float32]
	positions                   buffer[float64]

	// The arguments and results of one call.
	centres, shares, scalings scratch[float32]
	from, to                  scratch[int32]
	results, ceilings         scratch[float64]
	sums                      scratch[int64]
}

// filledScratch returns a scratch buffer that holds values. It does nothing after a failure, which it leaves in err.
func filledScratch[T raw.Number](b *Backend, s *scratch[T], values []T, err *error) (v buffer[T]) {
	if *err == nil {
		v, *err = s.reserve(b, len(values))
	}
	if *err == nil {
		*err = v.upload(values)
	}
	return v
}

// OpenTransport implements kernels.TransportBackend.
func (b *Backend) OpenTransport(t kernels.Transport) (_ kernels.TransportRun, err error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	r, bins := &transportRun{Transport: t, backend: b}, t.Rows.Cols
	plan := []request{needReadOnly(&r.rows, len(t.Rows.Values)), needReadOnly(&r.positions, len(t.Positions))}
	var costs []float32
	if t.Axes != nil {
		for _, axis := range t.Axes {
			costs = append(costs, axis.Values...)
		}
		threads, shared := min(cover(bins, warpSize).blocks*warpSize, transportThreads), 4*transportVectors*bins
		if shared > maxTransportShared {
			shared = 0
		}
		if r.blocks, err = b.resident("transport.transport_sinkhorn", threads, shared); err != nil {
			return nil, err
		}
		if plan = append(plan, needReadOnly(&r.costs, len(costs)), need(&r.state, len(t.Rows.Values))); shared == 0 {
			plan = append(plan, needScratch(&r.vectors, r.blocks.blocks*transportVectors*bins))
		}
	}
	if r.memory, err = b.allocate(plan...); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.rows.upload(t.Rows.Values), r.positions.upload(t.Positions), r.costs.upload(costs), r.state.zero()); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// launchBlocks runs a Sinkhorn kernel on so many items. args follow the ground and the rows.
func (r *transportRun) launchBlocks(name string, items int, args ...any) error {
	var lengths [kernels.MaxAxes]int
	for i, axis := range r.Axes {
		lengths[i] = axis.Rows
	}
	g := r.blocks
	g.blocks = min(g.blocks, items)
	return r.backend.launch(name, g, append([]any{r.costs, lengths[0], lengths[1], lengths[2], r.Rows.Cols, r.vectors, r.rows, r.Rows.Rows}, args...)...)
}

func (r *transportRun) Costs(p kernels.Pairs) error {
	b, pairs, err := r.backend, len(p.From), r.ValidatePairs(p)
	var centres buffer[float32]
	if p.Centres != nil {
		centres = filledScratch(b, &r.centres, p.Centres.Values, &err)
	}
	from, to := filledScratch(b, &r.from, p.From, &err), filledScratch(b, &r.to, p.To, &err)
	if err != nil {
		return err
	}
	results, err := r.results.reserve(b, pairs)
	if r.Axes == nil && err == nil {
		err = b.launch("transport.transport_line", cover(pairs, transportThreads), r.positions, r.Power, r.Rows.Cols, r.rows, r.Rows.Rows, centres, from, to, pairs, results)
	} else if ceilings := filledScratch(b, &r.ceilings, p.Ceilings, &err); err == nil {
		flags := map[bool]int{true: 1}
		err = r.launchBlocks("transport.transport_sinkhorn", pairs, centres, from, to, pairs, results, ceilings,
			p.Iterations, p.Tolerance, p.Relax, flags[p.Warm], flags[p.Keep], r.state)
	}
	if err != nil {
		return err
	}
	return results.download(p.Costs)
}

func (r *transportRun) Balance(job kernels.Balance) error {
	b, err := r.backend, r.ValidateBalance(job)
	if err != nil {
		return err
	}
	centres, scalings := filledScratch(b, &r.centres, job.LogCentres.Values, &err), filledScratch(b, &r.scalings, job.Scalings, &err)
	labels, shares := filledScratch(b, &r.to, job.Labels, &err), filledScratch(b, &r.shares, job.Shares, &err)
	sums, sumsErr := r.sums.reserve(b, len(job.Means))
	if err := cmp.Or(err, sumsErr, sums.zero()); err != nil {
		return err
	}
	clusters, totals := job.LogCentres.Rows, make([]int64, len(job.Means))
	err = r.launchBlocks("transport.transport_balance", r.Rows.Rows+clusters, centres, clusters, labels, shares, r.state, sums, scalings)
	err = cmp.Or(err, sums.download(totals), scalings.download(job.Softened))
	for i, total := range totals {
		job.Means[i] = float64(total) * kernels.BalanceUnit
	}
	return err
}

func (r *transportRun) ReadState(dst []float32) error {
	if err := r.ValidateState(dst); err != nil {
		return err
	}
	return r.state.download(dst)
}

func (r *transportRun) WriteState(src []float32) error {
	if err := r.ValidateState(src); err != nil {
		return err
	}
	return r.state.upload(src)
}

func (r *transportRun) Close() (err error) {
	for _, m := range []*memory{r.memory, r.centres.memory, r.shares.memory, r.scalings.memory, r.from.memory, r.to.memory, r.results.memory, r.ceilings.memory, r.sums.memory} {
		err = errors.Join(err, m.free())
	}
	return err
}
