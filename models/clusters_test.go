package models_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// blobs draws rows around random centres, in columns of very different units.
// Cluster 0 has about half of the rows.
func blobs(rows, cols, clusters int) (*data.Set, models.Assignment) {
	rng := rand.New(rand.NewPCG(1, 2))
	centres := make([]float64, clusters*cols)
	for i := range centres {
		centres[i] = 3 * rng.NormFloat64()
	}
	m := data.NewDense(rows, cols)
	a := models.Assignment{Clusters: clusters, Labels: make([]int32, rows), Distances: make([]float32, rows)}
	for r := range rows {
		k := rng.IntN(clusters) * rng.IntN(2)
		a.Labels[r] = int32(k)
		for c := range cols {
			noise := rng.NormFloat64()
			m.Row(r)[c] = float32((centres[k*cols+c] + noise + 1e3) * math.Pow(10, float64(c%4-2)))
			a.Distances[r] += float32(noise * noise)
		}
	}
	return &data.Set{Dense: m}, a
}

func column(m *data.Dense, c int) []float64 {
	values := make([]float64, m.Rows)
	for r := range values {
		values[r] = float64(m.Row(r)[c])
	}
	return values
}

func TestClusterSummaryAgreesWithAllRows(t *testing.T) {
	for rows, tolerance := range map[int]float64{900: 1e-4, 200_000: 0.05} { // whole, and sampled
		set, a := blobs(rows, 5, 4)
		s := models.SummarizeClusters(set, a)
		near := func(what string, got float32, want, scale float64) {
			t.Helper()
			if !(math.Abs(float64(got)-want) <= tolerance*scale) {
				t.Errorf("%d rows: %s is %v, want %v", rows, what, got, want)
			}
		}
		for c := range set.Cols() {
			mean, spread := stat.PopMeanStdDev(column(set.Dense, c), nil)
			near("a mean", s.Clusters.Mean[c], mean, spread)
			near("a spread", s.Clusters.Spread[c], spread, spread)
		}
		locate := s.Clusters.Projection.Locator(set)
		for k, place := range s.Clusters.Places {
			var xs, ys []float64
			nearest := s.Typical[k][0].Row
			for r, label := range a.Labels {
				if int(label) == k {
					x, y := locate(r)
					xs, ys = append(xs, x), append(ys, y)
					if a.Distances[r] < a.Distances[nearest] {
						t.Fatalf("row %d is nearer to cluster %d than its most typical row", r, k)
					}
				}
			}
			if s.Clusters.Sizes[k] != len(xs) || s.Shares[k] != float64(len(xs))/float64(rows) {
				t.Errorf("cluster %d has size %d and share %v, but %d rows", k, s.Clusters.Sizes[k], s.Shares[k], len(xs))
			}
			n := float64(len(xs))
			near("x", place.X, stat.Mean(xs, nil), 1)
			near("y", place.Y, stat.Mean(ys, nil), 1)
			near("the variance of x", place.VarX, stat.PopVariance(xs, nil), 1)
			near("the covariance", place.CovXY, stat.Covariance(xs, ys, nil)*(n-1)/n, 1)
		}
	}
}

func TestProjectionIsThePrincipalPlaneOfTheMeans(t *testing.T) {
	set, a := blobs(1200, 6, 5)
	c := models.SummarizeClusters(set, a).Clusters
	means := mat.NewDense(a.Clusters, set.Cols(), nil)
	sizes := make([]float64, a.Clusters)
	for r, k := range a.Labels {
		sizes[k]++
		for j, v := range set.Dense.Row(r) {
			means.Set(int(k), j, means.At(int(k), j)+float64(v)/float64(c.Spread[j])/float64(c.Sizes[k]))
		}
	}
	var pc stat.PC
	var want mat.Dense
	pc.PrincipalComponents(means, sizes)
	pc.VectorsTo(&want)
	for j, axis := range c.Projection.Axes {
		cosine := 0.0
		for i, v := range axis {
			cosine += float64(v*c.Spread[i]) * want.At(i, j)
		}
		if !(math.Abs(math.Abs(cosine)-1) < 1e-3) {
			t.Errorf("axis %d has cosine %v with the principal component", j, cosine)
		}
	}
}

func TestOneOrTwoClustersStillFillAPlane(t *testing.T) {
	for clusters := 1; clusters <= 2; clusters++ {
		set, a := blobs(500, 5, clusters)
		if p := models.SummarizeClusters(set, a).Clusters.Places[0]; !(p.VarX > 0.01 && p.VarY > 0.01) {
			t.Errorf("%d clusters: the first is flat: %+v", clusters, p)
		}
	}
}

func TestEveryKindOfSetGivesTheSameClusterSummary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, clusters := rapid.IntRange(1, 6).Draw(t, "width"), rapid.IntRange(1, 5).Draw(t, "clusters")
		docs := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32Range(0, uint32(width-1)), 0, 6), 1, 12).Draw(t, "docs")
		a := models.Assignment{
			Clusters: clusters, Words: rapid.Bool().Draw(t, "words"),
			Labels: rapid.SliceOfN(rapid.Int32Range(-1, int32(clusters-1)), len(docs), len(docs)).Draw(t, "labels"),
		}
		sparse := &data.Set{Sparse: (&data.Set{Corpus: data.NewCorpus(width, docs...)}).Counts()}
		corpus, _ := sparse.Tokens()
		dense := data.NewDense(len(docs), width)
		for r, doc := range docs {
			for _, w := range doc {
				dense.Row(r)[w]++
			}
		}
		want := models.SummarizeClusters(sparse, a).Clusters
		if _, err := json.Marshal(want); err != nil {
			t.Fatal(err)
		}
		for _, set := range []*data.Set{{Corpus: corpus}, {Dense: dense}} {
			if got := models.SummarizeClusters(set, a).Clusters; !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, but from the sparse matrix %+v", got, want)
			}
		}
	})
}

func TestClusterSummaryCountsWeightsAndLabels(t *testing.T) {
	set := &data.Set{
		Dense:   &data.Dense{Rows: 4, Cols: 1, Values: []float32{0, 4, 10, 99}},
		Weights: []float32{3, 1, 4, 0}, Labels: []string{"a", "b", "b", "b"},
	}
	s := models.SummarizeClusters(set, models.Assignment{Clusters: 2, Labels: []int32{0, 0, 1, 1}})
	got := fmt.Sprint(s.Shares, s.ByLabel, s.Clusters.Mean, s.Clusters.Places)
	if want := "[0.5 0.5] [{a 1 [1 0]} {b 3 [0.2 0.8]}] [5.5] [{1 0 3 0 0} {10 0 0 0 0}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCosineClustersIgnoreLength(t *testing.T) {
	set := &data.Set{Dense: &data.Dense{Rows: 4, Cols: 2, Values: []float32{3, 4, 30, 40, 0, 1, 0, 7}}}
	c := models.SummarizeClusters(set, models.Assignment{Clusters: 2, Labels: []int32{0, 0, 1, 1}, Cosine: true}).Clusters
	if got, want := fmt.Sprintf("%.3f %.3f", c.Mean, c.Places[0].VarX), "[0.300 0.900] 0.000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkSummarizeClusters(b *testing.B) {
	for _, shape := range [][3]int{{4_000_000, 3, 16}, {1_000_000, 32, 64}, {200_000, 128, 1024}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			set, a := blobs(shape[0], shape[1], shape[2])
			for b.Loop() {
				models.SummarizeClusters(set, a)
			}
		})
	}
}
