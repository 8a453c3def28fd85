package cpu

func init() {
	kmeansISAs[AVX2] = &kmeansRoutines{
		quantize: quantizeAVX2, bestTwo: bestTwoAVX2, distances: distancesAVX2,
		blockDistances: blockDistancesAVX2, capAndWeigh: capAndWeighAVX2,
		narrow:     [...]narrowFunc{narrow1AVX2, narrow2AVX2, narrow3AVX2, narrow4AVX2},
		sparseDots: []sparseDotsFunc{sparseDots1AVX2, sparseDots2AVX2},
	}
	kmeansISAs[AVX512] = &kmeansRoutines{
		quantize: quantizeAVX512, bestTwo: bestTwoAVX512, distances: distancesAVX512,
		blockDistances: blockDistancesAVX512, capAndWeigh: capAndWeighAVX512,
		narrow:     [...]narrowFunc{narrow1AVX512, narrow2AVX512, narrow3AVX512, narrow4AVX512},
		sparseDots: []sparseDotsFunc{sparseDots1AVX512, sparseDots2AVX512, sparseDots3AVX512, sparseDots4AVX512},
	}
}
