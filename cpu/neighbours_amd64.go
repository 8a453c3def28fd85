package cpu

func init() {
	neighbourISAs[AVX2] = &neighbourRoutines{withinAVX2, boxDistancesAVX2, exactDistanceAVX2}
	neighbourISAs[AVX512] = &neighbourRoutines{withinAVX512, boxDistancesAVX512, exactDistanceAVX512}
}
