package kerneltest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// neighbourCase is a kind of rows. Where whole is set they are small integers,
// so every cost is exact and ties must go to the lowest row.
type neighbourCase struct {
	name          string
	rows, cols, k int
	sparse, whole bool
	value         func(r *rand.Rand, row, col int) float64
}

func neighbourCases(growth int) []neighbourCase {
	normal := func(r *rand.Rand, _, _ int) float64 { return r.NormFloat64() }
	grid := func(r *rand.Rand, _, _ int) float64 { return 1e4 + float64(r.IntN(3)) }
	return []neighbourCase{
		{name: "one row", rows: 1, cols: 3, k: 2, value: normal},
		{name: "plane", rows: 4200 * growth, cols: 2, k: 5, value: normal},
		{name: "copies", rows: 300 * growth, cols: 1, k: 3, whole: true, value: grid},
		{name: "wide copies", rows: 200 * growth, cols: 12, k: 3, whole: true, value: func(_ *rand.Rand, row, col int) float64 { return float64(row % 2 * col) }},
		{name: "wide ties", rows: 150 * growth, cols: 17, k: 40, whole: true, value: grid},
		{name: "far clusters", rows: 200 * growth, cols: 35, k: 1, value: func(r *rand.Rand, row, _ int) float64 { return float64(row%3)*3e3 + r.NormFloat64() }},
		{name: "tiny", rows: 70, cols: 11, k: 2, value: func(r *rand.Rand, _, _ int) float64 { return 1e-22 * r.NormFloat64() }},
		{name: "huge", rows: 70, cols: 11, k: 2, value: func(r *rand.Rand, _, _ int) float64 { return 1e15 * (2*r.Float64() - 1) }},
		{name: "sparse", rows: 130 * growth, cols: 40, k: 4, sparse: true, value: func(r *rand.Rand, row, _ int) float64 { return float64(min(row%9, r.IntN(5)/4)) * r.NormFloat64() }},
		{name: "sparse ties", rows: 70 * growth, cols: 5, k: 6, sparse: true, whole: true, value: func(r *rand.Rand, _, _ int) float64 { return float64(r.IntN(2) * (4000 + r.IntN(2))) }},
	}
}

func (c neighbourCase) draw(r *rand.Rand, rows int) *data.Dense {
	x := data.NewDense(rows, c.cols)
	for i := range x.Values {
		x.Values[i] = float32(c.value(r, i/c.cols, i%c.cols))
	}
	return x
}

// points returns a copy of x in the case's form.
func (c neighbourCase) points(x *data.Dense) kernels.Points {
	if !c.sparse {
		return kernels.Points{Dense: &data.Dense{Rows: x.Rows, Cols: x.Cols, Values: slices.Clone(x.Values)}}
	}
	s := &data.Sparse{Cols: x.Cols, Offsets: []int64{0}}
	for row := range x.Rows {
		for j, v := range x.Row(row) {
			if v != 0 {
				s.Index, s.Values = append(s.Index, uint32(j)), append(s.Values, v)
			}
		}
		s.Offsets = append(s.Offsets, int64(len(s.Index)))
	}
	return kernels.Points{Sparse: s}
}

// neighbourTrial is a run beside a plain record of what it should hold.
type neighbourTrial struct {
	neighbourCase
	*testing.T
	random *rand.Rand
	run    kernels.NeighbourRun
	x      *data.Dense
	live   []int32
}

// Neighbours checks the neighbours kernel against a sort of all pairs. growth is as for KMeans.
func Neighbours(t *testing.T, b kernels.NeighbourBackend, growth int) {
	for _, c := range neighbourCases(growth) {
		t.Run(c.name, func(t *testing.T) {
			n := &neighbourTrial{neighbourCase: c, T: t, random: rand.New(rand.NewPCG(1, uint64(c.rows))), live: kernels.AllRows(c.rows).Own}
			n.x = c.draw(n.random, c.rows)
			given, original := c.points(n.x), c.points(n.x)
			var err error
			n.run, err = b.OpenNeighbours(given)
			n.succeed(err)
			defer func() { n.succeed(n.run.Close()) }()
			queries := 9 * growth * growth
			n.searchEveryWay(queries)
			for _, share := range []int{20, 2} { // too few to rebuild a tree, and then enough
				n.change(len(n.live) / share)
				n.searchEveryWay(queries / 2)
			}
			n.succeed(n.run.Retire(n.live))
			n.live = nil
			fresh := c.draw(n.random, 1)
			n.search(kernels.NeighbourSearch{Queries: kernels.Queries{New: c.points(fresh)}, K: 2}, fresh)
			if !c.sparse && !slices.Equal(given.Dense.Values, original.Dense.Values) {
				t.Error("the run wrote to the caller's rows")
			}
		})
	}
	t.Run("refusals", func(t *testing.T) { checkNeighbourRefusals(t, b) })
}

