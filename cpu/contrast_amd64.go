package cpu

func init() {
	contrastISAs[AVX2] = &contrastRoutines{
		apply: [...]contrastFunc{contrastLinearAVX2, contrastTanhAVX2, contrastGaussAVX2, contrastCubeAVX2},
		one:   contrastDots1AVX2, several: contrastDots3AVX2,
	}
	contrastISAs[AVX512] = &contrastRoutines{
		apply: [...]contrastFunc{contrastLinearAVX512, contrastTanhAVX512, contrastGaussAVX512, contrastCubeAVX512},
		one:   contrastDots1AVX512, several: contrastDots3AVX512,
	}
}
