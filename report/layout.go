package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/random"
)

// topicMap is one circle for each component, in about the unit square.
type topicMap struct {
	X      rounded `json:"x"`
	Y      rounded `json:"y"`
	Radius rounded `json:"radius"`
	// Similar lists the components that are most alike, the closest first.
	Similar [][]int `json:"similar"`
}

type point [2]float64

const (
	pulledNeighbours = 8
	listedNeighbours = 4
	// mapCovered is the part of the square that the circles fill.
	mapCovered = 0.3
)

// newTopicMap starts from the principal coordinates, which are right about the
// large groups but heap most topics in the middle. It then draws neighbours
// together, and last parts the circles that overlap.
func newTopicMap(profiles []profile, shares []float64, width int) *topicMap {
	return layOut(principalCoordinates(profiles, width), nearest(profiles, width, pulledNeighbours), shares, mapCovered, listedNeighbours)
}

// layOut moves circles from the given places, and lists up to that many neighbours of each.
func layOut(places []point, neighbours [][]neighbour, shares []float64, covered float64, listed int) *topicMap {
	gather(places, neighbours)
	even(places)
	radii, total := make([]float64, len(shares)), floats.Norm(shares, 1)+math.SmallestNonzeroFloat32
	for k, share := range shares {
		radii[k] = math.Sqrt(covered / math.Pi * max(share/total, 0.01/float64(len(shares))))
	}
	separate(places, radii)
	m := &topicMap{Similar: make([][]int, len(shares))}
	for k, p := range places {
		m.X, m.Y, m.Radius = append(m.X, float32(p[0])), append(m.Y, float32(p[1])), append(m.Radius, float32(radii[k]))
		m.Similar[k] = []int{}
		for _, n := range neighbours[k][:min(len(neighbours[k]), listed)] {
			m.Similar[k] = append(m.Similar[k], n.component)
		}
	}
	return m
}

// gather descends UMAP's objective (McInnes, Healy and Melville 2018) with the
// kernel 1/(1+d²): neighbours attract, and points drawn at random repel. Its
// cost grows with the number of points, not of pairs.
func gather(places []point, neighbours [][]neighbour) {
	const startSide, longestStep = 10, 2
	repelled := min(1+len(places)/16, 8) // among few points, a random one is often a neighbour
	rng := random.New(0, "topic map layout").Rand()
	even(places)
	for k := range places {
		for axis := range 2 {
			places[k][axis] = startSide * (places[k][axis] + 1e-3*rng.Float64())
		}
	}
	// move takes point k towards point j, or away from it where pull is negative.
	move := func(k, j int, rate float64, pull func(squared float64) float64) {
		dx, dy := places[j][0]-places[k][0], places[j][1]-places[k][1]
		force := pull(dx*dx + dy*dy)
		places[k][0] += rate * min(max(force*dx, -longestStep), longestStep)
		places[k][1] += rate * min(max(force*dy, -longestStep), longestStep)
	}
	attract := func(squared float64) float64 { return 1 / (1 + squared) }
	repel := func(squared float64) float64 { return -1 / ((0.01 + squared) * (1 + squared)) }
	epochs := min(max(1_000_000/len(places), 100), 500)
	for epoch := range epochs {
		rate := 0.5 * (1 - float64(epoch)/float64(epochs))
		for k, near := range neighbours {
			for rank, n := range near {
				weight := n.likeness / near[0].likeness / float64(1+rank)
				move(k, n.component, rate*weight, attract)
				move(n.component, k, rate*weight, attract)
			}
			for range repelled {
				move(k, rng.IntN(len(places)), rate, repel)
			}
		}
	}
}

// even fits the points into the unit square, moving each coordinate most of the
// way to its rank, so that no outlier squeezes the rest into a corner.
func even(places []point) {
	const byRank = 0.6
	order := make([]int, len(places))
	for axis := range 2 {
		for k := range order {
			order[k] = k
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(places[a][axis], places[b][axis]) })
		lo, hi := places[order[0]][axis], places[order[len(order)-1]][axis]
		for rank, k := range order {
			places[k][axis] = byRank*(float64(rank)+0.5)/float64(len(order)) + (1-byRank)*(places[k][axis]-lo)/(hi-lo+1e-12)
		}
	}
}

// separate pushes overlapping circles apart, the smaller one further.
func separate(places []point, radii []float64) {
	const rounds = 200
	gap := 0.12 / math.Sqrt(float64(len(places)))
	for range rounds {
		deepest := 0.0
		eachClosePair(places, radii, gap, func(a, b int) {
			dx, dy := places[b][0]-places[a][0], places[b][1]-places[a][1]
			distance := math.Sqrt(dx*dx+dy*dy) + 1e-12
			if overlap := radii[a] + radii[b] + gap - distance; overlap > 0 {
				deepest = max(deepest, overlap)
				push, part := 1.4*overlap/distance, radii[b]/(radii[a]+radii[b]) // overshooting settles a crowd sooner
				places[a] = point{places[a][0] - dx*push*part, places[a][1] - dy*push*part}
				places[b] = point{places[b][0] + dx*push*(1-part), places[b][1] + dy*push*(1-part)}
			}
		})
		if deepest < gap/2 {
			return
		}
	}
}

// eachClosePair visits, perhaps more than once, each pair of circles that are
// within gap of each other, and some others. It files the circles in a grid.
func eachClosePair(places []point, radii []float64, gap float64, visit func(a, b int)) {
	side := int(1.5*math.Sqrt(float64(len(places)))) + 1
	cell := func(v float64) int { return min(max(int((v+0.25)/1.5*float64(side)), 0), side-1) }
	type entry struct{ circle, previous int }
	last, entries := make([]int, side*side), make([]entry, 1, 4*len(places)) // entry 0 ends a cell's chain
	for k, p := range places {
		reach := radii[k] + gap/2
		for y := cell(p[1] - reach); y <= cell(p[1]+reach); y++ {
			for x := cell(p[0] - reach); x <= cell(p[0]+reach); x++ {
				for e := last[y*side+x]; e != 0; e = entries[e].previous {
					visit(entries[e].circle, k)
				}
				entries = append(entries, entry{k, last[y*side+x]})
				last[y*side+x] = len(entries) - 1
			}
		}
	}
}
