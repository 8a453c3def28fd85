package multinomial

import (
	"math"
	"testing"
)

func TestRoughLog(t *testing.T) {
	for x := 1e-30; x < 1e30; x *= 1.003 {
		if got := roughLog(x); !(math.Abs(got-math.Log(x)) < 3e-9) {
			t.Fatalf("the logarithm of %v is %v, not %v", x, got, math.Log(x))
		}
	}
}