func (n *neighbourTrial) succeed(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// change retires some rows, and replaces half as many.
func (n *neighbourTrial) change(count int) {
	n.random.Shuffle(len(n.live), func(i, j int) { n.live[i], n.live[j] = n.live[j], n.live[i] })
	n.succeed(n.run.Retire(n.live[:count]))
	n.live = n.live[count:]
	with := n.draw(n.random, count/2)
	n.succeed(n.run.Replace(n.live[:with.Rows], n.points(with)))
	for i, row := range n.live[:with.Rows] {
		copy(n.x.Row(int(row)), with.Row(i))
	}
}

func (n *neighbourTrial) searchEveryWay(count int) {
	own, ownRows, fresh := make([]int32, count), data.NewDense(count, n.cols), n.draw(n.random, count)
	within, groups, sizes := make([]float64, count), make([]int32, n.rows), make([]float32, n.rows)
	for i := range own {
		own[i] = n.live[n.random.IntN(len(n.live))]
		copy(ownRows.Row(i), n.x.Row(int(own[i])))
		if within[i] = plainDistance(ownRows.Row(i), n.x.Row(i%n.rows)); !n.whole {
			within[i] /= 2
		}
	}
	for row := range sizes {
		sizes[row] = float32(1 + n.random.IntN(2)*n.random.IntN(300))
		if n.x.Row(row)[0] > n.x.Values[0] {
			groups[row] = 1 + int32(n.random.IntN(50)/49)
		}
	}
	mine, others := kernels.Queries{Own: own}, kernels.Queries{New: n.points(fresh)}
	n.search(kernels.NeighbourSearch{Queries: mine, K: n.k}, ownRows)
	n.search(kernels.NeighbourSearch{Queries: mine, K: 1, Groups: groups, Within: within}, ownRows)
	n.search(kernels.NeighbourSearch{Queries: mine, K: 2, Sizes: sizes}, ownRows)
	n.search(kernels.NeighbourSearch{Queries: others, K: 1, Groups: groups, Sizes: sizes}, fresh)
	n.search(kernels.NeighbourSearch{Queries: others, K: n.k}, fresh)
	n.distances(mine, ownRows, 0, min(n.rows, 130))
	n.distances(others, fresh, n.rows/3, min(n.rows, n.rows/3+140))
}

func plainDistance(a, b []float32) (total float64) {
	for j := range a {
		d := float64(a[j]) - float64(b[j])
		total += d * d
	}
	return total
}

type rankedRow struct {
	row  int32
	cost float64
}

// rank returns what query i, which is x, should find.
func (n *neighbourTrial) rank(s kernels.NeighbourSearch, i int, x []float32) []rankedRow {
	best := slices.Repeat([]rankedRow{{-1, math.Inf(1)}}, s.K)
	order := func(a, b rankedRow) int { return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.row, b.row)) }
	for _, row := range n.live {
		if s.Own != nil && (row == s.Own[i] || s.Groups != nil && s.Groups[row] == s.Groups[s.Own[i]]) {
			continue
		}
		entry := rankedRow{row, plainDistance(x, n.x.Row(int(row)))}
		if s.Sizes != nil {
			a, b := 1.0, float64(s.Sizes[row])
			if s.Own != nil {
				a = float64(s.Sizes[s.Own[i]])
			}
			entry.cost *= 2 * a * b / (a + b)
		}
		if order(entry, best[s.K-1]) < 0 && (s.Within == nil || entry.cost <= s.Within[i]) {
			at, _ := slices.BinarySearchFunc(best, entry, order)
			best = slices.Insert(best[:s.K-1], at, entry)
		}
	}
	return best
}

