package catalog_test

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
	_ "github.com/gpufit/gpufit/models/vae/autodiff" // trains the neural models
	"github.com/gpufit/gpufit/split"
)

func TestMain(m *testing.M) {
	// So little stays live here that the usual setting collects every few milliseconds.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}

func TestEveryModel(t *testing.T) {
	for _, spec := range catalog.All() {
		t.Run(spec.Name, func(t *testing.T) {
			modeltest.Run(t, spec, func(threads int) kernels.Backend { return cpu.New(threads) })
		})
	}
}

func TestModelsThatSplitAgreeOnSeveralRanks(t *testing.T) {
	for _, spec := range catalog.All() {
		t.Run(spec.Name, func(t *testing.T) {
			modeltest.Ranks(t, spec, func(g *group.Group) kernels.Backend { return split.New(split.Options{Group: g}, cpu.New(1)) })
		})
	}
}

func TestFind(t *testing.T) {
	if spec, err := catalog.Find("LDA"); err != nil || spec.Name != "lda" {
		t.Errorf("got %q, %v", spec.Name, err)
	}
	if _, err := catalog.Find("lad"); err == nil || !strings.Contains(err.Error(), "lda") {
		t.Errorf("the error should list the models: %v", err)
	}
}
