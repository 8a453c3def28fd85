package hdp

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// The discount is uniform on this range.
const leastDiscount, mostDiscount = 0.05, 0.95

// pitmanYor is the prior of ψ, of discount d and concentration c over V equally
// likely words. When word w has s[w] customers at t[w] tables, S and T in all,
//
//	p(s, t) = dᵀ · Γ(c/d+T)/Γ(c/d) · Γ(c)/Γ(c+S) · Π Stirling(s[w], t[w]; d) / Vᵀ
//
// Given ζ ~ Gamma(c/d+T) the words are independent, and ψ is proportional to
//
//	X[w] = Gamma(s[w] − d·t[w]) + a tempered stable variate of index d and time ζ/V
//
// which is the process's form as a normalised generalised gamma process.
type pitmanYor struct {
	Discount      float64 `json:"discount"`
	Concentration float64 `json:"concentration"`
	// Time is ζ, Mass is ΣX and Rest is a draw from Beta(c, S). They carry ζ over
	// to new customers, whose number may differ: see rescale.
	Time float64 `json:"time"`
	Mass float64 `json:"mass"`
	Rest float64 `json:"rest"`
}

func newPitmanYor(words int) pitmanYor {
	const d = 0.5
	c := float64(words) / 10
	return pitmanYor{Discount: d, Concentration: c, Time: c / d, Mass: c, Rest: 1}
}

func (p pitmanYor) valid() bool {
	return p.Discount >= leastDiscount && p.Discount <= mostDiscount && p.Concentration > 0 && p.Time > 0 && p.Mass > 0 && p.Rest >= 0
}

// rescale gives ζ its distribution for a new number of customers. With
// u ~ Gamma(S)/G, for the prior process's time ζ₀ and mass G, ζ is ζ₀·(1+u)ᵈ and
// ΣX is G·(1+u). Rest is the last 1/(1+u); this draws u afresh.
func (p *pitmanYor) rescale(r *rand.Rand, customers int64) {
	p.Time *= math.Pow(p.Rest+gamma(r, float64(customers))/p.Mass, p.Discount)
}

func gamma(r *rand.Rand, shape float64) float64 { return math.Exp(random.LogGamma(r, shape)) }

// update draws the tables of each word's customers, then d, c and ζ. It returns
// a draw of ψ, or else its mean given the tables.
func (p *pitmanYor) update(key random.Key, customers []int64, prior topic.GammaPrior, draw bool) []float64 {
	r, words := key.At(-1).Rand(), float64(len(customers))
	seats := newSeating(customers)
	all := seats.sizes.Sum()
	p.rescale(r, all)
	weight := p.Discount * p.Time / words
	tables, total := seats.draw(r, p.Discount, weight)

	opening := func(d, c float64) float64 { return float64(total)*math.Log(d) + topic.LogRiseOf(c/d, total) }
	p.Discount = random.Slice(r, p.Discount, 0.1, leastDiscount, mostDiscount, func(d float64) float64 {
		return opening(d, p.Concentration) + seats.logStirling(d, weight)
	})
	d := p.Discount
	p.Concentration = prior.Update(r, p.Concentration, func(c float64) float64 { return opening(d, c) - topic.LogRiseOf(c, all) })
	p.Time = gamma(r, p.Concentration/d+float64(total))
	rest := gamma(r, p.Concentration)
	p.Rest = rest / (rest + gamma(r, float64(all)))

	x := make([]float64, len(customers))
	parallel.Ranges(0, len(x), 1024, func(_, lo, hi int) {
		r := key.At(int64(lo)).Rand()
		for w := lo; w < hi; w++ {
			own := float64(customers[w]) - d*float64(tables[w])
			if !draw {
				x[w] = own + (p.Concentration+d*float64(total))/words
			} else if x[w] = temperedStable(r, d, p.Time/words); own > 0 {
				x[w] += gamma(r, own)
			}
		}
	})
	p.Mass = floats.Sum(x)
	floats.Scale(1/p.Mass, x)
	return x
}

// temperedStable draws the variate with the Laplace transform exp(−time·((1+λ)ᵈ − 1)).
// It sums short steps, each a stable variate x (by Kanter's formula) kept with probability e⁻ˣ.
func temperedStable(r *rand.Rand, d, time float64) (sum float64) {
	steps := math.Ceil(time)
	logStep := math.Log(time / steps)
	for steps > 0 {
		u := math.Pi * random.Key(r.Uint64()).Float()
		x := math.Sin(d*u) * math.Exp((logStep+(1-d)*math.Log(math.Sin((1-d)*u)/r.ExpFloat64())-math.Log(math.Sin(u)))/d)
		if x < r.ExpFloat64() {
			sum += x
			steps--
		}
	}
	return sum
}

// seating groups the words by their number of customers.
type seating struct {
	customers []int64
	sizes     kernels.Histogram
	// tally[i][t] counts the words of sizes[i] at t tables, and most is the largest t.
	tally [][]int64
	most  int
}

func newSeating(customers []int64) *seating {
	return &seating{customers: customers, sizes: kernels.HistogramOf(customers)}
}

// eachSize visits each size s with the values Stirling(s, t; d)·weightᵗ for t up
// to most, as row[t]·exp(logScale). The weight keeps the likely t in range.
func (s *seating) eachSize(d, weight float64, most int, visit func(i int, row []float64, logScale float64)) {
	row, logScale, seated := make([]float64, most+1), math.Log(weight), int64(1)
	row[1] = 1
	for i, b := range s.sizes {
		for ; seated < b.Value; seated++ {
			sum := 0.0
			for t := min(int64(most), seated+1); t > 0; t-- {
				row[t] = weight*row[t-1] + (float64(seated)-d*float64(t))*row[t]
				sum += row[t]
			}
			if sum > 1e30 || sum < 1e-30 {
				floats.Scale(1/sum, row)
				logScale += math.Log(sum)
			}
		}
		visit(i, row[:min(int64(most), b.Value)+1], logScale)
	}
}

// draw returns each word's number of tables t, with p(t) ∝ Stirling(s, t; d)·weightᵗ, and their total.
func (s *seating) draw(r *rand.Rand, d, weight float64) (tables []int64, total int64) {
	mean := weight / min(d, 1-d) // t − 1 has a lighter tail than a Poisson variate of this mean
	most := int(min(mean+8*math.Sqrt(mean)+16, float64(s.sizes[len(s.sizes)-1].Value)))
	cumulative, index := make([][]float64, len(s.sizes)), map[int64]int{}
	s.tally = make([][]int64, len(s.sizes))
	s.eachSize(d, weight, most, func(i int, row []float64, _ float64) {
		cumulative[i], s.tally[i] = floats.CumSum(make([]float64, len(row)), row), make([]int64, len(row))
		index[s.sizes[i].Value] = i
	})
	tables = make([]int64, len(s.customers))
	for w, n := range s.customers {
		if n == 0 {
			continue
		}
		i := index[n]
		sums := cumulative[i]
		t, _ := slices.BinarySearch(sums, (1-r.Float64())*sums[len(sums)-1])
		s.tally[i][t]++
		tables[w], total, s.most = int64(t), total+int64(t), max(s.most, t)
	}
	return tables, total
}

// logStirling returns Σ ln(Stirling(s[w], t[w]; d)·weightᵗ) for the drawn tables.
func (s *seating) logStirling(d, weight float64) (sum float64) {
	s.eachSize(d, weight, s.most, func(i int, row []float64, logScale float64) {
		for t, v := range row {
			if times := s.tally[i][t]; times > 0 {
				sum += float64(times) * (math.Log(v) + logScale)
			}
		}
	})
	return sum
}
