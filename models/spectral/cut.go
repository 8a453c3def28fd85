package spectral

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// Cut is what a partition makes of some links.
type Cut struct {
	// Volumes are the sums of each part's degrees, and Leaving the weight of its links to other parts.
	Volumes []float64 `json:"volumes"`
	Leaving []float64 `json:"leaving"`
}

// newCut measures the links of which both ends have a label.
func newCut(parts int, labels []int32, links eachLink) Cut {
	c := emptyCut(parts)
	links(func(a, b int, weight float32) { c.add(labels[a], labels[b], float64(weight)) })
	return c
}

func emptyCut(parts int) Cut {
	return Cut{Volumes: make([]float64, parts), Leaving: make([]float64, parts)}
}

func (c Cut) add(a, b int32, weight float64) {
	if a < 0 || b < 0 {
		return
	}
	c.Volumes[a] += weight
	c.Volumes[b] += weight
	if a != b {
		c.Leaving[a] += weight
		c.Leaving[b] += weight
	}
}

// share returns a/b, or 0 where b is not positive.
func share(a, b float64) float64 {
	if b > 0 {
		return a / b
	}
	return 0
}

// Weight returns the total weight of the links between parts.
func (c Cut) Weight() float64 { return floats.Sum(c.Leaving) / 2 }

// Normalized returns the normalised cut, Σ leaving/volume.
func (c Cut) Normalized() (total float64) {
	for k, volume := range c.Volumes {
		total += share(c.Leaving[k], volume)
	}
	return total
}

// Conductances returns each part's leaving weight, over the lesser of its volume and the rest's.
func (c Cut) Conductances() []float64 {
	total, out := floats.Sum(c.Volumes), make([]float64, len(c.Volumes))
	for k, volume := range c.Volumes {
		out[k] = min(share(c.Leaving[k], min(volume, total-volume)), 1)
	}
	return out
}

// Modularity returns the share of the weight that is within parts, less that of
// a random graph with the same degrees (Newman and Girvan 2004).
func (c Cut) Modularity() (q float64) {
	total := floats.Sum(c.Volumes)
	for k, volume := range c.Volumes {
		q += share(volume-c.Leaving[k], total) - share(volume, total)*share(volume, total)
	}
	return q
}

func (c Cut) scores() []models.Score {
	return []models.Score{
		{Name: "modularity", Value: c.Modularity()},
		{Name: "cut_weight", Value: c.Weight(), Minimize: true},
		{Name: "normalized_cut", Value: c.Normalized(), Minimize: true},
		{Name: "max_conductance", Value: slices.Max(c.Conductances()), Minimize: true},
	}
}

func (c Cut) facts() []models.Fact {
	total := floats.Sum(c.Volumes) / 2
	return []models.Fact{
		{Name: "cut weight", Text: fmt.Sprintf("%.7g of %.7g (%.2f%%)", c.Weight(), total, 100*share(c.Weight(), total))},
		{Name: "normalised cut", Text: fmt.Sprintf("%.4g", c.Normalized())},
		{Name: "conductances", Text: listOf(c.Conductances())},
	}
}

// listOf spells the first few values.
func listOf(values []float64) string {
	const most = 20
	text := fmt.Sprintf("%.3g", values[:min(len(values), most)])
	if text = text[1 : len(text)-1]; len(values) > most {
		text += fmt.Sprintf(" and %d more", len(values)-most)
	}
	return text
}

func (c Cut) table() models.Table {
	t := models.Table{
		Name: "cut", Title: "The cut: each cluster's volume, the weight of its links to the others, and its conductance",
		Header: []string{"cluster", "volume", "cut_weight", "conductance"}, Values: data.NewDense(len(c.Volumes), 3),
	}
	for k, conductance := range c.Conductances() {
		t.Names = append(t.Names, strconv.Itoa(k))
		for j, v := range []float64{c.Volumes[k], c.Leaving[k], conductance} {
			t.Values.Row(k)[j] = float32(min(v, math.MaxFloat32))
		}
	}
	return t
}

// strongestLinks returns the total weight between pairs of parts, the greatest first.
// A pair is left out unless it is among the strongest few of one of its parts.
func strongestLinks(parts int, labels []int32, links eachLink) []models.Edge {
	const few = 6
	between, edges := make([]float64, parts*parts), []models.Edge{}
	links(func(a, b int, weight float32) {
		between[int(min(labels[a], labels[b]))*parts+int(max(labels[a], labels[b]))] += float64(weight)
	})
	for at, weight := range between {
		if from, to := at/parts, at%parts; from < to && weight > 0 {
			edges = append(edges, models.Edge{From: from, To: to, Weight: float32(min(weight, math.MaxFloat32))})
		}
	}
	slices.SortStableFunc(edges, func(a, b models.Edge) int { return cmp.Compare(b.Weight, a.Weight) })
	stronger, kept := make([]int, parts), edges[:0]
	for _, e := range edges {
		if min(stronger[e.From], stronger[e.To]) < few {
			kept = append(kept, e)
		}
		stronger[e.From]++
		stronger[e.To]++
	}
	return kept
}

func (c Cut) validate(parts int) error {
	const most = 1e100
	if len(c.Volumes) != parts || len(c.Leaving) != parts || slices.ContainsFunc(slices.Concat(c.Volumes, c.Leaving), func(v float64) bool { return v < 0 || v > most }) {
		return fmt.Errorf("its cut does not describe %d clusters", parts)
	}
	return nil
}
