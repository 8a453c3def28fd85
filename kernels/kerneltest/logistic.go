package kerneltest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// logitCase is a step's input on the host.
type logitCase struct {
	counts, logits  *data.Dense
	mean, precision []float64
}

// Logits checks a backend's logit step against conditionals that are integrated
// in float64. growth and the results are as for Products.
func Logits(t *testing.T, backend kernels.Backend, growth int) (results []float64) {
	rig := matrixRig{backend: backend, results: &results}
	for _, c := range []struct{ docs, topics, length int }{{400, 2, 1}, {300, 3, 12}, {130, 7, 150}, {50, 17, 0}, {67, 37, 60}, {10, 70, 9}, {60, 5, 200000}} {
		for _, exact := range []bool{false, true} {
			if exact && c.length > 50 {
				c.docs, c.length = c.docs/3, 50
			}
			t.Run(fmt.Sprintf("%d topics of %d tokens, exact %t", c.topics, c.length, exact), func(t *testing.T) {
				r := rig.with(t)
				r.checkConditionals(backend, r.drawLogitCase(c.docs*growth, c.topics, c.length), exact)
			})
		}
	}
	for _, exact := range []bool{false, true} {
		t.Run(fmt.Sprint("one round, exact ", exact), func(t *testing.T) { rig.with(t).checkOneRound(backend, 3000*growth, exact) })
		t.Run(fmt.Sprint("parts, exact ", exact), func(t *testing.T) { rig.with(t).checkLogitParts(backend, exact) })
	}
	t.Run("extremes", func(t *testing.T) { rig.with(t).checkLogitExtremes(backend) })
	t.Run("refusals", func(t *testing.T) { rig.with(t).checkLogitRefusals(backend) })
	return results
}

// drawLogitCase has a dense precision, and counts that are drawn from the logits.
func (r matrixRig) drawLogitCase(docs, topics, length int) logitCase {
	c := logitCase{data.NewDense(docs, topics), r.uniform(docs, topics, -3, 3), num.Convert[float64](r.uniform(1, topics, -1, 1).Values), make([]float64, topics*topics)}
	u := num.Convert[float64](r.uniform(1, topics, -0.8, 0.8).Values)
	for i := range topics {
		floats.AddScaled(c.precision[i*topics:][:topics], u[i]*min(1, 8/float64(topics)), u)
		c.precision[i*topics+i] += 0.3 + r.rand.Float64()
	}
	for d := range docs {
		shares, left := softmax(num.Convert[float64](c.logits.Row(d))), r.rand.Float64()
		for k, share := range shares { // systematic sampling
			n := math.Floor(left + share*float64(length))
			c.counts.Row(d)[k], left = float32(n), left+share*float64(length)-n
		}
	}
	return c
}

func softmax(logits []float64) []float64 {
	shares, total := make([]float64, len(logits)), floats.LogSumExp(logits)
	for k, logit := range logits {
		shares[k] = math.Exp(logit - total)
	}
	return shares
}

// step runs s on a case, checks the mixtures and the total, and returns the new logits.
func (r matrixRig) step(backend kernels.Backend, c logitCase, s kernels.LogitStep) []float64 {
	topics := c.logits.Cols
	start := r.uniform(c.logits.Rows, topics, 0, 1)
	s.Counts, s.Logits, s.Mixtures, s.Total = r.put(c.counts), r.put(c.logits), r.put(start), r.put(start)
	s.Prior = kernels.NewNormalPrior(c.mean, c.precision)
	must(r.T, backend.DrawLogits(s))
	logits, mixtures, total := r.fetch(s.Logits), r.fetch(s.Mixtures), r.fetch(s.Total)
	for at := 0; at < len(logits); at += topics {
		for k, want := range softmax(logits[at:][:topics]) {
			if i := at + k; !(math.Abs(mixtures[i]/want-1) < 2e-5 && math.Abs(total[i]-float64(start.Values[i])-want) < 2e-5 && math.Abs(logits[i]) <= kernels.MaxLogit) {
				r.Fatalf("value %d has the logit %g, the share %g and the total %g; want the share %g", i, logits[i], mixtures[i], total[i], want)
			}
		}
	}
	if !slices.Equal(r.fetch(s.Counts), num.Convert[float64](c.counts.Values)) {
		r.Error("the counts changed")
	}
	// Padding that is not zero would show in a product.
	sums, err := backend.Gram(s.Mixtures, s.Mixtures)
	must(r.T, err)
	if !(math.Abs(floats.Sum(sums)/float64(c.logits.Rows)-1) < 1e-4) {
		r.Errorf("the mixtures' Gram matrix sums to %g", floats.Sum(sums))
	}
	return logits
}

