package cpu

import "unsafe"

func init() {
	checked := func(eliminate func(out, scale, a *systems, aStep int, b *systems, n int)) eliminateFunc {
		return func(out, scale *systems, a []systems, aStep int, b []systems) {
			_ = a[max(len(b)-1, 0)*aStep]
			eliminate(out, scale, &a[0], aStep, unsafe.SliceData(b), len(b))
		}
	}
	eliminators[AVX2], eliminators[AVX512] = checked(eliminateAVX2), checked(eliminateAVX512)
}
