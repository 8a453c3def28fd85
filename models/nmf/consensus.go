package nmf

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/terms"
	"github.com/gpufit/gpufit/models/train"
)

// Consensus implements models.Ensemble. Each of its components is the median of
// one from every fit, as in cNMF (Kotliar and others 2019), but the components are
// matched one to one by cosine instead of clustered. The weights are fitted to set.
func (c *Config) Consensus(ctx context.Context, backend kernels.Backend, set *data.Set, fits []models.Model) (models.Model, error) {
	cfg := *c
	if err := cmp.Or(cfg.Resolve(), nonneg.CheckTraining(name, set)); err != nil {
		return nil, err
	}
	members, err := membersOf(fits, set, cfg.Components)
	if err != nil {
		return nil, err
	}
	h, cosines, err := medianComponents(backend, members)
	if err != nil {
		return nil, err
	}
	p, x, err := learnProblem(set, cfg)
	if err != nil {
		return nil, err
	}
	w, err := p.foldIn(ctx, backend, x, h, 0)
	if err != nil {
		return nil, err
	}
	var objective float64
	if err := nonneg.With(backend, x.Matrix, nonneg.Factors{w, h}, func(pair *nonneg.Pair) (err error) {
		objective, err = (&solver{Pair: pair, problem: p, observed: x.observed}).objective()
		return err
	}); err != nil {
		return nil, err
	}
	result := &train.Result{Manifest: train.Describe(name, set), Curve: train.Curve{Name: p.objectiveName(), Points: []train.Point{{Objective: objective * p.lossUnit()}}}}
	result.Manifest.Seed = cfg.Seed
	if result.Manifest.Config, err = json.Marshal(cfg); err != nil {
		return nil, err
	}
	return models.Erase(newModel(set, x, p, result, nonneg.Factors{w, h}, models.Fact{Name: "consensus", Text: fmt.Sprintf(
		"the median of %d fits; their components' mean cosine with it is %.3f, and %.3f for the least stable", len(fits), stat.Mean(cosines, nil), floats.Min(cosines))}))
}

// membersOf checks the fits, and returns them with the one of least loss first.
func membersOf(fits []models.Model, set *data.Set, rank int) (members []*Model, err error) {
	if len(fits) < 2 {
		return nil, errors.New("a consensus needs at least two fits")
	}
	for _, fit := range fits {
		m, ok := fit.(*Model)
		if !ok || m.Size() != rank {
			return nil, fmt.Errorf("a consensus needs %s fits of %d components", name, rank)
		}
		if err := m.CheckColumns(set); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b *Model) int { return cmp.Compare(a.Summary.Curve.Objective(), b.Summary.Curve.Objective()) })
	return members, nil
}

// medianComponents returns Hᵀ, and each component's mean cosine with its members.
// The fits are matched with the best of them, and then with the median so far.
func medianComponents(backend kernels.Backend, members []*Model) (h *data.Dense, cosines []float64, err error) {
	const rounds = 3
	centre, partners := members[0].Components, make([][]int, len(members))
	for range rounds {
		cosines = make([]float64, centre.Rows)
		directions := directionsOf(centre).Transposed()
		for i, m := range members {
			products, err := kernels.Product(backend, kernels.Matrix{Dense: directionsOf(m.Components)}, directions)
			if err != nil {
				return nil, nil, err
			}
			partners[i] = matchColumns(products)
			for k, partner := range partners[i] {
				cosines[k] += float64(products.Row(partner)[k]) / float64(len(members))
			}
		}
		centre = data.NewDense(centre.Rows, centre.Cols)
		parallel.For(kernels.HostThreads(backend), centre.Rows, func(_, k int) {
			values := make([]float32, len(members))
			for c := range centre.Cols {
				centre.Row(k)[c] = median(values, func(i int) float32 { return members[i].Components.Row(partners[i][k])[c] })
			}
		})
	}
	scales, values := make([]float32, centre.Rows), make([]float32, len(members))
	for k := range scales {
		scales[k] = median(values, func(i int) float32 { return members[i].scales[partners[i][k]] })
	}
	return nonneg.Unscaled(centre, scales), cosines, nil
}

// directionsOf returns a copy of m with rows of length 1.
func directionsOf(m *data.Dense) *data.Dense {
	out := &data.Dense{Rows: m.Rows, Cols: m.Cols, Values: slices.Clone(m.Values)}
	for k := range out.Rows {
		terms.Normalize(out.Row(k))
	}
	return out
}

// matchColumns gives each column of a square matrix of cosines its own row.
func matchColumns(cosines *data.Dense) []int {
	edges := make([][]eval.Edge, cosines.Cols)
	for r := range cosines.Rows {
		for k, cosine := range cosines.Row(r) {
			edges[k] = append(edges[k], eval.Edge{Column: r, Gain: 1 + float64(cosine)}) // Any partner beats none.
		}
	}
	partners, _ := eval.Match(edges, cosines.Rows)
	return partners
}

// median fills values, and returns their median.
func median(values []float32, value func(i int) float32) float32 {
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