// conditional tabulates the distribution function of η[k] in document d, given the rest of eta.
func (c logitCase) conditional(d, k int, eta []float64) (grid, below []float64) {
	const points = 64
	topics, counts := len(eta), num.Convert[float64](c.counts.Row(d))
	length, row := floats.Sum(counts), c.precision[k*topics:][:topics]
	var rest, pull float64
	for j, v := range eta {
		if j != k {
			rest, pull = rest+math.Exp(v), pull+row[j]*(v-c.mean[j])
		}
	}
	logDensity := func(x float64) float64 {
		return counts[k]*x - length*math.Log(rest+math.Exp(x)) - (x-c.mean[k])*(pull+row[k]*(x-c.mean[k])/2)
	}
	// Each pass keeps the part of the grid that is within e^−12 of the peak.
	grid, below = floats.Span(make([]float64, points), -kernels.MaxLogit, kernels.MaxLogit), make([]float64, points)
	logs := make([]float64, points)
	for {
		for i, x := range grid {
			logs[i] = logDensity(x)
		}
		peak := floats.Max(logs)
		floats.AddConst(-peak, logs)
		lo := slices.IndexFunc(logs, func(v float64) bool { return v > -12 })
		hi := points - 1
		for logs[hi] <= -12 {
			hi--
		}
		if hi-lo > points/2 {
			break
		}
		floats.Span(grid, grid[max(lo-1, 0)], grid[min(hi+1, points-1)])
	}
	for i := 1; i < points; i++ {
		below[i] = below[i-1] + math.Exp((logs[i-1]+logs[i])/2)
	}
	floats.Scale(1/below[points-1], below)
	return grid, below
}

// interpolate reads a table of rising values at x.
func interpolate(from, to []float64, x float64) float64 {
	i, _ := slices.BinarySearch(from, x)
	if i == 0 || i == len(from) {
		return to[min(i, len(from)-1)]
	}
	return to[i-1] + (to[i]-to[i-1])*(x-from[i-1])/(from[i]-from[i-1])
}

// checkConditionals makes so many rounds that each logit is a draw from its
// conditional, given the new logits before it and the old ones after it.
func (r matrixRig) checkConditionals(backend kernels.Backend, c logitCase, exact bool) {
	after, topics := r.step(backend, c, kernels.LogitStep{Rounds: 30, Exact: exact, Key: 5}), c.logits.Cols
	var ranks []float64
	for d := range c.logits.Rows {
		eta := num.Convert[float64](c.logits.Row(d))
		for k := range eta {
			grid, below := c.conditional(d, k, eta)
			eta[k] = after[d*topics+k]
			ranks = append(ranks, interpolate(grid, below, eta[k]))
		}
	}
	r.expectUniform(ranks)
}

// checkOneRound starts the first logit in its conditional. A single round must
// leave it there, and far from where it was.
func (r matrixRig) checkOneRound(backend kernels.Backend, docs int, exact bool) {
	c := r.drawLogitCase(docs, 2, 0)
	kinds := [][2]float32{{0, 1}, {1, 1}, {0, 40}, {2, 30}, {9, 0}}
	var grids, tables [5][]float64
	before, after := make([]float64, docs), make([]float64, docs)
	for d := range docs {
		i := d % len(kinds)
		copy(c.counts.Row(d), kinds[i][:])
		if d == i {
			grids[i], tables[i] = c.conditional(d, 0, []float64{0, 2})
		}
		before[d] = r.rand.Float64()
		copy(c.logits.Row(d), []float32{float32(interpolate(tables[i], grids[i], before[d])), 2})
	}
	logits := r.step(backend, c, kernels.LogitStep{Rounds: 1, Exact: exact, Key: 6})
	for d := range docs {
		after[d] = interpolate(grids[d%len(kinds)], tables[d%len(kinds)], logits[2*d])
	}
	r.expectUniform(after)
	if memory := stat.Correlation(before, after, nil); !(memory < 0.6) {
		r.Errorf("the correlation across a round is %g", memory)
	}
}

// expectUniform tests the first four Legendre moments of values that should be
// uniform on (0, 1), and the correlation of neighbours.
func (r matrixRig) expectUniform(values []float64) {
	var sums [5]float64
	last := 0.0
	for _, v := range values {
		x := 2*v - 1
		floats.Add(sums[:], []float64{x * math.Sqrt(3), (3*x*x - 1) / 2 * math.Sqrt(5), (5*x*x - 3) * x / 2 * math.Sqrt(7), ((35*x*x-30)*x*x + 3) / 8 * 3, 3 * x * last})
		last = x
	}
	for i, sum := range sums {
		if z := sum / math.Sqrt(float64(len(values))); !(math.Abs(z) < 4.5) {
			r.Errorf("statistic %d of %d ranks is %.1f standard errors off", i, len(values), z)
		}
	}
}

