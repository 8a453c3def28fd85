package cpu

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// normal drops a document's prior that is too small to matter, and whose
// products would be slow denormal numbers.
func normal(prior float32) float32 {
	if prior < 1e-20 {
		return 0
	}
	return prior
}

// shapeSummary is what tables need of a kernels.WordShape, or of none, at β = 1.
// The prior of word w in topic k is at most words[w].Scale·topics[k], and
// exactly that unless there are Cells.
type shapeSummary struct {
	of     *kernels.WordShape
	groups []int
	// sums is groups × topics: the sums of the priors.
	sums   []float64
	words  []draw.Shape
	topics []float32
}

func summarizeShape(t tableShape, priors kernels.Priors) *shapeSummary {
	priors.Word = 1
	s := &shapeSummary{of: priors.Shape, groups: priors.Groups(t.words), words: make([]draw.Shape, t.words), topics: slices.Repeat([]float32{1}, t.topics)}
	var shape kernels.WordShape
	if s.of != nil {
		shape = *s.of
	}
	s.sums = make([]float64, (len(s.groups)-1)*t.topics)
	parallel.For(t.threads, len(s.groups)-1, func(_, g int) {
		copy(s.sums[g*t.topics:], priors.WordSums(s.groups[g], s.groups[g+1]))
		for w := s.groups[g]; w < s.groups[g+1]; w++ {
			if s.words[w] = (draw.Shape{Scale: 1, Own: uint32(g * t.topics)}); shape.Cells == nil && shape.Words != nil {
				s.words[w].Scale = shape.Words[w]
			}
		}
	})
	if shape.Cells == nil {
		copy(s.topics, shape.Topics)
		return s
	}
	inverse := make([]float32, t.topics)
	for k, sum := range sumGroups(s.sums, t.topics) {
		s.topics[k], inverse[k] = float32(sum/float64(t.words)), float32(float64(t.words)/sum)
	}
	parallel.Ranges(t.threads, t.words, rangeWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			var most uint32 // positive numbers order as their bits, which compare without a branch
			for k, cell := range shape.Cells.Row(w)[:len(inverse)] {
				most = max(most, math.Float32bits(cell*inverse[k]))
			}
			s.words[w].Scale = math.Float32frombits(most)
		}
	})
	return s
}

// sumGroups adds up the rows of a groups × topics table.
func sumGroups(values []float64, topics int) []float64 {
	sums := make([]float64, topics)
	for row := range slices.Chunk(values, topics) {
		for k, v := range row {
			sums[k] += v
		}
	}
	return sums
}

// meanWeights define W[w,k] = floorAt(w,k) + c[w,k]·perCount[i], less own[i]
// for a token that has topic k, where i = start(w) + k.
type meanWeights struct {
	kernels.Priors
	summary *shapeSummary
	// lessOwn is false where own is all zeros.
	lessOwn bool
	// These are groups × topics. perPrior is the floor of a word whose entry in Words or Cells is 1.
	own, perCount, perPrior []float32
	// shapes[w].Scale·floor[k] is floorAt(w,k) or, where bounded, at least that.
	floor  []float64
	shapes []draw.Shape
	tokens int64
}

// drawnWeights are those of a drawn table, which keeps a token's own count.
func drawnWeights(t tableShape, priors kernels.Priors) *meanWeights {
	return &meanWeights{Priors: kernels.Priors{Doc: slices.Clone(priors.Doc)}, own: make([]float32, t.topics)}
}

func newMeanWeights(t tableShape, counts []countRange, priors kernels.Priors, s *shapeSummary, lessOwn bool) *meanWeights {
	n, beta := len(s.sums), float64(priors.Word)
	m := &meanWeights{Priors: priors, summary: s, lessOwn: lessOwn, own: make([]float32, n), perCount: make([]float32, n), perPrior: make([]float32, n), shapes: s.words}
	m.Doc = slices.Clone(priors.Doc)
	masses := make([]float64, n)
	for i, total := range s.totals(t, counts) {
		masses[i] = float64(total) + float64(s.sums[i]*beta)
		scale, prior := 1/masses[i], beta
		if !m.hasCells() {
			prior *= float64(s.topics[i%t.topics])
		}
		m.perCount[i], m.perPrior[i] = float32(scale), float32(prior*scale)
		m.tokens += total
	}
	if lessOwn {
		m.own = m.perCount
	}
	whole := sumGroups(masses, t.topics)
	for k, mass := range whole {
		m.floor = append(m.floor, beta*float64(s.topics[k])*(1/mass))
	}
	if m.grouped() {
		m.shapes = slices.Clone(s.words)
		for g, first := range s.groups[:len(s.groups)-1] {
			most := 0.0
			for k, mass := range whole {
				most = max(most, mass/masses[g*t.topics+k])
			}
			for w := first; w < s.groups[g+1]; w++ {
				m.shapes[w].Scale *= float32(most)
			}
		}
	}
	return m
}

