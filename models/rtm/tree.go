package rtm

import (
	"cmp"
	"container/heap"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
)

const (
	leafPoints = 32
	// maxScored bounds the work of one search, so that suggesting links for all the
	// documents does not grow with the number of pairs.
	maxScored = 8192
)

// tree is a k-d tree over points of length 1. Among those, the greatest product
// with a query belongs to the nearest.
type tree struct {
	points *data.Dense
	root   *node
}

// node is a leaf with its points, or has two halves. low and high bound its points.
type node struct {
	low, high []float32
	points    []int32
	halves    []*node
}

func newTree(points *data.Dense) *tree {
	t, all := &tree{points: points}, num.UpTo[int32](points.Rows)
	t.root = t.build(all)
	return t
}

// build cuts points along their most varied axis, at the middle of its range. Most
// are near 0 on any axis, so a median would cut where they do not differ.
func (t *tree) build(points []int32) *node {
	first := t.points.Row(int(points[0]))
	n := &node{low: slices.Clone(first), high: slices.Clone(first)}
	sums, squares := make([]float64, len(first)), make([]float64, len(first))
	for _, p := range points {
		for k, v := range t.points.Row(int(p)) {
			n.low[k], n.high[k] = min(n.low[k], v), max(n.high[k], v)
			sums[k], squares[k] = sums[k]+float64(v), squares[k]+float64(v)*float64(v)
		}
	}
	if len(points) <= leafPoints {
		n.points = points
		return n
	}
	for k, sum := range sums {
		squares[k] -= sum * sum / float64(len(points))
	}
	axis := slices.Index(squares, slices.Max(squares))
	on := func(p int32) float32 { return t.points.Row(int(p))[axis] }
	slices.SortFunc(points, func(a, b int32) int { return cmp.Compare(on(a), on(b)) })
	cut, _ := slices.BinarySearchFunc(points, (n.low[axis]+n.high[axis])/2, func(p int32, v float32) int { return cmp.Compare(on(p), v) })
	cut = min(max(cut, len(points)/16), len(points)-len(points)/16) // which bounds the depth
	n.halves = []*node{t.build(points[:cut]), t.build(points[cut:])}
	return n
}

// visit is a node, with the most that its points' products with a query of length 1 can be.
type visit struct {
	*node
	bound float32
}

func (n *node) visit(query []float32) visit {
	var distance float32
	low, high := n.low[:len(query)], n.high[:len(query)]
	for k, q := range query {
		gap := max(low[k]-q, q-high[k], 0)
		distance += gap * gap
	}
	return visit{n, 1 - distance/2}
}

// visits is a heap with the highest bound on top.
type visits []visit

func (v *visits) Len() int           { return len(*v) }
func (v *visits) Less(i, j int) bool { return (*v)[i].bound > (*v)[j].bound }
func (v *visits) Swap(i, j int)      { (*v)[i], (*v)[j] = (*v)[j], (*v)[i] }
func (v *visits) Push(x any)         { *v = append(*v, x.(visit)) }
func (v *visits) Pop() any {
	last := (*v)[len(*v)-1]
	*v = (*v)[:len(*v)-1]
	return last
}

// search returns the n allowed points with the greatest products with query, the
// best first. Once it has scored budget points and found n, it settles for those.
// It scales query to length 1.
func (t *tree) search(query []float32, n, budget int, allowed func(point int) bool) []int {
	vector := func(values []float32) blas32.Vector { return blas32.Vector{N: len(values), Inc: 1, Data: values} }
	if length := blas32.Nrm2(vector(query)); length > 1e-20 {
		blas32.Scal(1/length, vector(query))
	}
	var best []int
	var products []float32
	for queue := (visits{t.root.visit(query)}); len(queue) > 0; {
		next := heap.Pop(&queue).(visit)
		if len(best) == n && (budget <= 0 || next.bound <= products[n-1]) {
			break
		}
		for _, half := range next.halves {
			heap.Push(&queue, half.visit(query))
		}
		budget -= len(next.points)
		for _, p := range next.points {
			product, at := blas32.Dot(vector(query), vector(t.points.Row(int(p)))), len(best)
			for at > 0 && products[at-1] < product {
				at--
			}
			if at < n && allowed(int(p)) {
				kept := min(len(best), n-1)
				best, products = slices.Insert(best[:kept], at, int(p)), slices.Insert(products[:kept], at, product)
			}
		}
	}
	return best
}