func (r matrixRig) checkLogitParts(backend kernels.Backend, exact bool) {
	const docs, topics, cut = 75, 9, 6
	c, s := r.drawLogitCase(docs, topics, 20), kernels.LogitStep{Rounds: 2, Exact: exact, Key: 8, FirstDoc: 1 << 33}
	whole := r.step(backend, c, s)
	c.counts, c.logits = c.counts.Slice(cut, docs), c.logits.Slice(cut, docs)
	s.FirstDoc += cut
	keyed := kernels.LogitStep{Rounds: 2, Exact: exact, Keys: make([]random.Key, docs-cut)}
	for d := range keyed.Keys {
		keyed.Keys[d] = s.KeyOf(d)
	}
	if !slices.Equal(r.step(backend, c, s), whole[cut*topics:]) || !slices.Equal(r.step(backend, c, keyed), whole[cut*topics:]) {
		r.Error("a part of the documents draws otherwise than the whole")
	}
	if s.Key++; slices.Equal(r.step(backend, c, s), whole[cut*topics:]) {
		r.Error("another key gives the same draws")
	}
}

// checkLogitExtremes leaves the judging to step: all must stay finite and in range.
func (r matrixRig) checkLogitExtremes(backend kernels.Backend) {
	for _, topics := range []int{1, 2, 6} {
		for _, scale := range []float64{1e-9, 1, 1e9} {
			c := r.drawLogitCase(8, topics, 5)
			floats.Scale(scale, c.precision)
			c.counts.Row(0)[0] = data.MaxDocTokens
			clear(c.logits.Row(1))
			for i := 2 * topics; i < len(c.logits.Values); i++ {
				c.logits.Values[i] = kernels.MaxLogit * float32(2*r.rand.IntN(2)-1)
			}
			r.step(backend, c, kernels.LogitStep{Rounds: 2})
		}
	}
}

func (r matrixRig) checkLogitRefusals(backend kernels.Backend) {
	c := r.drawLogitCase(2, 3, 4)
	for name, spoil := range map[string]func(*kernels.LogitStep){
		"no rounds":      func(s *kernels.LogitStep) { s.Rounds = 0 },
		"no counts":      func(s *kernels.LogitStep) { s.Counts = nil },
		"no prior":       func(s *kernels.LogitStep) { s.Prior = nil },
		"a NaN":          func(s *kernels.LogitStep) { s.Prior.Weights[1] = float32(math.NaN()) },
		"no precision":   func(s *kernels.LogitStep) { s.Prior.Precisions[2] = 0 },
		"too few keys":   func(s *kernels.LogitStep) { s.Keys = []random.Key{1} },
		"a factor twice": func(s *kernels.LogitStep) { s.Total = s.Mixtures },
		"a small total":  func(s *kernels.LogitStep) { s.Total = r.put(data.NewDense(1, 3)) },
	} {
		s := kernels.LogitStep{Counts: r.put(c.counts), Logits: r.put(c.logits), Mixtures: r.put(c.logits), Prior: kernels.NewNormalPrior(c.mean, c.precision), Rounds: 1}
		if spoil(&s); backend.DrawLogits(s) == nil {
			r.Errorf("a step with %s was accepted", name)
		}
	}
}

// BenchmarkLogits times a step of one round on documents of 300 tokens. wait
// returns when the backend has finished.
func BenchmarkLogits(b *testing.B, backend kernels.Backend, docs, topics int, wait func() error) {
	c := matrixRig{}.with(nil).drawLogitCase(docs, topics, 300)
	var open kernels.Closers
	put := func(m *data.Dense) kernels.Factor {
		f, err := kernels.UploadFactor(backend, m)
		if err != nil {
			b.Fatal(err)
		}
		open.Add(f)
		return f
	}
	s := kernels.LogitStep{Counts: put(c.counts), Logits: put(c.logits), Mixtures: put(c.logits), Prior: kernels.NewNormalPrior(c.mean, c.precision), Rounds: 1}
	for b.Loop() {
		s.Key++
		if err := errors.Join(backend.DrawLogits(s), wait()); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(docs*topics)*float64(b.N)/b.Elapsed().Seconds(), "logits/s")
	if err := open.Close(); err != nil {
		b.Fatal(err)
	}
}
