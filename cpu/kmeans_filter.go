package cpu

import (
	"math"
	"math/bits"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// filterRows are quantised and scored together.
	filterRows = 8 * tileRows
	// gridRadius is the longest quantised vector. Its entries fit an int16, and
	// the score of any two such vectors an int32.
	gridRadius = 32000
)

// filterSearch rules centres out in 16-bit integers, which multiply twice as
// fast as floats, and settles what is left by exact distances.
//
// Rows and centres are moved to the survey's origin, scaled, and rounded to
// points q and p of the integer grid. The product gives every centre's score
// ⌊|p|²/2⌋ − q·p without error, and so |q−p|. Rounding moved each point by at
// most √columns/2, so the true distance is within √columns of that.
//
// A centre beyond gridRadius is pulled in along its ray, which brings it no
// farther from any row within the radius: it can still be ruled out, but cannot
// be taken on trust. A row beyond the radius is compared with every centre.
type filterSearch struct {
	threads  int
	isa      ISA
	routines *kmeansRoutines
	x        *data.Dense
	origin   []float32 // padded to whole vectors
	scale    float32
	// doubt is the least gap between two grid distances that fixes the order of
	// the exact ones, and normError the relative error of a computed |q|².
	doubt, normError float64

	centres *data.Dense
	grid    []int32 // clusters × pairs of columns: −p
	packed  panels[int32]
	halves  []int32 // ⌊|p|²/2⌋, padded with scores that never win
	pulled  []bool
	// mask covers the low bits of a score, which give way to the centre's number.
	mask int32
}

type filterScratch struct {
	grid, scores []int32
	norms        [filterRows]float32
	keys         [2 * filterRows]int32
	// The pairs of a row and a centre that need exact distances.
	rows, centres []int32
	distances     []float32
}

func newFilterSearch(b *Backend, x *data.Dense, survey *kernels.Survey) *filterSearch {
	f := &filterSearch{threads: b.threads, isa: b.isa, routines: kmeansISAs[b.isa], x: x, origin: make([]float32, roundUp(x.Cols, maxLanes))}
	copy(f.origin, survey.Origin)
	rounding := math.Sqrt(float64(x.Cols))
	f.scale = float32(max(gridRadius-rounding, 1) / survey.Radius)
	// A float32 sum of squares has at most this many roundings in a chain.
	f.normError = float64(x.Cols/4+16) / (1 << 24)
	f.doubt = 2 * (rounding + 2*gridRadius*f.normError)
	return f
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

func (f *filterSearch) aim(centres *data.Dense) {
	clusters, pairs := roundUp(centres.Rows, maxLanes), (centres.Cols+1)/2
	f.centres, f.mask = centres, 1<<bits.Len(uint(clusters-1))-1
	f.grid, f.halves = resizeAligned(f.grid, clusters*pairs), resizeAligned(f.halves, clusters)
	f.pulled = append(f.pulled[:0], make([]bool, centres.Rows)...)
	clear(f.grid)
	reach := gridRadius - math.Sqrt(float64(centres.Cols))/2
	kernels.EachCentre(f.threads, clusters, centres.Cols, func(k int) {
		if k >= centres.Rows {
			f.halves[k] = math.MaxInt32
			return
		}
		c, p, scale := centres.Row(k), raw.Values[int16](raw.Bytes(f.grid[k*pairs:][:pairs])), float64(f.scale)
		if length := math.Sqrt(kernels.SquaredDistance(c, f.origin)); length*scale > reach {
			f.pulled[k], scale = true, reach/length
		}
		square := 0
		for j, v := range c {
			p[j] = int16(math.RoundToEven((float64(f.origin[j]) - float64(v)) * scale))
			square += int(p[j]) * int(p[j])
		}
		f.halves[k] = int32(square / 2)
	})
	f.packed.packOn(f.threads, f.isa, rowMajor(f.grid, clusters, pairs).transposed())
}

// search also leaves each row's margin in w.margins, or 0 where it is unknown.
func (f *filterSearch) search(w *kmeansWorker, base int, rows []int32, measure bool) {
	s, x := &w.filter, f.x.Values[base*f.x.Cols:]
	// The padding keeps rows of scores out of each other's cache sets.
	gridStep, scoreStep := len(f.origin)/2, len(f.halves)+maxLanes
	s.grid, s.scores = resizeAligned(s.grid, filterRows*gridStep), resizeAligned(s.scores, filterRows*scoreStep)
	for lo := 0; lo < len(rows); lo += filterRows {
		n := min(filterRows, len(rows)-lo)
		f.routines.quantize(s.grid, gridStep, s.norms[:n], x, f.x.Cols, rows[lo:], f.origin, f.scale)
		f.packed.multiplyFrom(s.scores, scoreStep, view[int32]{s.grid, n, f.packed.depth, gridStep, 1}, f.halves, 0)
		f.routines.bestTwo(s.keys[:2*n], s.scores, scoreStep, len(f.halves), f.mask)
		for i, row := range rows[lo : lo+n] {
			label, margin, limit := f.judge(s.keys[2*i], s.keys[2*i+1], s.norms[i])
			if margin == 0 {
				label = f.settle(s, x, row, s.scores[i*scoreStep:][:f.centres.Rows], limit)
			}
			w.labels[lo+i], w.margins[lo+i] = label, margin
		}
		if measure {
			f.routines.distances(w.distances[lo:lo+n], x, rows[lo:], f.centres.Values, w.labels[lo:], f.x.Cols)
		}
	}
}

// judge takes a row's two least keys and |q|². Where the nearest centre is
// certain it returns that and a positive margin, and otherwise the highest
// score that the nearest can have.
func (f *filterSearch) judge(first, second int32, square float32) (label int32, margin float32, limit int32) {
	norm, label := float64(square), first&f.mask
	if !(norm <= gridRadius*gridRadius) || f.pulled[label] {
		return 0, 0, math.MaxInt32
	}
	slack := norm*f.normError + 2
	near := math.Sqrt(norm+2*float64(first|f.mask)+slack) + f.doubt
	if far := norm + 2*float64(second&^f.mask) - slack; far > near*near+1 {
		return label, float32(math.Sqrt(far) - near), 0
	}
	return 0, 0, int32(min((near*near+slack-norm)/2+1, math.MaxInt32))
}

// settle returns the nearest of the centres whose scores are within limit.
func (f *filterSearch) settle(s *filterScratch, x []float32, row int32, scores []int32, limit int32) int32 {
	s.rows, s.centres, s.distances = s.rows[:0], s.centres[:0], s.distances[:0]
	for k := nextWithin(scores, limit, 0); k < len(scores); k = nextWithin(scores, limit, k+1) {
		s.rows, s.centres, s.distances = append(s.rows, row), append(s.centres, int32(k)), append(s.distances, 0)
	}
	f.routines.distances(s.distances, x, s.rows, f.centres.Values, s.centres, f.x.Cols)
	best := 0
	for i, d := range s.distances {
		if d < s.distances[best] {
			best = i
		}
	}
	return s.centres[best]
}

func nextWithin(scores []int32, limit int32, k int) int {
	for ; k+4 <= len(scores); k += 4 {
		if s := (*[4]int32)(scores[k:]); s[0] <= limit || s[1] <= limit || s[2] <= limit || s[3] <= limit {
			break
		}
	}
	for k < len(scores) && scores[k] > limit {
		k++
	}
	return k
}
