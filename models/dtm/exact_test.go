package dtm

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// The references here sum over every value of the links u, for chains of two items.

// sequence is the probability of one ordering of counts n under Dirichlet(a).
func sequence(a, n [2]float64) float64 {
	p := 1.0
	for i := range n {
		for j := 0.0; j < n[i]; j++ {
			p *= (a[i] + j) / (a[0] + a[1] + float64(i)*n[0] + j)
		}
	}
	return p
}

// joint is the probability of each period's tokens, where u reached the first of them.
func joint(base [2]float64, memory int, u [2]float64, periods [][2]float64) (p float64) {
	a, n := [2]float64{base[0] + u[0], base[1] + u[1]}, periods[0]
	if len(periods) == 1 {
		return sequence(a, n)
	}
	orderings := 1.0
	for first := range memory + 1 {
		next := [2]float64{float64(first), float64(memory - first)}
		p += orderings * sequence(a, [2]float64{n[0] + next[0], n[1] + next[1]}) * joint(base, memory, next, periods[1:])
		orderings *= next[1] / (next[0] + 1)
	}
	return p
}

// conditional is the probability that one more token of period t is the first item.
func conditional(base [2]float64, memory int, periods [][2]float64, t int) float64 {
	var p [2]float64
	for i := range p {
		more := slices.Clone(periods)
		more[t][i]++
		p[i] = joint(base, memory, [2]float64{}, more)
	}
	return p[0] / (p[0] + p[1])
}

func historyOf(periods [][2]float64) *history {
	h := newHistory(2, len(periods)+1)
	for i := range 2 {
		for t, n := range periods {
			if n[i] > 0 {
				h.add(i, t, n[i])
			}
		}
	}
	return &h
}

func TestFilterIsExactAcrossEmptyPeriodsBothWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drift{Memory: float64(rapid.IntRange(1, 5).Draw(t, "memory")), Floor: rapid.Float64Range(0.01, 2).Draw(t, "floor"), Centre: rapid.Float64Range(0, 1).Draw(t, "centre")}
		periods := make([][2]float64, 4)
		full := rapid.IntRange(0, 3).Draw(t, "period")
		n := [2]float64{float64(rapid.IntRange(0, 9).Draw(t, "first")), float64(rapid.IntRange(0, 9).Draw(t, "second"))}
		periods[full] = n
		f, means := d.over(historyOf(periods)), make([]float32, 8)
		f.means(means)
		for p := range periods {
			base := [2]float64{d.Floor + d.Centre*n[0], d.Floor + d.Centre*n[1]}
			if p == full {
				base = [2]float64{d.Floor, d.Floor}
			}
			if want := conditional(base, int(d.Memory), periods, p); !(math.Abs(float64(means[2*p])-want) < 1e-6) {
				t.Fatalf("period %d has %v, and the joint gives %v", p, means[2*p], want)
			}
		}
	})
}

// With counts in several periods the posterior is a mixture, which the filter
// approximates. It must lie far closer than a period alone, or all pooled, would.
func TestFilterIsNearTheJoint(t *testing.T) {
	periods, d := [][2]float64{{6, 0}, {1, 1}, {0, 0}, {1, 0}, {1, 7}}, drift{Memory: 8, Floor: 1}
	f, means := d.over(historyOf(periods)), make([]float32, 10)
	f.means(means)
	base := [2]float64{1, 1}
	var filtered, alone, pooled, want float64
	for p, n := range periods {
		exact := conditional(base, 8, periods, p)
		filtered = max(filtered, math.Abs(float64(means[2*p])-exact))
		alone, pooled = max(alone, math.Abs((n[0]+1)/(n[0]+n[1]+2)-exact)), max(pooled, math.Abs(10.0/19-exact))
		others := slices.Clone(periods)
		others[p] = [2]float64{}
		want += math.Log(joint(base, 8, [2]float64{}, periods) / joint(base, 8, [2]float64{}, others))
	}
	if !(filtered < 0.06 && filtered < min(alone, pooled)/3) {
		t.Errorf("the filter is %.3f from the joint, a period alone %.3f, and all pooled %.3f", filtered, alone, pooled)
	}
	if got := f.logLikelihood(); !(math.Abs(got/want-1) < 0.03) {
		t.Errorf("the log-likelihood is %.3f, and the joint gives %.3f", got, want)
	}
}

