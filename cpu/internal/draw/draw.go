// Package draw holds the inner loops of the CPU's token kernel. One document's
// draws are a long chain of dependent instructions, so both loops work on
// several documents in step. The dense loop gives each its own vector lane; the
// sparse loop spends a vector on one token, and takes the documents in turn.
//
// Each loop exists in portable Go and in assembly. All versions do the same
// float32 operations in the same order, so every processor draws the same
// topics. The explicit conversions in the Go versions stop the compiler from
// fusing a product into a sum, which would round differently. Response terms are
// fused on purpose, and there a last bit can differ: see fused.
package draw

//go:generate go run ../../gen/tokens -out draw_amd64.s

// DenseKind names a version of the dense loop.
type DenseKind int

// Each kind after the first has what DenseVaried has.
const (
	// DensePlain reads α and the own weights from the table's Topics.
	DensePlain DenseKind = iota
	// DenseVaried reads them from each lane's Extras and Turns, and heeds Counted.
	DenseVaried
	// DenseBursty counts each lane's other tokens of the word in Bursts.
	DenseBursty
	// DenseShared adds response terms with the same weights in every lane.
	DenseShared
	// DenseListed adds response terms with weights for each lane.
	DenseListed
	DenseKinds
)

// SparseKind names a version of the sparse loop.
type SparseKind int

// Each kind after the first has what SparseShaped has.
const (
	SparsePlain SparseKind = iota
	// SparseShaped heeds the table's Shapes.
	SparseShaped
	// SparseUncounted leaves the document's counts and weights as they are.
	SparseUncounted
	// SparseBursty adds the other tokens of the word's run.
	SparseBursty
	SparseKinds
)

type (
	denseLoop  = func(t *DenseTable, lanes *DenseDocs, steps []Step)
	sparseLoop = func(t *SparseTable, docs []*Doc, sums []float32) uint64
)

// Loops are one instruction set's versions.
type Loops struct {
	// Dense redraws the topics of all but the last of steps, which is there to
	// be prefetched.
	Dense [DenseKinds]denseLoop
	// StartShared and StartListed finish the responses of a new group, whose
	// Pulls are those of documents with no tokens.
	StartShared, StartListed func(lanes *DenseDocs)
	// Sparse draws a token of each of up to InStep unfinished documents in turn,
	// and repeats until one needs its caller. Bit i of the result says that
	// docs[i] is finished. Bit InStep+i says that its token fell in the floor:
	// the token has been removed, and the caller must draw it and call Add. sums
	// is scratch space, as long as the longest row and MaxRun more.
	Sparse [SparseKinds]sparseLoop
}

// Portable runs on any processor.
var Portable = Loops{
	Dense:  [...]denseLoop{DensePlain.loop, DenseVaried.loop, DenseBursty.loop, DenseShared.loop, DenseListed.loop},
	Sparse: [...]sparseLoop{SparsePlain.loop, SparseShaped.loop, SparseUncounted.loop, SparseBursty.loop},

	StartShared: start, StartListed: start,
}

// ToUnit scales 24 random bits to [0, 1).
const ToUnit = 1.0 / (1 << 24)
