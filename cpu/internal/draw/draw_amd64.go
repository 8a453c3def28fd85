package draw

// The assembly loops. The sparse one is bound by its scalar loads, which beat
// gather instructions, so wider vectors gain it nothing.
var (
	AVX2   = Loops{Dense: [...]denseLoop{denseAVX2, DenseVaried.loop, DenseShared.loop, DenseListed.loop}, Sparse: sparseLoops}
	AVX512 = Loops{Dense: [...]denseLoop{denseAVX512, DenseVaried.loop, DenseShared.loop, DenseListed.loop}, Sparse: sparseLoops}

	sparseLoops = [...]sparseLoop{sparseAVX2, SparseShaped.loop, SparseUncounted.loop, SparseBursty.loop}
)

//go:noescape
func denseAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func sparseAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64
