package random

import "math"

// decays holds e^−t at decayGrain points in each unit, up to maxDecay.
const maxDecay, decayGrain = 37, 32

var decays = func() (table [maxDecay*decayGrain + 1]float64) {
	for i := range table {
		table[i] = math.Exp(-float64(i) / decayGrain)
	}
	return table
}()

// decay returns e^−t to 14 digits, for t from 0 to maxDecay. A rejection sampler
// waits for the result, and this has far fewer steps in a row than math.Exp.
func decay(t float64) float64 {
	i := int(t * decayGrain)
	f := float64(i)/decayGrain - t
	f2 := f * f
	return decays[i] * (1 + f + f2*(1.0/2+f*(1.0/6)) + f2*f2*(1.0/24+f*(1.0/120)+f2*(1.0/720)))
}
