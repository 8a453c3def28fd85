package split

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gmm"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/multinomial"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/train"
)

func TestRowsConformOnSeveralDevices(t *testing.T) {
	b := onCPUs(3, Options{})
	kerneltest.KMeans(t, b, 1)
	kerneltest.Mixtures(t, b, 1<<18)
	kerneltest.Products(t, b, 1)
	kerneltest.Solves(t, b, 1)
	kerneltest.NMF(t, false, b, onCPUs(3, Options{}))
}

func TestRanksAndDevicesMayHaveNoRows(t *testing.T) {
	set, opts := &data.Set{Dense: &data.Dense{Rows: 2, Cols: 3, Values: []float32{1, 0, 2, 5, 3, 1}}}, train.Options{Iterations: 3}
	for _, config := range []models.Config{
		&kmeans.Config{Clusters: 1, Options: opts}, &gmm.Config{Clusters: 1}, &multinomial.Config{Clusters: 1},
		&nmf.Config{Components: 1, Options: opts}, &nmf.Config{Components: 1, Loss: nmf.KL, Options: opts},
		&nmf.Config{Components: 1, ZerosMissing: true, Options: opts},
	} {
		want, err := config.Fit(t.Context(), cpu.New(1), set)
		must(t, err)
		must(t, grouptest.Run(3, func(g *group.Group) error {
			got, err := config.Fit(t.Context(), onCPUs(2, Options{Group: g}), set)
			if err != nil {
				return err
			}
			for i, v := range want.Common().Components.Values {
				if have := got.Common().Components.Values[i]; !(math.Abs(float64(have-v)) < 1e-5) {
					return fmt.Errorf("%T: value %d is %g, want %g", config, i, have, v)
				}
			}
			return nil
		}))
	}
}

func TestEveryRankNamesABadValueByItsRow(t *testing.T) {
	points := kernels.Points{Dense: &data.Dense{Rows: 4, Cols: 1, Values: []float32{1, 2, 3, 1e30}}}
	must(t, grouptest.Run(2, func(g *group.Group) error {
		if _, err := onCPUs(1, Options{Group: g}).OpenKMeans(points); err == nil || !strings.Contains(err.Error(), "row 4") {
			t.Errorf("rank %d gave %v", g.Rank(), err)
		}
		return nil
	}))
}
