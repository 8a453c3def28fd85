package cpu

import (
	"math"

	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ./gen/solve -out solve_gen_amd64.s -stubs solve_gen_amd64.go -pkg cpu

// systems is one value of each of a batch of systems, which are solved in step,
// one to a vector lane.
type systems = [maxLanes]float32

// eliminateFunc sets, in each lane, out = (out − Σ a[p·aStep]·b[p]) · scale.
type eliminateFunc func(out, scale *systems, a []systems, aStep int, b []systems)

var eliminators = map[ISA]eliminateFunc{Portable: eliminatePortable}

func eliminatePortable(out, scale *systems, a []systems, aStep int, b []systems) {
	sum := *out
	for p := range b {
		x, y := &a[p*aStep], &b[p]
		for lane := range sum {
			sum[lane] -= x[lane] * y[lane]
		}
	}
	for lane, v := range sum {
		out[lane] = v * scale[lane]
	}
}

var unitSystems = systems{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

// systemBatch is regressions on n unknowns. Its matrices are (n+1) × (n+1), and
// only their lower triangles count. The last row stands for the target.
type systemBatch struct {
	n         int
	eliminate eliminateFunc
	// moments are the data's alone. factor holds the precision above the right-hand
	// side, until factorize puts L there, below its diagonal, above L⁻¹·right.
	moments, factor []systems
	// inverses are those of L's diagonal.
	inverses []systems
}

func newSystemBatch(isa ISA, n int) *systemBatch {
	size := (n + 1) * (n + 1)
	return &systemBatch{n, eliminators[isa], largeSlice[systems](size), largeSlice[systems](size), largeSlice[systems](n)}
}

// row returns row i of one of the batch's matrices.
func (b *systemBatch) row(m []systems, i int) []systems { return m[i*(b.n+1):][:b.n+1] }

// factorize goes by columns, whose entries do not wait for each other.
func (b *systemBatch) factorize() {
	for j := range b.n {
		top := b.row(b.factor, j)
		pivot := top[j]
		b.eliminate(&pivot, &unitSystems, top, 1, top[:j])
		for lane, v := range pivot {
			b.inverses[j][lane] = 1 / float32(math.Sqrt(float64(max(v, kernels.LeastPivot*top[j][lane]))))
		}
		for i := j + 1; i <= b.n; i++ {
			row := b.row(b.factor, i)
			b.eliminate(&row[j], &b.inverses[j], row, 1, top[:j])
		}
	}
}

// substitute multiplies the last row of factor by L⁻ᵀ.
func (b *systemBatch) substitute() {
	x := b.row(b.factor, b.n)
	for i := b.n - 1; i >= 0; i-- {
		b.eliminate(&x[i], &b.inverses[i], b.factor[(i+1)*(b.n+1)+i:], b.n+1, x[i+1:b.n])
	}
}

// squaredErrors returns tᵀ·moments·t, where t is the last row of factor and then −1.
func (b *systemBatch) squaredErrors() (sum systems) {
	t := b.row(b.factor, b.n)
	for lane := range t[b.n] {
		t[b.n][lane] = -1
	}
	for i := range t {
		var before systems
		row := b.row(b.moments, i)
		b.eliminate(&before, &unitSystems, row, 1, t[:i])
		for lane, v := range &t[i] {
			sum[lane] += v * (v*row[i][lane] - 2*before[lane])
		}
	}
	return sum
}
