package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// cloud is a kind of generated points.
type cloud string

const (
	// plainCloud is standard normal, which has many near ties.
	plainCloud cloud = "normal"
	// offsetCloud adds 1e4 to every value.
	offsetCloud cloud = "offset"
	// gridCloud has small whole numbers, so distances are exact and often equal.
	gridCloud cloud = "grid"
	// tightCloud has a few blobs that are 1e4 times smaller than their spacing,
	// so that only exact distances tell centres in one blob apart.
	tightCloud cloud = "tight"
	// strayCloud has some rows, and so some centres, up to 1e9 times too far out.
	strayCloud cloud = "stray"
	// distantCloud is standard normal, with first centres up to 1,000 times too far out.
	distantCloud cloud = "distant"
	// planeCloud has rows whose values add up to nearly 0, by 1 to 4 digits.
	planeCloud cloud = "plane"
	// tinyCloud is standard normal times 1e-9.
	tinyCloud cloud = "tiny"
)

type kmeansCase struct {
	rows, cols, clusters int
	cloud                cloud
	sparse, weighted     bool
}

func (c kmeansCase) String() string {
	name := fmt.Sprintf("%s %dx%d k=%d", c.cloud, c.rows, c.cols, c.clusters)
	if c.sparse {
		name += " sparse"
	}
	if c.weighted {
		name += " weighted"
	}
	return name
}

// The sizes lie on and beside the edges of vectors, tiles, warps and blocks.
var kmeansCases = []kmeansCase{
	{1, 1, 1, plainCloud, false, false},
	{1, 5, 3, plainCloud, false, false},
	{97, 1, 5, gridCloud, false, true},
	{131, 2, 64, offsetCloud, false, false},
	{1601, 3, 16, plainCloud, false, true},
	{200, 3, 65, gridCloud, false, false},
	{129, 4, 7, strayCloud, false, false},
	{127, 5, 1, plainCloud, false, false},
	{90, 6, 3, distantCloud, false, false},
	{161, 7, 2, gridCloud, false, true},
	{257, 16, 17, offsetCloud, false, false},
	{150, 17, 33, tightCloud, false, false},
	{385, 9, 24, strayCloud, false, true},
	{130, 32, 64, tinyCloud, false, false},
	{290, 64, 64, plainCloud, false, false},
	{140, 12, 200, gridCloud, false, false},
	{95, 65, 129, offsetCloud, false, true},
	{49, 132, 15, plainCloud, false, false},
	{33, 1031, 66, plainCloud, false, false},
	{3, 1, 2, gridCloud, true, false},
	{101, 37, 9, gridCloud, true, true},
	{70, 300, 33, plainCloud, true, false},
	{67, 90, 131, plainCloud, true, true},
}

func (c kmeansCase) value(r *rand.Rand, row, col int) float32 {
	switch v := r.NormFloat64(); {
	case c.sparse && (r.IntN(5) > 0 || row%23 == 1):
		return 0
	case c.cloud == offsetCloud:
		return float32(v + 1e4)
	case c.cloud == gridCloud:
		return float32(math.Round(v))
	case c.cloud == tightCloud:
		return float32(v*1e-4 + float64((row%3+col)%3))
	case c.cloud == strayCloud && row%128 == 2:
		return float32(v * math.Pow(1e3, float64(1+row/128%3)))
	case c.cloud == tinyCloud:
		return float32(v * 1e-9)
	default:
		return float32(v)
	}
}

// kmeansData is a case's points, a dense copy of them, and centres.
type kmeansData struct {
	kmeansCase
	points     kernels.Points
	x, centres *data.Dense
	random     *rand.Rand
}

func (c kmeansCase) generate() *kmeansData {
	d := &kmeansData{kmeansCase: c, x: data.NewDense(c.rows, c.cols), random: random.New(0, c.String()).Rand()}
	for i := range d.x.Values {
		d.x.Values[i] = c.value(d.random, i/c.cols, i%c.cols)
	}
	for r := 0; c.cloud == planeCloud && r < c.rows; r++ {
		row := d.x.Row(r)
		row[0] *= float32(math.Pow(10, -1-3*d.random.Float64()))
		for _, v := range row[1:] {
			row[0] -= v
		}
	}
	if c.sparse {
		d.points.Sparse = (&data.Set{Dense: d.x}).Counts()
	} else {
		d.points.Dense = &data.Dense{Rows: c.rows, Cols: c.cols, Values: slices.Clone(d.x.Values)}
	}
	for r := 0; c.weighted && r < c.rows; r++ {
		d.points.Weights = append(d.points.Weights, []float32{1, 0, 0.3, 7, 1e3}[d.random.IntN(5)])
	}
	d.drawCentres(c.clusters)
	return d
}

// drawCentres makes fresh points, but that centre 1 is a row and the last repeats the first.
func (d *kmeansData) drawCentres(clusters int) {
	d.centres = data.NewDense(clusters, d.cols)
	for i := range d.centres.Values {
		d.centres.Values[i] = d.value(d.random, i/d.cols%5*129, i%d.cols)
		if d.cloud == distantCloud {
			d.centres.Values[i] *= []float32{1000, 5, 100}[i/d.cols%3]
		}
	}
	if clusters > 3 {
		copy(d.centres.Row(1), d.x.Row(2%d.rows))
		copy(d.centres.Row(clusters-1), d.centres.Row(0))
	}
}

// distance is the reference: Σ(x−c)² in float64, and the error allowed in it.
func (d *kmeansData) distance(row int, centre []float32) (exact, allowed float64) {
	var squares float64
	for j, v := range d.x.Row(row) {
		x, c := float64(v), float64(centre[j])
		exact, squares = exact+(x-c)*(x-c), squares+x*x+c*c
	}
	if d.sparse {
		return exact, 1.1 * kernels.SparseZero * squares
	}
	return exact, 2e-6 * exact
}

// nearest returns the reference's first nearest centre of a row.
func (d *kmeansData) nearest(row int) (label int32, least, allowed float64) {
	least = math.Inf(1)
	for k := range d.centres.Rows {
		if exact, room := d.distance(row, d.centres.Row(k)); exact < least {
			label, least, allowed = int32(k), exact, room
		}
	}
	return label, least, allowed
}
