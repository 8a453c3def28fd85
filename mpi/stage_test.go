package mpi

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPartsOfAnyLengthCrossTheStage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.IntRange(0, 9), 1, 4).Draw(t, "lengths")
		size := len(lengths) * rapid.IntRange(1, 4).Draw(t, "step")
		var sent []uint64
		for part, length := range lengths {
			for i := range length {
				sent = append(sent, uint64(100*part+i+1))
			}
		}
		got, s := make([]uint64, len(sent)), stage{make([]uint64, size), make([]uint64, size)}
		longest := slices.Max(lengths) + rapid.IntRange(0, 5).Draw(t, "another rank's excess")
		err := s.exchange(parts{got, lengths}, parts{sent, lengths}, longest, func(in, out piece) error {
			for part, n := range out.lengths {
				copy(in.words[in.starts[part]:][:in.lengths[part]], out.words[out.starts[part]:][:n])
			}
			return nil
		})
		if err != nil || !slices.Equal(got, sent) {
			t.Errorf("got %v and %v, want %v", got, err, sent)
		}
	})
}
