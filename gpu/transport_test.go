//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestTransportConforms(t *testing.T) {
	growth := 1
	if emulator.Hardware() && !testing.Short() {
		growth = 300
	}
	kerneltest.Transports(t, emulator.Open(t, Open), growth)
}

func TestTransportSurvivesEveryDriverFailure(t *testing.T) {
	emulator.FailEach(t, func() (err error) {
		b, err := Open(0)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		one := &data.Dense{Rows: 1, Cols: 1, Values: []float32{1}}
		run, err := b.OpenTransport(kernels.Transport{Rows: one, Axes: []*data.Dense{one}})
		if err != nil {
			return err
		}
		return cmp.Or(
			run.Costs(kernels.Pairs{Centres: one, From: []int32{0}, To: []int32{1}, Costs: []float64{0}, Iterations: 1}),
			run.Balance(kernels.Balance{LogCentres: one, Labels: []int32{0}, Shares: one.Values, Means: []float64{0}, Scalings: one.Values, Softened: []float32{0}}),
			run.Close())
	})
}

func BenchmarkTransport(b *testing.B) {
	pairs := 60_000
	if !emulator.Hardware() {
		pairs = 1
	}
	for _, shape := range [][]int{{8, 8}, {28, 28}, {256}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) { kerneltest.BenchmarkTransport(b, emulator.Open(b, Open), pairs, shape...) })
	}
}
