package split

import (
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

func TestStandInsCarryAPriorTooLargeForOneWord(t *testing.T) {
	corpus := data.NewCorpus(5, []uint32{0, 1, 2}, []uint32{3, 4, 0})
	run, err := shardsOnly{onCPUs(1, Options{})}.OpenTokens(kernels.TokenSpec{Corpus: corpus, Topics: 2})
	must(t, err)
	defer func() { must(t, run.Close()) }()
	priors := kernels.Priors{Doc: []float32{1, 1}, Word: kernels.MaxPrior / 2}
	must(t, run.Sweep(kernels.Sweep{Iteration: 1, Priors: priors}))

	shards := run.(*shardRun)
	block := priors
	block.Shape = shards.blockShape(priors, 0, 1, shards.standInsUnder(priors))
	if ratio := block.WordSums(0, len(block.Shape.Words))[0] / priors.WordSums(0, 5)[0]; ratio < 0.9999 || ratio > 1.0001 {
		t.Errorf("a block's prior is %g times the whole", ratio)
	}
}
