package kerneltest

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// checkAdam follows Kingma and Ba's Algorithm 1, with every seventh weight masked.
func checkAdam(t *testing.T, backend kernels.Backend) {
	r, shape := openNeural(t, backend, data.NewDense(1, 1), 1), kernels.Shape{Rows: 3, Cols: 5555}
	fill := func(at func(i int) float64) grid64 {
		return newGrid(shape.Rows, shape.Cols, func(i, j int) float64 { return at(i*shape.Cols + j) })
	}
	w, m := fill(func(i int) float64 { return math.Sin(float64(i)) }), fill(func(int) float64 { return 0 })
	v, mask := m, fill(func(i int) float64 { return float64(min(i%7, 1)) })
	step := kernels.Adam{Weights: r.tensor(shape, w), First: r.tensor(shape, m), Second: r.tensor(shape, v), Mask: r.tensor(shape, mask), Rate: 0.1}
	for step.Step = 1; step.Step <= 3; step.Step++ {
		g := fill(func(i int) float64 { return math.Cos(float64(i*step.Step)) * math.Pow(10, -float64(i%10)) })
		step.Gradient = r.tensor(shape, g)
		must(t, r.Update(step))
		m = m.each(func(i, j int, m float64) float64 { return 0.9*m + 0.1*g[i][j]*mask[i][j] })
		v = v.each(func(i, j int, v float64) float64 { return 0.999*v + 0.001*g[i][j]*g[i][j]*mask[i][j] })
		w = w.each(func(i, j int, w float64) float64 {
			n := float64(step.Step)
			return w - 0.1*m[i][j]/(1-math.Pow(0.9, n))/(math.Sqrt(v[i][j]/(1-math.Pow(0.999, n)))+1e-8)
		})
		closeGrids(t, "the weight", r.grid(step.Weights, shape.Rows), w, 2e-6)
	}
}

func checkNeuralDraws(t *testing.T, backend kernels.Backend) {
	const n = 20001
	r, shape := openNeural(t, backend, data.NewDense(1, 1), 1), kernels.Shape{Rows: 1, Cols: n}
	draw := func(keep float32, key random.Key) grid64 {
		normals, masks := r.tensor(shape, nil), r.tensor(shape, nil)
		must(t, r.Draw(normals, masks, keep, key))
		return grid64{r.grid(normals, 1)[0], r.grid(masks, 1)[0]}
	}
	a, b := draw(0.8, 1), draw(1, 2)
	closeGrids(t, "the draw", a, newGrid(2, n, func(mask, i int) float64 {
		return float64([2]float32{kernels.NormalDraw(1, i), kernels.MaskDraw(1, i, 0.8)}[mask])
	}), 1e-5)
	if slices.Min(b[1]) != 1 || slices.Max(b[1]) != 1 {
		t.Error("a mask that keeps everything is not all ones")
	}
	// Each is an error over its deviation for one draw.
	for name, z := range map[string]float64{
		"mean": stat.Mean(a[0], nil), "variance": (stat.Variance(a[0], nil) - 1) / math.Sqrt2, "kurtosis": stat.ExKurtosis(a[0], nil) / math.Sqrt(24),
		"masks' mean": (stat.Mean(a[1], nil) - 1) / 0.5, "masks' serial correlation": stat.Correlation(a[1][1:], a[1][:n-1], nil),
		"correlation of keys": stat.Correlation(a[0], b[0], nil), "correlation with the masks": stat.Correlation(a[0], a[1], nil),
	} {
		if !(math.Abs(z) < 4/math.Sqrt(n)) {
			t.Errorf("the %s is %.1f standard errors out", name, z*math.Sqrt(n))
		}
	}
}

func checkNeuralRefusals(t *testing.T, backend kernels.Backend) {
	r := openNeural(t, backend, data.NewDense(4, 3), 2)
	table, rows := r.tensor(kernels.Shape{Rows: 3, Cols: 5}, nil), r.tensor(kernels.Shape{Rows: 2, Cols: 5}, nil)
	in := []kernels.Tensor{table}
	layer, err := r.NewLayer(kernels.LayerSpec{Kind: kernels.EmbedLayer}, []kernels.Shape{table.Shape()})
	must(t, err)
	unselected := layer.Forward(rows, in)
	must(t, r.SetOrder([]int32{0, 1, 3}))
	must(t, r.Select(kernels.Batch{Rows: 2, Training: true}))
	_, noBatch := backend.OpenNeural(&data.Sparse{Cols: 1, Offsets: []int64{0, 0}}, 0)
	_, shortValues := r.NewTensor(table.Shape(), make([]float32, 2))
	_, wrongShape := r.NewLayer(kernels.LayerSpec{Kind: kernels.EmbedLayer}, []kernels.Shape{rows.Shape()})
	for name, err := range map[string]error{
		"a capacity of 0": noBatch, "too few values": shortValues, "a layer of the wrong shape": wrongShape, "no batch": unselected,
		"a row outside the counts":  r.SetOrder([]int32{4}),
		"a batch outside the order": r.Select(kernels.Batch{Start: 2, Rows: 2}),
		"a batch over the capacity": r.Select(kernels.Batch{Rows: 3}),
		"an output of another size": layer.Forward(table, in),
		"a missing tensor":          layer.Forward(rows, []kernels.Tensor{nil}),
		"backward before forward":   layer.Backward(in, rows, in),
		"a copy of another size":    table.CopyFrom(rows),
		"a short download":          table.Download(make([]float32, 2)),
		"an update of two sizes":    r.Update(kernels.Adam{Weights: table, Gradient: rows, First: table, Second: table, Step: 1}),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
