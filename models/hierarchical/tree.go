package hierarchical

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
)

// join unites the clusters that hold leaves a and b.
type join struct {
	a, b   int32
	height float64
}

// fork is a merge of two nodes. Of n leaves, fork i is node n+i.
type fork struct {
	left, right int32
	height      float64
}

// tree is a binary tree's forks, the lowest first.
type tree []fork

func (t tree) leaves() int { return len(t) + 1 }
func (t tree) root() int32 { return int32(2 * len(t)) }

// fork returns the fork that a node is, unless it is a leaf.
func (t tree) fork(node int32) (fork, bool) {
	if i := int(node) - t.leaves(); i >= 0 {
		return t[i], true
	}
	return fork{}, false
}

// sets is a partition of 0…n−1, as links that lead to one member of each part.
type sets []int32

func newSets(n int) sets { return num.UpTo[int32](n) }

func (s sets) find(i int32) int32 {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// newTree sorts joins by height, keeping the order of equals. They must link all
// their leaves. A fork's left is the side of its join's a.
func newTree(joins []join) tree {
	slices.SortStableFunc(joins, func(p, q join) int { return cmp.Compare(p.height, q.height) })
	t := make(tree, len(joins))
	top := newSets(t.leaves() + len(t))
	for i, j := range joins {
		t[i] = fork{top.find(j.a), top.find(j.b), j.height}
		top[t[i].left], top[t[i].right] = int32(t.leaves()+i), int32(t.leaves()+i)
	}
	return t
}

// clustersAt returns the number of clusters that the forks up to a height leave.
func (t tree) clustersAt(height float64) int {
	return t.leaves() - sort.Search(len(t), func(i int) bool { return t[i].height > height })
}

// walk visits the top of the tree that has so many leaves, from left to right and
// parents first. A tip is one of those leaves.
func (t tree) walk(tips int, visit func(node int32, tip bool)) {
	for stack := []int32{t.root()}; len(stack) > 0; {
		node := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		f, isFork := t.fork(node)
		open := isFork && int(t.root()-node) < tips-1
		if visit(node, !open); open {
			stack = append(stack, f.right, f.left)
		}
	}
}

// cut returns each node's cluster, or -1 above the cut. They are numbered from left to right.
func (t tree) cut(clusters int) []int32 {
	labels, next := slices.Repeat([]int32{-1}, int(t.root())+1), int32(0)
	t.walk(clusters, func(node int32, tip bool) {
		if tip {
			labels[node], next = next, next+1
		}
	})
	for i, f := range slices.Backward(t[:t.leaves()-clusters]) {
		labels[f.left], labels[f.right] = labels[t.leaves()+i], labels[t.leaves()+i]
	}
	return labels
}

// totals returns the sum of a value of the leaves below each node.
func (t tree) totals(of func(leaf int) int) []int {
	sums := make([]int, t.leaves(), t.root()+1)
	for leaf := range sums {
		sums[leaf] = of(leaf)
	}
	for _, f := range t {
		sums = append(sums, sums[f.left]+sums[f.right])
	}
	return sums
}

const linkageMember = "linkage"

// matrix returns the tree in SciPy's form.
func (t tree) matrix() []float64 {
	sizes, z := t.totals(func(int) int { return 1 }), make([]float64, 0, 4*len(t))
	for i, f := range t {
		z = append(z, float64(f.left), float64(f.right), f.height, float64(sizes[t.leaves()+i]))
	}
	return z
}

func decodeTree(f *modelfile.File) (tree, error) {
	z, err := modelfile.Get[float64](f, linkageMember, -1, 4)
	if err != nil {
		return nil, err
	}
	t := make(tree, len(z)/4)
	used, below := make([]bool, t.root()), 0.0
	for i := range t {
		row := z[4*i:]
		for _, node := range row[:2] {
			if !(node >= 0 && node < float64(t.leaves()+i)) || used[int(node)] {
				return nil, errors.New("its merges do not make a tree")
			}
			used[int(node)] = true
		}
		if !(row[2] >= below) || math.IsInf(row[2], 0) {
			return nil, errors.New("its heights do not ascend")
		}
		t[i], below = fork{int32(row[0]), int32(row[1]), row[2]}, row[2]
	}
	return t, nil
}

const pairsMember, heightsMember = "pairs", "heights"

// putJoins stores joins in a checkpoint.
func putJoins(f *modelfile.File, joins []join) {
	pairs, heights := make([]int32, 0, 2*len(joins)), make([]float64, len(joins))
	for i, j := range joins {
		pairs, heights[i] = append(pairs, j.a, j.b), j.height
	}
	modelfile.Put(f, pairsMember, pairs)
	modelfile.Put(f, heightsMember, heights)
}

// getJoins checks that the joins are of so many points, and close no loop.
func getJoins(f *modelfile.File, points int) ([]join, error) {
	heights, err := modelfile.Get[float64](f, heightsMember, -1)
	if err != nil {
		return nil, err
	}
	pairs, err := modelfile.Get[int32](f, pairsMember, 2*len(heights))
	if err != nil {
		return nil, err
	}
	joins, joined := make([]join, len(heights)), newSets(points)
	for i, height := range heights {
		a, b := pairs[2*i], pairs[2*i+1]
		if min(a, b) < 0 || int(max(a, b)) >= points || joined.find(a) == joined.find(b) {
			return nil, errDamaged
		}
		joins[i], joined[joined.find(b)] = join{a, b, height}, joined.find(a)
	}
	return joins, nil
}

var errDamaged = errors.New("its merges do not fit the input")
