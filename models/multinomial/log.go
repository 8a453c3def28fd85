package multinomial

import "math"

// knots are the middles of 256 equal parts of [1, 2).
var knots = func() (table [256]struct{ inverse, log float64 }) {
	for i := range table {
		middle := 1 + (float64(i)+0.5)/256
		table[i].inverse, table[i].log = 1/middle, math.Log(middle)
	}
	return table
}()

// roughLog is within 3e-9 of the logarithm of a positive, normal x. That is
// enough for a float32 result, and each pass takes one for every cluster and word.
func roughLog(x float64) float64 {
	bits := math.Float64bits(x)
	knot := &knots[uint8(bits>>44)]
	gap := math.Float64frombits(bits<<12>>12|1023<<52)*knot.inverse - 1
	return float64(int(bits>>52)-1023)*math.Ln2 + knot.log + gap*(1-gap/2)
}
