package mallows

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/train"
)

// draws are one cluster's centres, and its dispersions, end to end.
type draws struct {
	places []int32
	thetas []float64
}

// sample draws a cluster's parameters given its counts, starting from c. A centre
// costs much more than dispersions do, so each serves several draws of them.
func (t *trainer) sample(r *rand.Rand, c cluster, counts []float64) (d draws) {
	const perCentre, burnIn = 4, 25
	c = c.clone()
	for sweep := -burnIn; sweep*perCentre < t.Draws; sweep++ {
		e := t.redraw(r, c, counts)
		if sweep < 0 {
			continue
		}
		d.places = append(d.places, c.place...)
		for range perCentre {
			t.prior.draw(r, c.theta, e)
			d.thetas = append(d.thetas, c.theta...)
		}
	}
	return d
}

// intervals returns the mean and the 5% and 95% points of each of width interleaved series.
func intervals[T int32 | float64](series []T, width int) (mean []float64, low, high []T) {
	values := make([]T, len(series)/width)
	tail := len(values) / 20
	for c := range width {
		sum := 0.0
		for i := range values {
			values[i] = series[i*width+c]
			sum += float64(values[i])
		}
		slices.Sort(values)
		mean, low, high = append(mean, sum/float64(len(values))), append(low, values[tail]), append(high, values[len(values)-1-tail])
	}
	return mean, low, high
}

// estimate is what a model keeps of one cluster.
type estimate struct {
	cluster
	low, high cluster
	weight    float64
	exact     bool
}

// estimates returns the kept restart's clusters, the largest first.
func (t *trainer) estimates() []estimate {
	stats, all := t.kept.stats, make([]estimate, t.Clusters)
	if t.Method == Gibbs {
		stats = t.kept.summed
		scale := float64(t.items) / float64(len(t.kept.draws[0].places))
		floats.Scale(scale, stats.Sizes)
		floats.Scale(scale, stats.Sums)
	}
	weights := t.weightPrior().Mean(stats.Sizes)
	t.eachCluster(stats, func(k int, counts []float64) {
		e, d, c := &all[k], t.kept.draws[k], t.kept.clusters[k]
		if t.Method == EM {
			d = t.sample(random.New(t.Seed, "mallows posterior").At(int64(k)).Rand(), c, counts)
		}
		e.theta, e.low.theta, e.high.theta = intervals(d.thetas, t.positions)
		_, e.low.place, e.high.place = intervals(d.places, t.items)
		e.place, e.exact = t.contest(counts, e.theta).search(c.place, fullWork)
		e.weight = weights[k]
	})
	slices.SortStableFunc(all, func(a, b estimate) int { return cmp.Compare(b.weight, a.weight) })
	return all
}

func (t *trainer) model(result *train.Result) (*Model, error) {
	m, components, exact := &Model{WeightPrior: t.weightPrior()}, data.NewDense(t.Clusters, t.items), true
	for k, e := range t.estimates() {
		m.Weights, m.clusters, m.low, m.high = append(m.Weights, e.weight), append(m.clusters, e.cluster), append(m.low, e.low), append(m.high, e.high)
		for item, at := range e.place {
			components.Row(k)[item] = float32(at + 1)
		}
		exact = exact && e.exact
	}
	m.Fitted = models.NewFitted(result, components, models.Summary{})
	summary, err := t.summarize(m)
	if err != nil {
		return nil, err
	}
	summary.Component, summary.Shares = "cluster", m.Weights
	summary.Facts = []models.Fact{
		{Name: "method", Text: string(t.Method)},
		{Name: "consensus", Text: map[bool]string{true: "the best for these dispersions", false: "found by local search"}[exact]},
		{Name: "prior", Text: fmt.Sprintf("dispersion %.3g, with the weight of %.3g", t.PriorDispersion, t.PriorWeight)},
	}
	m.Fitted = models.NewFitted(result, components, summary)
	return m, nil
}

// summarize goes by a prediction. A typical ranking is one that its cluster makes
// much likelier than chance does.
func (t *trainer) summarize(m *Model) (models.Summary, error) {
	s, sizes, row := models.NewSummarizer(t.set, t.Clusters), make([]int, t.Clusters), 0
	chance := make([]float64, t.items+1)
	for j := range t.items {
		chance[j+1] = chance[j] - math.Log(float64(t.items-j))
	}
	// The fit has checked the memory, but not for slices of the usual size.
	step := max(1<<20/t.Clusters, 1024)
	err := models.PredictSlicesOf(t.ctx, t.backend, m, t.set, step, models.PredictOptions{}, func(_ *data.Set, p *models.Prediction) error {
		for r, k := range p.Best {
			if informs(t.set, row) {
				lift := p.Columns[0].Values[r] - chance[len(t.set.Corpus.Doc(row))]
				s.Add(models.Part{Row: row, Component: int(k), Amount: rowWeight(t.set, row), Weight: p.Weights.Row(r)[k], Rank: float32(lift)})
				sizes[k]++
			}
			row++
		}
		return nil
	})
	if err == nil {
		t.NoticeEmpty(sizes)
	}
	return s.Summary(), err
}
