package mallows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/mixture"
)

// Model is a fitted mixture. Components holds each item's position, from 1, in
// each cluster's consensus, and Order gives the rest. Its fields are for reading.
type Model struct {
	*models.Fitted
	// Weights sum to 1, and descend.
	Weights     []float64
	WeightPrior mixture.WeightPrior

	// low and high are the ends of the intervals of the clusters' values.
	clusters, low, high []cluster
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Order implements models.Orderer.
func (m *Model) Order(k int) (o models.Order) {
	c, low, high := m.clusters[k], m.low[k], m.high[k]
	for _, item := range inverse(c.place) {
		o.Items = append(o.Items, models.Placed{Item: m.Schema.Column(int(item)), Column: int(item), Low: int(low.place[item]) + 1, High: int(high.place[item]) + 1})
	}
	for j, theta := range c.theta {
		o.Dispersions = append(o.Dispersions, models.Interval{Mean: float32(theta), Low: float32(low.theta[j]), High: float32(high.theta[j])})
	}
	return o
}

// Predict gives each ranking's likeliest cluster, its responsibilities and the
// columns "log_probability" and "places". An empty ranking has the cluster -1, and
// the weights as its responsibilities. Positions beyond those fitted have the last
// fitted dispersion. It runs on the host, where scoring a ranking once costs less
// than listing its features would.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if err := cmp.Or(ctx.Err(), set.ValidateRankings(), m.CheckColumns(set)); err != nil {
		return nil, err
	}
	if opts.TokenTopics {
		return nil, models.ErrNoTokenTopics
	}
	rows, longest := set.Rows(), 0
	logs, lengths := make([]float64, rows), make([]float64, rows)
	p := &models.Prediction{
		Best: make([]int32, rows), Weights: data.NewDense(rows, m.Size()),
		Columns: []models.Column{{Name: "log_probability", Values: logs}, {Name: "places", Values: lengths}},
	}
	for r := range rows {
		lengths[r], longest = float64(len(set.Corpus.Doc(r))), max(longest, len(set.Corpus.Doc(r)))
	}
	scorers := m.scorers(longest)
	parallel.Ranges(kernels.HostThreads(backend), rows, 512, func(_, lo, hi int) {
		scores, taken := make([]float64, m.Size()), make([]uint64, (set.Cols()+63)/64)
		for r := lo; r < hi; r++ {
			for k, s := range scorers {
				scores[k] = s.score(set.Corpus.Doc(r), taken)
			}
			p.Best[r], logs[r] = int32(floats.MaxIdx(scores)), floats.LogSumExp(scores)
			for k, score := range scores {
				p.Weights.Row(r)[k] = float32(math.Exp(score - logs[r]))
			}
			if lengths[r] == 0 {
				p.Best[r], logs[r] = -1, 0
			}
		}
	})
	return p, nil
}

// scorer is a cluster that is ready for rankings up to some length.
type scorer struct {
	cluster
	// base is the log of the weight, less the log normalisers of a ranking of each length.
	base []float64
}

func (m *Model) scorers(longest int) []scorer {
	all := make([]scorer, m.Size())
	for k, c := range m.clusters {
		s := scorer{cluster{c.place, make([]float64, longest)}, []float64{math.Log(m.Weights[k])}}
		for j := range longest {
			s.theta[j] = c.theta[min(j, len(c.theta)-1)]
			s.base = append(s.base, s.base[j]-logNormaliser(s.theta[j], len(c.place)-j))
		}
		all[k] = s
	}
	return all
}

// score returns the log probability of the cluster and a ranking. taken has a bit for each place.
func (s scorer) score(ranking []uint32, taken []uint64) float64 {
	sum := s.base[len(ranking)]
	if len(taken) > len(ranking) { // A short list of many items is quicker to compare with itself.
		for j, item := range ranking {
			skips := s.place[item]
			for _, earlier := range ranking[:j] {
				skips += (s.place[earlier] - s.place[item]) >> 31
			}
			sum -= s.theta[j] * float64(skips)
		}
		return sum
	}
	clear(taken)
	for j, item := range ranking {
		at := uint32(s.place[item])
		word, bit := at/64, uint64(1)<<(at%64)
		skips := int(at) - bits.OnesCount64(taken[word]&(bit-1))
		for _, earlier := range taken[:word] {
			skips -= bits.OnesCount64(earlier)
		}
		taken[word] |= bit
		sum -= s.theta[j] * float64(skips)
	}
	return sum
}

// Score returns the mean log probability of a ranking, as "log_likelihood".
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	if err := set.ValidateRankings(); err != nil {
		return nil, err
	}
	sum := 0.0
	err := models.PredictSlices(ctx, backend, m, set, models.PredictOptions{}, func(rows *data.Set, p *models.Prediction) error {
		for r, v := range p.Columns[0].Values {
			sum += rowWeight(rows, r) * v
		}
		return nil
	})
	total := mixture.TotalWeight(set)
	if err != nil || total == 0 {
		return nil, cmp.Or(err, mixture.ErrNoRows)
	}
	return []models.Score{{Name: "log_likelihood", Value: sum / total}}, nil
}

