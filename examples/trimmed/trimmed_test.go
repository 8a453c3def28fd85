package trimmed

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/modeltest"
)

// A model in the catalogue gets these checks there, and needs no such test.
func TestTheCommonChecks(t *testing.T) {
	modeltest.Run(t, Spec, func(threads int) kernels.Backend { return cpu.New(threads) })
}

func TestAnOutlierMovesNoCentre(t *testing.T) {
	backend, set := cpu.New(1), &data.Set{Dense: &data.Dense{Rows: 7, Cols: 1, Values: []float32{1, 2, 3, 11, 12, 13, 1000}}}
	m, err := Fit(t.Context(), backend, set, Config{Clusters: 2, Trim: 0.15})
	assert.NoError(t, err)
	if centres := slices.Sorted(slices.Values(m.Components.Values)); !slices.Equal(centres, []float32{2, 12}) {
		t.Errorf("the centres are %v, where the two groups' means are 2 and 12", centres)
	}
	best, err := models.Assign(t.Context(), backend, m, set)
	assert.NoError(t, err)
	if slices.Index(best, -1) != 6 {
		t.Errorf("the last row alone is an outlier, but the clusters are %v", best)
	}
}