func (n *neighbourTrial) search(s kernels.NeighbourSearch, queries *data.Dense) {
	n.Helper()
	found, err := n.run.Search(s)
	n.succeed(err)
	for i := range queries.Rows {
		rows, costs := found.Of(i)
		for k, want := range n.rank(s, i, queries.Row(i)) {
			agrees := costs[k] == want.cost || !n.whole && math.Abs(costs[k]-want.cost) <= 1e-14*want.cost
			if rows[k] != want.row || !agrees {
				n.Fatalf("with %d live rows, neighbour %d of query %d is row %d at %v, want %+v", len(n.live), k, i, rows[k], costs[k], want)
			}
		}
	}
}

func (n *neighbourTrial) distances(q kernels.Queries, queries *data.Dense, lo, hi int) {
	n.Helper()
	out := make([]float32, queries.Rows*(hi-lo))
	n.succeed(n.run.Distances(out, q, lo, hi))
	for at, got := range out {
		x, y := queries.Row(at/(hi-lo)), n.x.Row(lo+at%(hi-lo))
		want := plainDistance(x, y)
		tolerance := 2e-6*want + 1e-43
		if n.sparse {
			tolerance = 2 * kernels.SparseZero * (kernels.SquaredNorm(x) + kernels.SquaredNorm(y))
		}
		if !(math.Abs(float64(got)-want) <= tolerance) {
			n.Fatalf("the distance of query %d from row %d is %v, want %v", at/(hi-lo), lo+at%(hi-lo), got, want)
		}
	}
}

func checkNeighbourRefusals(t *testing.T, b kernels.NeighbourBackend) {
	dense := func(cols int, values ...float32) kernels.Points {
		return kernels.Points{Dense: &data.Dense{Rows: len(values) / cols, Cols: cols, Values: values}}
	}
	for _, points := range []kernels.Points{{}, dense(1), dense(1, 2e15), dense(1, float32(math.NaN()))} {
		if _, err := b.OpenNeighbours(points); err == nil {
			t.Errorf("opened a run on %+v", points.Dense)
		}
	}
	n := neighbourTrial{T: t}
	run, err := b.OpenNeighbours(dense(1, 0, 1, 2))
	n.succeed(err)
	n.succeed(run.Retire([]int32{2}))
	first := kernels.AllRows(1)
	for i, s := range []kernels.NeighbourSearch{
		{Queries: first},
		{Queries: first, K: kernels.MaxNeighbours + 1},
		{Queries: kernels.AllRows(3), K: 1},
		{Queries: kernels.Queries{Own: []int32{3}}, K: 1},
		{Queries: kernels.Queries{New: dense(2, 0, 0)}, K: 1},
		{Queries: first, K: 1, Groups: []int32{0, -1, 0}},
		{Queries: first, K: 1, Sizes: []float32{1, 0, 1}},
		{Queries: first, K: 1, Within: []float64{math.NaN()}},
	} {
		if _, err := run.Search(s); err == nil {
			t.Errorf("bad search %d was accepted", i)
		}
	}
	if run.Retire([]int32{-1}) == nil || run.Replace([]int32{0}, dense(1, 1, 2)) == nil || run.Distances(make([]float32, 4), first, 0, 4) == nil {
		t.Error("a call on rows that do not exist was accepted")
	}
	n.succeed(run.Close())
}

// BenchmarkNeighbours times opening a run and finding the 10 nearest of each of
// its rows. They are one Gaussian, in which boxes rule out least. The narrow
// shapes have ten times the given rows.
func BenchmarkNeighbours(b *testing.B, backend kernels.NeighbourBackend, rows int) {
	for _, shape := range [][2]int{{10 * rows, 2}, {10 * rows, 8}, {rows, 16}, {rows, 64}, {rows / 2, 784}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			c := neighbourCase{cols: shape[1], value: func(r *rand.Rand, _, _ int) float64 { return r.NormFloat64() }}
			x := c.draw(rand.New(rand.NewPCG(1, 2)), shape[0])
			for b.Loop() {
				run, err := backend.OpenNeighbours(kernels.Points{Dense: x})
				if err != nil {
					b.Fatal(err)
				}
				_, err = run.Search(kernels.NeighbourSearch{Queries: kernels.AllRows(x.Rows), K: 10})
				if err := cmp.Or(err, run.Close()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*x.Rows)/b.Elapsed().Seconds(), "queries/s")
		})
	}
}
