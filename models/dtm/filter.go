package dtm

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// drift is the prior of a chain of Dirichlets. An item's base is Floor plus
// Centre times its count in the other periods.
type drift struct {
	Memory float64 `json:"memory"`
	Floor  float64 `json:"floor"`
	Centre float64 `json:"centre"`
}

// least and most bound a drift.
var least, most = drift{1e-3, kernels.MinPrior, 1e-6}, drift{1e12, kernels.MaxPrior, 1}

func (d *drift) fields() [3]*float64 { return [...]*float64{&d.Memory, &d.Floor, &d.Centre} }

func (d drift) valid() bool {
	for i, x := range d.fields() {
		if !(*x >= *least.fields()[i] && *x <= *most.fields()[i]) {
			return false
		}
	}
	return true
}

// history is the counts that one chain has to explain: a topic's words, or the
// topics' tables. Its groups are the periods and then, outside the chain, the undated.
type history struct {
	width  int       // the number of items
	totals []float64 // by group
	// entries has each item's together.
	entries []entry
}

type entry struct {
	item, group int32
	count       float32
}

func newHistory(width, groups int) history {
	return history{width: width, totals: make([]float64, groups)}
}

func (h *history) add(item, group int, count float64) {
	h.entries = append(h.entries, entry{int32(item), int32(group), float32(count)})
	h.totals[group] += count
}

// filter gives each period's Dirichlet prior, given the counts of all the others.
//
// If φ_t is Dirichlet(b + c), where b and c sum to B and C, then φ_t+1 has the
// mean of Dirichlet(b + c·M/(M+B+C)). The chain is reversible, so the same holds
// backwards, and the counts that reach a period from its two sides add up.
type filter struct {
	drift
	*history
	// ahead and behind are the fractions of its counts that a period hands on.
	ahead, behind []float64
	// mass is the sum of each period's prior.
	mass []float64
}

func (d drift) over(h *history) filter {
	periods, total := len(h.totals)-1, floats.Sum(h.totals)
	f := filter{d, h, make([]float64, periods), make([]float64, periods), make([]float64, periods)}
	base, fromPast, fromFuture := d.Floor*float64(h.width)+d.Centre*total, 0.0, 0.0
	for t := range periods {
		s := periods - 1 - t
		fromPast, fromFuture = fromPast+h.totals[t], fromFuture+h.totals[s]
		f.ahead[t], f.behind[s] = d.Memory/(d.Memory+base+fromPast), d.Memory/(d.Memory+base+fromFuture)
		fromPast, fromFuture = fromPast*f.ahead[t], fromFuture*f.behind[s]
	}
	f.smooth(h.totals, total, d.Floor*float64(h.width), f.mass)
	return f
}

// smooth sets each period's prior from an item's counts by group, which sum to total.
func (f *filter) smooth(counts []float64, total, floor float64, prior []float64) {
	const gone = 1e-30 // keeps a long decay out of the slow denormal numbers
	carried := 0.0
	for t, keep := range f.ahead {
		prior[t] = floor + f.Centre*(total-counts[t]) + carried
		carried = (carried + (counts[t] + gone)) * keep
	}
	carried = 0
	for t := len(f.behind) - 1; t >= 0; t-- {
		prior[t] += carried
		carried = (carried + (counts[t] + gone)) * f.behind[t]
	}
}

// each visits the items that occur, with their entries, their counts by group
// and their priors by period. The prior of any other item is Floor.
func (f *filter) each(visit func(entries []entry, counts, prior []float64)) {
	counts, prior := make([]float64, len(f.totals)), make([]float64, len(f.mass))
	for rest := f.entries; len(rest) > 0; {
		n, total := 0, 0.0
		for ; n < len(rest) && rest[n].item == rest[0].item; n++ {
			counts[rest[n].group] = float64(rest[n].count)
			total += float64(rest[n].count)
		}
		f.smooth(counts, total, f.Floor, prior)
		visit(rest[:n], counts, prior)
		for _, e := range rest[:n] {
			counts[e.group] = 0
		}
		rest = rest[n:]
	}
}

// means sets out, which is periods × items, to each period's posterior mean.
func (f *filter) means(out []float32) {
	for t, mass := range f.mass {
		row, unseen := out[t*f.width:][:f.width], float32(f.Floor/(mass+f.totals[t]))
		for i := range row {
			row[i] = unseen
		}
	}
	f.each(func(entries []entry, counts, prior []float64) {
		for t, p := range prior {
			out[t*f.width+int(entries[0].item)] = float32((p + counts[t]) / (f.mass[t] + f.totals[t]))
		}
	})
}

// logLikelihood sums, over the periods, ln p(its counts | the other periods').
func (f *filter) logLikelihood() float64 {
	var items, whole topic.LogProduct
	f.each(func(entries []entry, _, prior []float64) {
		for _, e := range entries {
			if int(e.group) < len(prior) {
				items.Rise(prior[e.group], float64(e.count))
			}
		}
	})
	for t, mass := range f.mass {
		whole.Rise(mass, f.totals[t])
	}
	return items.Log() - whole.Log()
}

func (d drift) logLikelihood(histories []history) float64 {
	sums := make([]float64, len(histories))
	parallel.For(0, len(sums), func(_, k int) {
		f := d.over(&histories[k])
		sums[k] = f.logLikelihood()
	})
	return floats.Sum(sums)
}

// learn returns a drift under which the histories are no less likely. Each round
// takes a Newton step in the logarithm of each field, but for a fixed Memory.
func (d drift) learn(histories []history, rounds int, fixedMemory bool) drift {
	const probe, longest = 0.25, 1.5
	best := d.logLikelihood(histories)
	for range rounds {
		for i := range d.fields() {
			if i == 0 && fixedMemory {
				continue
			}
			from, here := d, best
			try := func(step float64) float64 {
				next := from
				x := next.fields()[i]
				*x = min(max(*x*math.Exp(step), *least.fields()[i]), *most.fields()[i])
				value := next.logLikelihood(histories)
				if value > best+1e-6 {
					d, best = next, value
				}
				return value
			}
			below, above := try(-probe), try(probe)
			slope, curve := (above-below)/(2*probe), (2*here-above-below)/(probe*probe)
			if step := slope / max(curve, math.Abs(slope)/longest); math.Abs(step) > probe/8 {
				try(step)
			}
		}
	}
	return d
}
