package group_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
)

func TestExchanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, n := rapid.IntRange(1, 5).Draw(t, "size"), rapid.IntRange(0, 20).Draw(t, "n")
		ragged := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint16(), 0, 9), size, size)
		sent := rapid.SliceOfN(ragged, size, size).Draw(t, "sent")
		terms := rapid.SliceOfN(rapid.SliceOfN(rapid.Float64Range(-1e9, 1e9), n, n), size, size).Draw(t, "terms")
		sum := slices.Clone(terms[0])
		for _, term := range terms[1:] {
			for i, v := range term {
				sum[i] += v
			}
		}
		err := grouptest.Run(size, func(g *group.Group) error {
			gathered, gatherErr := group.Gather(g, "a", sent[g.Rank()][0])
			swapped, swapErr := group.Swap(g, "b", sent[g.Rank()])
			summed := slices.Clone(terms[g.Rank()])
			sumErr := group.Sum(g, "c", summed)
			if err := errors.Join(gatherErr, swapErr, sumErr); err != nil || !slices.Equal(summed, sum) {
				return fmt.Errorf("the sum is %v, not %v: %w", summed, sum, err)
			}
			for from := range size {
				if !slices.Equal(gathered[from], sent[from][0]) || !slices.Equal(swapped[from], sent[from][g.Rank()]) {
					return fmt.Errorf("rank %d got %v and %v from rank %d", g.Rank(), gathered[from], swapped[from], from)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestFillWorksInPieces(t *testing.T) {
	bounds := []int64{0, 5, 5, 800_000}
	err := grouptest.Run(3, func(g *group.Group) error {
		values := make([]int64, bounds[3])
		for i := bounds[g.Rank()]; i < bounds[g.Rank()+1]; i++ {
			values[i] = i + 1
		}
		err := group.Fill(g, "values", values, bounds)
		for i, v := range values {
			if v != int64(i)+1 {
				return fmt.Errorf("value %d is %d on rank %d (%w)", i, v, g.Rank(), err)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestRanksOutOfStepGetAnError(t *testing.T) {
	for want, do := range map[string]func(g *group.Group) error{
		"is not exchanging":         func(g *group.Group) error { return group.Sum(g, "sums", make([]int64, 4+g.Rank())) },
		"ranks 0 and 1 differ in x": func(g *group.Group) error { return g.Same("x", fmt.Sprint(g.Rank())) },
	} {
		if err := grouptest.Run(2, do); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
