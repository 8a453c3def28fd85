package update

func init() {
	Sets["avx2"] = &Routines{
		Lanes: 8, Tile: 64,
		ratios: []RatioFunc{
			ratios1AVX2, ratios2AVX2, ratios3AVX2, ratios4AVX2, ratios5AVX2, ratios6AVX2,
			ratios7AVX2, ratios8AVX2, ratios9AVX2, ratios10AVX2, ratios11AVX2, ratios12AVX2,
		},
		residuals: []ResidualFunc{residuals1AVX2, residuals2AVX2, residuals3AVX2, residuals4AVX2, residuals5AVX2, residualsLongAVX2},
		Dots:      dotsAVX2, Add: addAVX2, LogRatios: logRatiosAVX2, Rises: risesAVX2,
		divide: divideAVX2, Scale: scaleAVX2, ScaleGeometric: scaleGeometricAVX2,
		Extrapolate: extrapolateAVX2, Descend: descendAVX2, transpose: transposeAVX2,
	}
	Sets["avx512"] = &Routines{
		Lanes: 16, Tile: 128,
		ratios: []RatioFunc{
			ratios1AVX512, ratios2AVX512, ratios3AVX512, ratios4AVX512, ratios5AVX512, ratios6AVX512,
			ratios7AVX512, ratios8AVX512, ratios9AVX512, ratios10AVX512, ratios11AVX512, ratios12AVX512,
		},
		residuals: []ResidualFunc{
			residuals1AVX512, residuals2AVX512, residuals3AVX512, residuals4AVX512, residuals5AVX512, residuals6AVX512,
			residuals7AVX512, residuals8AVX512, residuals9AVX512, residuals10AVX512, residuals11AVX512, residuals12AVX512, residualsLongAVX512,
		},
		Dots: dotsAVX512, Add: addAVX512, LogRatios: logRatiosAVX512, Rises: risesAVX512,
		divide: divideAVX512, Scale: scaleAVX512, ScaleGeometric: scaleGeometricAVX512,
		Extrapolate: extrapolateAVX512, Descend: descendAVX512, transpose: transposeAVX2,
	}
}
