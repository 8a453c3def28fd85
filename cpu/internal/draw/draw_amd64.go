package draw

// The assembly loops. The sparse one is bound by its scalar loads, which beat
// gather instructions, so wider vectors gain it nothing.
var (
	AVX2 = Loops{
		Dense:       [...]denseLoop{densePlainAVX2, denseVariedAVX2, denseBurstyAVX2, denseSharedAVX2, denseListedAVX2},
		StartShared: startSharedAVX2, StartListed: startListedAVX2, Sparse: sparseAVX2,
	}
	AVX512 = Loops{
		Dense:       [...]denseLoop{densePlainAVX512, denseVariedAVX512, denseBurstyAVX512, denseSharedAVX512, denseListedAVX512},
		StartShared: startSharedAVX512, StartListed: startListedAVX512, Sparse: sparseAVX2,
	}

	sparseAVX2 = [...]sparseLoop{sparsePlainAVX2, sparseShapedAVX2, sparseUncountedAVX2, sparseBurstyAVX2}
)

//go:noescape
func densePlainAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseVariedAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseBurstyAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseSharedAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseListedAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func densePlainAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseVariedAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseBurstyAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseSharedAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseListedAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func sparsePlainAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64

//go:noescape
func sparseShapedAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64

//go:noescape
func sparseUncountedAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64

//go:noescape
func sparseBurstyAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64

//go:noescape
func startSharedAVX2(lanes *DenseDocs)

//go:noescape
func startListedAVX2(lanes *DenseDocs)

//go:noescape
func startSharedAVX512(lanes *DenseDocs)

//go:noescape
func startListedAVX512(lanes *DenseDocs)
