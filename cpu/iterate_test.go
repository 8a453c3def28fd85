package cpu

import "testing"

func TestIterateEqualsEveryStep(t *testing.T) {
	for n := 1; n < 40; n++ {
		for period := 1; period <= 5; period++ {
			// The state counts up to 10, and then goes round.
			next := func(v float32) float32 {
				if int(v)+1 == 10+period {
					return 10
				}
				return v + 1
			}
			got, want, calls, lasts := []float32{0}, float32(0), 0, 0
			iterate(n, got, make([]float32, 1), func(last bool) {
				if got[0], calls = next(got[0]), calls+1; last {
					lasts++
				}
			})
			for range n {
				want = next(want)
			}
			if got[0] != want || lasts != 1 || period <= 2 && calls > 20 {
				t.Errorf("%d steps of period %d reach %v, not %v, in %d calls of which %d are last", n, period, got[0], want, calls, lasts)
			}
		}
	}
}
