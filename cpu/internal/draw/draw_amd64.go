package draw

// The assembly loops. The sparse one is bound by its scalar loads, which beat
// gather instructions, so wider vectors gain it nothing.
var (
	AVX2   = Loops{Dense: denseAVX2, Sparse: sparseAVX2}
	AVX512 = Loops{Dense: denseAVX512, Sparse: sparseAVX2}
)

//go:noescape
func denseAVX2(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func denseAVX512(t *DenseTable, lanes *DenseDocs, steps []Step)

//go:noescape
func sparseAVX2(t *SparseTable, docs []*Doc, sums []float32) uint64
