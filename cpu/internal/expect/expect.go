// Package expect holds the inner loops of variational inference for topic
// models, for each instruction set. kernels.VariationalRun defines the symbols. A
// row is a whole number of vectors, and the routines check no bounds.
package expect

import (
	"math"

	"github.com/gpufit/gpufit/cpu/internal/update"
	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ../../gen/variational -out expect_amd64.s -stubs expect_amd64.go -pkg expect

// Routines are one instruction set's loops.
type Routines struct {
	lanes int
	// Table sets row to G(counts + prior)·scales.
	Table func(row, counts, scales []float32, prior float32)
	// Settle sets counts to own·sum and own to G(counts + priors). It returns
	// how far the counts moved.
	Settle func(counts, own, sum, priors []float32) float32
	// Blend sets counts to max(MinCount, (1 − rate)·counts + rate·(base + weight·own·sum)),
	// and adds them to totals.
	Blend func(counts, base, own, sum, totals []float32, rate, weight float32)
	// AddTables adds min(counts, priors·rises) to sum.
	AddTables func(sum, rises, priors, counts []float32)
	// AddRows and AddShares add row index[i] times weights[i] to sum, and prefetch row ahead[i].
	AddRows   func(sum, rows []float32, index, ahead []uint32, weights []float32)
	AddShares func(sum []float32, rows []uint16, index, ahead []uint32, weights []float32)
	// Collapse renews the shares of some entries of a document, and puts each
	// one's Z in norms. space holds the Slots of rows of that length.
	Collapse func(space, table []float32, shares []uint16, index, ahead []uint32, values, norms []float32, length int, beta float32)
}

// Sets holds the routines by the name of their instruction set.
var Sets = map[string]*Routines{"portable": {1, table, settle, blend, addTables, addRows[float32], addRows[uint16], collapse}}

// Slot names one of the rows in Collapse's space. They are interleaved by
// vectors, so that one pointer serves them all.
type Slot int

// The slots.
const (
	// DocCounts is m + α.
	DocCounts Slot = iota
	Alpha
	// Scale is 1/(t + V·β).
	Scale
	product
	// Slots is their number.
	Slots = int(iota)
)

// Put copies row to a slot of space.
func (r *Routines) Put(space []float32, slot Slot, row []float32) {
	for k := 0; k < len(row); k += r.lanes {
		copy(space[k*Slots+int(slot)*r.lanes:], row[k:k+r.lanes])
	}
}

// Get is the inverse of Put.
func (r *Routines) Get(space []float32, slot Slot, row []float32) {
	for k := 0; k < len(row); k += r.lanes {
		copy(row[k:k+r.lanes], space[k*Slots+int(slot)*r.lanes:])
	}
}

func geometric(shape float32) float32 { return update.ExpDigamma(max(shape, kernels.MinShape)) }

func table(row, counts, scales []float32, prior float32) {
	for k := range row {
		row[k] = geometric(counts[k]+prior) * scales[k]
	}
}

func settle(counts, own, sum, priors []float32) (moved float32) {
	for k, old := range counts {
		counts[k] = own[k] * sum[k]
		moved += max(counts[k]-old, old-counts[k])
		own[k] = geometric(counts[k] + priors[k])
	}
	return moved
}

func blend(counts, base, own, sum, totals []float32, rate, weight float32) {
	for k, old := range counts {
		counts[k] = max(kernels.MinCount, (1-rate)*old+rate*(base[k]+weight*(own[k]*sum[k])))
		totals[k] += counts[k]
	}
}

func addTables(sum, rises, priors, counts []float32) {
	for k := range sum {
		sum[k] += min(counts[k], priors[k]*rises[k])
	}
}

func addRows[T float32 | uint16](sum []float32, rows []T, index, _ []uint32, weights []float32) {
	for i, weight := range weights {
		for k, v := range rows[int(index[i])*len(sum):][:len(sum)] {
			sum[k] += weight * float32(v)
		}
	}
}

func collapse(space, table []float32, shares []uint16, index, _ []uint32, values, norms []float32, length int, beta float32) {
	const unit = 1.0 / kernels.WholeShare
	for i, c := range values {
		row, r := table[int(index[i])*length:][:length], shares[i*length:][:length]
		var norm float32
		for k, n := range row {
			s, old := (*[Slots]float32)(space[k*Slots:]), float32(r[k])*unit
			d, x := max(s[DocCounts]-old, s[Alpha]), max(n+beta-old, beta)*s[Scale]
			s[product], norm = d*x, norm+d*x
		}
		norms[i] = norm
		for k, old := range r {
			s := (*[Slots]float32)(space[k*Slots:])
			r[k] = uint16(math.RoundToEven(float64(s[product] / norm * kernels.WholeShare)))
			s[DocCounts] += c * unit * (float32(r[k]) - float32(old))
		}
	}
}
