package spectral

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/internal/random"
)

type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// solve iterates to a tolerance. The solver's factors are garbage on the CPU.
func solve(t failer, g graph, components [][]int32, regularization float64, k int, tolerance float64) *solver {
	s, err := newSolver(cpu.New(1), newLaplacian(g, components, regularization, 1), k)
	must(t, err)
	must(t, s.start(random.New(1, "test")))
	for step := 0; s.Error > tolerance; step++ {
		if must(t, s.step(tolerance)); step == 100 {
			t.Fatal("no convergence:", s.estimates)
		}
	}
	return s
}

func TestEigenpairsAgreeWithADenseDecomposition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, r := rapid.IntRange(3, 90).Draw(t, "nodes"), random.New(rapid.Uint64().Draw(t, "seed"), "links").Rand()
		a, reach := mat.NewSymDense(n, nil), rapid.SampledFrom([]int{1, 3, n - 1}).Draw(t, "reach")
		for range n * rapid.IntRange(1, 4).Draw(t, "density") {
			i := r.IntN(n)
			a.SetSym(i, (i+1+r.IntN(min(reach, n-1)))%n, float64(1+r.IntN(9)))
		}
		degrees := make([]float64, n)
		g, err := newGraph(n, func(visit func(a, b int, weight float32)) {
			for i := range n * n {
				if w := a.At(i/n, i%n); w > 0 {
					visit(i/n, i%n, float32(w/2)) // Both directions add up.
				}
			}
		})
		must(t, err)
		for i := range n * n {
			degrees[i/n] += a.At(i/n, i%n)
		}
		var nodes []int32
		var components [][]int32
		for _, c := range g.components() {
			if len(c) > 1 && len(components) < 8 {
				components, nodes = append(components, c), append(nodes, c...)
			}
		}
		mean := 0.0
		for _, node := range nodes {
			mean += degrees[node] / float64(len(nodes))
		}
		regularization := rapid.SampledFrom([]float64{0, 1}).Draw(t, "regularization")
		dense := mat.NewSymDense(len(nodes), nil)
		for i, u := range nodes {
			for j, v := range nodes {
				dense.SetSym(i, j, -a.At(int(u), int(v))/math.Sqrt((degrees[u]+regularization*mean)*(degrees[v]+regularization*mean)))
			}
			dense.SetSym(i, i, 1)
		}
		var e mat.EigenSym
		e.Factorize(dense, false)
		k := rapid.IntRange(len(components), min(len(nodes), 14)).Draw(t, "k")
		s := solve(t, g, components, regularization, k, 1e-3)
		vectors, err := s.vectors()
		must(t, err)
		v := mat.NewDense(len(nodes), k, nil)
		for i, value := range vectors.Values {
			v.Set(i/k, i%k, float64(value))
		}
		var gram mat.Dense
		gram.Mul(v.T(), v)
		for j, want := range e.Values(nil)[:k] {
			var residual mat.VecDense
			residual.MulVec(dense, v.ColView(j))
			residual.AddScaledVec(&residual, -want, v.ColView(j))
			gram.Set(j, j, gram.At(j, j)-1)
			if got := s.unscaled(s.Values[j]); !(math.Abs(got-want) < 2e-5 && residual.Norm(2) < 3e-3) {
				t.Fatalf("eigenvalue %d is %g, not %g, with the residual %g", j, got, want, residual.Norm(2))
			}
		}
		if !(gram.Norm(2) < 1e-4) {
			t.Fatalf("the vectors are %g from orthonormal", gram.Norm(2))
		}
	})
}

func TestARingConverges(t *testing.T) {
	const n, k = 4000, 5
	g, err := newGraph(n, func(visit func(a, b int, weight float32)) {
		for node := range n {
			visit(node, (node+1)%n, 1)
		}
	})
	must(t, err)
	s := solve(t, g, g.components(), 0, k, 0.01)
	for j, value := range s.Values[:k] {
		if got, want := s.unscaled(value), 1-math.Cos(2*math.Pi*float64((j+1)/2)/n); !(math.Abs(got-want) < 0.01*want+1e-7) {
			t.Errorf("eigenvalue %d is %g, not %g", j, got, want)
		}
	}
	if s.products > n { // Plain iteration would take about n².
		t.Errorf("it took %d products", s.products)
	}
}
