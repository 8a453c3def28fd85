package layer

func init() {
	Sets["avx2"] = &Routines{
		mulAddAVX2, combineAVX2, dotAVX2, momentsAVX2, gatherAVX2, highestAVX2, addExpAVX2, scaledExpAVX2,
		activateAVX2, countLossAVX2, countGradientAVX2, adamAVX2,
	}
	Sets["avx512"] = &Routines{
		mulAddAVX512, combineAVX512, dotAVX512, momentsAVX512, gatherAVX512, highestAVX512, addExpAVX512, scaledExpAVX512,
		activateAVX512, countLossAVX512, countGradientAVX512, adamAVX512,
	}
}
