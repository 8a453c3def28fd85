// Package mix holds the inner loops of the mixture kernel.
//
// Rows are scored a tile at a time with one row in each vector lane, so no lane
// is wasted whatever the numbers of columns and components, and a row's
// log-sum-exp never crosses lanes. Moments are summed a block at a time with
// one column in each lane, over only the rows that have a part in a component.
package mix

//go:generate go run ../../gen/mixture -out mix_amd64.s -stubs mix_amd64.go -pkg mix

// The shapes of the work.
const (
	// Tile is the number of rows scored at once, and of bits in a word of Members.
	Tile = 64
	// Block is the number of rows whose moments are summed at once.
	Block = 4 * Tile
	// Stride is the distance between two components' scores. The spare cache
	// line spreads them over the cache's sets.
	Stride = Block + 16
	// Group is the number of columns that a tile is padded to a multiple of.
	Group = 4
	// Overrun is how many values past the end of a row a routine may read. They
	// must be finite, and affect only padding.
	Overrun = 32
	// MinExponent bounds what Exponentiate takes the exponential of, which keeps
	// slow subnormal numbers out of the later products.
	MinExponent = -30
)

// Members has a bit for each row of a block that has a part in a component.
type Members = [Block / Tile]uint64

// Lane holds one value for each row of a tile.
type Lane = [Tile]float32

// Routines are the loops for one instruction set. Their contracts are at their
// portable twins. In all of them scores[k·Stride + row] belongs to component k.
type Routines struct {
	// Lanes is the number of values in a vector. A width is a multiple of 2·Lanes.
	Lanes int

	Transpose func(tile, x []float32, stride, groups int)

	ScoreDiagonal func(scores, tile, packed []float32, components, cols int)
	ScoreAffine   func(scores, tile, packed []float32, components, cols int)
	ScoreFull     func(scores, tile, packed, scratch []float32, components, groups int)
	Whiten        func(whitened, tile, packed, scratch []float32, components, groups int)
	SumRows       func(sum, table []float32, index []uint32, counts []float32)

	Exponentiate func(scores []float32, components int, peaks, totals, gaps *Lane)
	FirstBySum   func(scores []float32, components int, targets *Lane, labels *[Tile]int32)
	FirstByMax   func(scores []float32, components int, targets *Lane, labels *[Tile]int32)
	Share        func(scores []float32, totals, weights *Lane, members []Members, tile int)

	Moments func(sums, squares, mean, x, shares []float32, members *Members, stride int) float32
	Stage   func(sums, staged, mean, x, shares []float32, members *Members, stride int) float32
	Scatter func(scatter, staged []float32, rows, width, cols int)
	// LaneMoments[cols−1] keeps a row in each lane. Plain Go gains nothing by it, and has none.
	LaneMoments []LaneFunc
}

// LaneFunc adds one component's moments over the members of a tile to LaneSums
// vectors. With t = x − mean, they are Σ share, and then for each column i,
// Σ share·t[i] and Σ share·t[i]·t[j] for each j up to i.
type LaneFunc func(sums, tile, mean, shares []float32, members uint64)

// LaneSums returns the number of a LaneFunc's sums.
func LaneSums(cols int) int { return (cols + 1) * (cols + 2) / 2 }

// StagedStride returns the distance between the rows that Stage writes.
func StagedStride(width int) int { return width + StagedPadding }

// StagedPadding keeps staged rows of a power-of-two width out of the same cache sets.
const StagedPadding = 16

// PackDiagonal appends a component as ScoreDiagonal reads it: the bias, then
// each column's mean and factor.
func PackDiagonal(packed []float32, bias float32, mean, factors []float32) []float32 {
	packed = append(packed, bias)
	for j, m := range mean {
		packed = append(packed, m, factors[j])
	}
	return packed
}

// PackFull appends a component as ScoreFull and Whiten read it: the bias, then
// for each group of the factor's rows the means of its columns, its triangle by
// columns, and the columns to the left of the triangle. Padding is zero.
func PackFull(packed []float32, bias float32, mean, factor []float32) []float32 {
	cols := len(mean)
	column := func(from, to, j int) {
		for i := from; i < to; i++ {
			v := float32(0)
			if i < cols {
				v = factor[i*cols+j]
			}
			packed = append(packed, v)
		}
	}
	packed = append(packed, bias)
	for g := 0; g < cols; g += Group {
		var means [Group]float32
		copy(means[:], mean[g:])
		packed = append(packed, means[:]...)
		for j := g; j < g+Group; j++ {
			column(j, g+Group, j)
		}
		packed = append(packed, make([]float32, g*Group)...)
		left := packed[len(packed)-g*Group:]
		for i := range min(Group, cols-g) {
			for j, v := range factor[(g+i)*cols:][:g] {
				left[j*Group+i] = v
			}
		}
	}
	return packed
}

// FullSize returns the number of values that PackFull appends.
func FullSize(cols int) int {
	padded := (cols + Group - 1) / Group * Group
	return 1 + padded + padded*(padded+1)/2
}