// totals returns the groups × topics sums of the counts.
func (s *shapeSummary) totals(t tableShape, counts []countRange) []int64 {
	parts := make([][]int64, t.threads)
	parallel.For(t.threads, len(counts), func(worker, job int) {
		if parts[worker] == nil {
			parts[worker] = make([]int64, len(s.sums), len(s.sums)+16)
		}
		r := &counts[job]
		for w := 0; w < r.Words(); {
			start := int(s.words[r.first+w].Own)
			end := min(r.Words(), s.groups[start/t.topics+1]-r.first)
			lo, hi, totals := r.Offsets[w], r.Offsets[end], parts[worker][start:]
			for i, n := range r.Count[lo:hi] {
				totals[r.Topic[lo:hi][i]] += n
			}
			w = end
		}
	})
	totals := make([]int64, len(s.sums))
	for _, part := range parts {
		for i, n := range part {
			totals[i] += n
		}
	}
	return totals
}

func (m *meanWeights) grouped() bool  { return len(m.perCount) > len(m.Doc) }
func (m *meanWeights) hasCells() bool { return m.Shape != nil && m.Shape.Cells != nil }
func (m *meanWeights) bounded() bool  { return m.grouped() || m.hasCells() }

// start is where word w's group starts in the groups × topics tables.
func (m *meanWeights) start(w int) int {
	if !m.grouped() {
		return 0
	}
	return int(m.shapes[w].Own)
}

// floorAt is the part of W[w,k] that comes from the prior.
func (m *meanWeights) floorAt(w, k int) float32 {
	switch {
	case m.Shape == nil:
		return m.perPrior[k]
	case m.Shape.Cells != nil:
		return float32(m.perPrior[m.start(w)+k] * m.Shape.Cells.Row(w)[k])
	}
	return float32(m.perPrior[m.start(w)+k] * m.summary.words[w].Scale)
}

// setFloor sets row to floorAt(w,·).
func (m *meanWeights) setFloor(row []float32, w int) {
	perPrior := m.perPrior[m.start(w):][:len(row)]
	switch {
	case m.Shape == nil:
		copy(row, perPrior)
	case m.Shape.Cells != nil:
		for k, cell := range m.Shape.Cells.Row(w)[:len(row)] {
			row[k] = perPrior[k] * cell
		}
	default:
		scale := m.summary.words[w].Scale
		for k := range row {
			row[k] = perPrior[k] * scale
		}
	}
}

// floorLandings estimates how often a sparse sweep would land in the floor, and
// counts the words that have counts. A word's floor weighs about as much against
// its counts as the sum of its priors, or of their bounds, does.
func (m *meanWeights) floorLandings(threads int, counts []countRange) (landings, used int64) {
	topics := len(m.Doc)
	perScale := make([]float64, len(m.perCount)/topics)
	for i, perCount := range m.perCount {
		perScale[i/topics] += m.floor[i%topics] / float64(perCount)
	}
	const unit = 256 // whole numbers add up the same however the words are cut
	var allLandings, allUsed atomic.Int64
	parallel.For(threads, len(counts), func(_, job int) {
		var landings, used int64
		r := &counts[job]
		for w := range r.Words() {
			var tokens int64
			for _, n := range r.Count[r.Offsets[w]:r.Offsets[w+1]] {
				tokens += n
			}
			if shape := m.shapes[r.first+w]; tokens > 0 {
				floor := float64(float64(shape.Scale) * perScale[shape.Own/uint32(topics)])
				share := floor / (floor + float64(tokens-1))
				if m.bounded() {
					share = min(floor/float64(tokens), 2*maxRejections)
				}
				landings, used = landings+int64(share*float64(tokens)*unit), used+1
			}
		}
		allLandings.Add(landings)
		allUsed.Add(used)
	})
	return allLandings.Load() / unit, allUsed.Load()
}
