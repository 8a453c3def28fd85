package mix

// Assembly holds the routines of each instruction set that has them, by its name.
var Assembly = map[string]*Routines{
	"avx2": {
		Lanes: 8, Transpose: transposeAVX2,
		ScoreDiagonal: scoreDiagonalAVX2, ScoreAffine: scoreAffineAVX2, ScoreFull: scoreFullAVX2, Whiten: whitenAVX2, SumRows: sumRowsAVX2,
		Exponentiate: exponentiateAVX2, FirstBySum: firstBySumAVX2, FirstByMax: firstByMaxAVX2, Share: shareAVX2,
		Moments: momentsAVX2, Stage: stageAVX2, Scatter: scatterAVX2,
		LaneMoments: []LaneFunc{laneMoments1AVX2, laneMoments2AVX2, laneMoments3AVX2},
	},
	"avx512": {
		Lanes: 16, Transpose: transposeAVX512,
		ScoreDiagonal: scoreDiagonalAVX512, ScoreAffine: scoreAffineAVX512, ScoreFull: scoreFullAVX512, Whiten: whitenAVX512, SumRows: sumRowsAVX512,
		Exponentiate: exponentiateAVX512, FirstBySum: firstBySumAVX512, FirstByMax: firstByMaxAVX512, Share: shareAVX512,
		Moments: momentsAVX512, Stage: stageAVX512, Scatter: scatterAVX512,
		LaneMoments: []LaneFunc{laneMoments1AVX512, laneMoments2AVX512, laneMoments3AVX512, laneMoments4AVX512, laneMoments5AVX512},
	},
}