// Period 2 has many documents of one token, all alike, and is otherwise empty.
// One of them at a time is in the counts, so each is drawn from one conditional.
func TestATokenIsDrawnFromTheJointsConditional(t *testing.T) {
	const draws, memory = 20_000, 4
	d, alpha := drift{Memory: memory, Floor: 0.3}, []float32{0.7, 0.4}
	byTopic := [2][][2]float64{{{5, 1}, {}, {}}, {{0, 3}, {}, {}}}
	l := newLayout(2, []bool{true, true, false, false, true, false, false, false})
	// The rows are period 0's words and rest, period 1's rest, period 2's word and rest, and the undated's rest.
	counts := &kernels.TopicCounts{Topics: 2, Offsets: []int64{0, 1, 3, 3, 3, 4, 4, 4}, Topic: []uint16{0, 0, 1, 1}, Count: []int64{5, 1, 3, 1}}
	without := &kernels.TopicCounts{Topics: 2, Offsets: []int64{0, 1, 3, 3, 3, 3, 3, 3}, Topic: counts.Topic[:3], Count: counts.Count[:3]}
	shape := l.shape(d, 0.1, l.histories(without, 1), data.NewDense(l.size(), 2))

	run, err := cpu.New(1).OpenTokens(kernels.TokenSpec{Corpus: data.NewCorpus(l.size(), slices.Repeat([][]uint32{{4}}, draws)...), Topics: 2})
	must(t, err)
	must(t, run.Assign(slices.Repeat([]uint16{1}, draws)))
	must(t, run.Sweep(kernels.Sweep{Iteration: 1, Counts: counts, Priors: kernels.Priors{Doc: alpha, Word: 1, Shape: shape}}))
	drawn, err := run.Counts()
	must(t, err)
	must(t, run.Close())

	var want [2]float64
	for k, periods := range byTopic {
		want[k] = float64(alpha[k]) * conditional([2]float64{d.Floor, d.Floor}, memory, periods, 2)
	}
	// The mean table leaves the token in its topic's total.
	f := d.over(historyOf(byTopic[1]))
	want[1] *= f.mass[2] / (f.mass[2] + 1)
	if got, want := float64(drawn.Totals()[0])/draws, want[0]/(want[0]+want[1]); !(math.Abs(got-want) < 0.01) {
		t.Errorf("topic 0 was drawn %.3f of the time, and the joint gives %.3f", got, want)
	}
}

// A document of one token has one table, so the shares' chain sees its topic itself.
func TestSharesFollowTheJointAndLeaveOutADocumentsOwn(t *testing.T) {
	topics, groupOf := []int{0, 0, 0, 1, 1}, []int32{0, 0, 0, 0, 2}
	s := shares{
		sharePrior: sharePrior{drift{Memory: 3, Floor: 0.5}, 2}, groupOf: groupOf,
		alpha: data.NewDense(4, 2), priors: &data.Dense{Rows: 5, Cols: 2, Values: slices.Repeat([]float32{1}, 10)}, counts: data.NewDense(5, 2),
	}
	for d, k := range topics {
		s.counts.Row(d)[k] = 1
	}
	s.update(false)
	want := 2 * conditional([2]float64{0.5, 0.5}, 3, [][2]float64{{3, 1}, {}, {}}, 2)
	if got := s.priors.Row(4); !(math.Abs(float64(got[0])-want) < 1e-6 && math.Abs(float64(got[0]+got[1])-2) < 1e-6) {
		t.Errorf("the last document's prior is %v, and the joint gives %v for topic 0", got, want)
	}
	if got := s.alpha.Row(3)[0]; !(math.Abs(float64(got)-2*3.5/6) < 1e-6) {
		t.Errorf("the undated have %v for topic 0", got)
	}
}

func TestExpectedTablesAreTheSumOfTheirChances(t *testing.T) {
	for _, a := range []float64{1e-6, 0.3, 40} {
		want := 0.0
		for n := 1.0; n < 40; n++ {
			if want += a / (a + n - 1); !(math.Abs(expectedTables(n, a)-want) < 1e-6) {
				t.Fatalf("%v customers at %v have %v tables, not %v", n, a, expectedTables(n, a), want)
			}
		}
	}
}

// The words that a group leaves out must weigh the same in its last row as they would in their own.
func TestListingFewerPairsChangesNoPrior(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const words, groups, topics = 5, 4, 2
		listed := rapid.SliceOfN(rapid.Bool(), words*groups, words*groups).Draw(t, "listed")
		l, counts := newLayout(words, listed), &kernels.TopicCounts{Topics: topics, Offsets: []int64{0}}
		for row := range l.size() {
			for k := uint16(0); k < topics && !slices.Contains(l.groups, row+1); k++ {
				if n := rapid.SampledFrom([]int64{0, 0, 1, 7, 3_000_000}).Draw(t, "count"); n > 0 {
					counts.Topic, counts.Count = append(counts.Topic, k), append(counts.Count, n)
				}
			}
			counts.Offsets = append(counts.Offsets, int64(len(counts.Topic)))
		}
		full, fullCounts := l.complete(counts)
		priorsOf := func(l *layout, c *kernels.TopicCounts) kernels.Priors {
			shape := l.shape(drift{1e7, 0.02, 0.1}, 0.05, l.histories(c, 1), data.NewDense(l.size(), topics))
			p := kernels.Priors{Doc: []float32{1, 1}, Word: 1, Shape: shape}
			if err := p.Validate(topics, l.size()); err != nil {
				t.Fatal(err)
			}
			return p
		}
		some, all := priorsOf(l, counts), priorsOf(full, fullCounts)
		for g := range groups {
			if a, b := some.WordSums(l.groups[g], l.groups[g+1]), all.WordSums(full.groups[g], full.groups[g+1]); !floats.EqualApprox(a, b, 1e-5) {
				t.Fatalf("group %d has the sums %v and %v", g, a, b)
			}
		}
		for i, row := range l.rows {
			if row >= 0 && !slices.Equal(some.Shape.Cells.Row(int(row)), all.Shape.Cells.Row(int(full.rows[i]))) {
				t.Fatalf("row %d differs", row)
			}
		}
	})
}
