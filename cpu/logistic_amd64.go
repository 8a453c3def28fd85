package cpu

import "github.com/gpufit/gpufit/cpu/internal/logit"

func init() {
	// The assembly knows a tile by the address of its first word.
	routines := func(begin func(*uint32, []float32, []float32, []float32), draw func(*uint32, []float32, []float32, []float32, []float32, float32)) logit.Routines {
		return logit.Routines{
			Begin: func(t *logit.Tile, logits, counts, after []float32) { begin(&t.Random[0][0], logits, counts, after) },
			Draw: func(t *logit.Tile, logits, counts, after, means []float32, precision float32) {
				draw(&t.Random[0][0], logits, counts, after, means, precision)
			},
		}
	}
	logitSets[AVX2], logitSets[AVX512] = routines(beginLogitsAVX2, drawLogitsAVX2), routines(beginLogitsAVX512, drawLogitsAVX512)
}