// Tables gives each item's position and each position's dispersion, with their intervals.
func (m *Model) Tables() []models.Table {
	items, positions := m.Schema.Width, len(m.clusters[0].theta)
	consensus := models.Table{Name: "consensus", Title: "Each item’s position in the consensus, with its 90% interval", Header: []string{"item"}, Values: data.NewDense(items, 3*m.Size())}
	dispersions := models.Table{Name: "dispersions", Title: "Each position’s dispersion, with its 90% interval", Header: []string{"position"}, Values: data.NewDense(positions, 3*m.Size())}
	// The items come in order of their best place in any cluster.
	order, best := inverse(m.clusters[0].place), slices.Clone(m.clusters[0].place)
	for _, c := range m.clusters {
		for item, at := range c.place {
			best[item] = min(best[item], at)
		}
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(best[a], best[b]) })
	for k := range m.clusters {
		for i, c := range []cluster{m.clusters[k], m.low[k], m.high[k]} {
			heading := fmt.Sprintf("%s_%d%s", m.Summary.Component, k, [...]string{"", "_low", "_high"}[i])
			consensus.Header, dispersions.Header = append(consensus.Header, heading), append(dispersions.Header, heading)
			for r, item := range order {
				consensus.Values.Row(r)[3*k+i] = float32(c.place[item] + 1)
			}
			for j, theta := range c.theta {
				dispersions.Values.Row(j)[3*k+i] = float32(theta)
			}
		}
	}
	for _, item := range order {
		consensus.Names = append(consensus.Names, m.Schema.Column(int(item)))
	}
	for j := range positions {
		dispersions.Names = append(dispersions.Names, strconv.Itoa(j+1))
	}
	return []models.Table{consensus, dispersions}
}

const (
	dispersionsMember = "dispersions"
	positionsMember   = "position_intervals"
)

// Encode stores the weights, the dispersions and the intervals.
func (m *Model) Encode(f *modelfile.File) {
	mixture.EncodeWeights(f, m.Weights, m.WeightPrior)
	var thetas []float64
	var positions []int32
	for k, c := range m.clusters {
		thetas = append(thetas, slices.Concat(c.theta, m.low[k].theta, m.high[k].theta)...)
		for _, at := range slices.Concat(m.low[k].place, m.high[k].place) {
			positions = append(positions, at+1)
		}
	}
	modelfile.Put(f, dispersionsMember, thetas, m.Size(), 3, len(m.clusters[0].theta))
	modelfile.Put(f, positionsMember, positions, m.Size(), 2, m.Schema.Width)
}

var errNotOrders = errors.New("its centres are not orders of its items, or its dispersions are out of range")

func inRange(theta float64) bool { return theta >= 0 && theta <= maxDispersion }

func (c cluster) validate() error {
	seen := make([]bool, len(c.place))
	for _, at := range c.place {
		if at < 0 || int(at) >= len(seen) || seen[at] {
			return errNotOrders
		}
		seen[at] = true
	}
	if len(c.theta) == 0 || len(c.theta) >= len(c.place) || floats.Count(inRange, c.theta) < len(c.theta) {
		return errNotOrders
	}
	return nil
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m, items := &Model{Fitted: fitted}, fitted.Schema.Width
	m.Weights, m.WeightPrior, err = mixture.DecodeWeights(f, m.Size())
	thetas, thetaErr := modelfile.Get[float64](f, dispersionsMember, m.Size(), 3, -1)
	places, placeErr := modelfile.Get[int32](f, positionsMember, m.Size(), 2, items)
	if err := errors.Join(err, thetaErr, placeErr); err != nil {
		return nil, err
	}
	if m.Schema.Rankings == nil || floats.Count(inRange, thetas) < len(thetas) || slices.Min(places) < 1 || int(slices.Max(places)) > items {
		return nil, errNotOrders
	}
	for i := range places {
		places[i]--
	}
	positions := len(thetas) / (3 * m.Size())
	for k := range m.Size() {
		theta := func(i int) []float64 { return thetas[(3*k+i)*positions:][:positions] }
		c := cluster{theta: theta(0)}
		for _, position := range m.Components.Row(k) {
			c.place = append(c.place, int32(min(max(position, 0), float32(items+1)))-1)
		}
		if err := c.validate(); err != nil {
			return nil, err
		}
		m.clusters = append(m.clusters, c)
		m.low, m.high = append(m.low, cluster{places[2*k*items:][:items], theta(1)}), append(m.high, cluster{places[(2*k+1)*items:][:items], theta(2)})
	}
	return m, nil
}
