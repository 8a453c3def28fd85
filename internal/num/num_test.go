package num

import (
	"slices"
	"testing"
)

func TestDescendingKeepsEqualValuesInOrder(t *testing.T) {
	if got := Descending([]float64{1, 3, 1, 3, 2}); !slices.Equal(got, []int{1, 3, 4, 0, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestResizeAllocatesOnlyToGrow(t *testing.T) {
	s := make([]int, 2, 4)
	if within, past := Resize(s, 4), Resize(s, 5); len(within) != 4 || &within[0] != &s[0] || len(past) != 5 {
		t.Errorf("got %v and %v", within, past)
	}
}

func TestCheckCountTakesBothEnds(t *testing.T) {
	for n, ok := range map[int]bool{1: false, 2: true, 5: true, 6: false} {
		if err := CheckCount("topics", n, 2, 5); (err == nil) != ok {
			t.Errorf("%d gave %v", n, err)
		}
	}
}
