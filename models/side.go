package models

import (
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Side is a set of the kinds of data that a model is fitted to beside its
// rows' values.
type Side uint

// The kinds of side data.
const (
	// SideLabels is data.Set.Labels.
	SideLabels Side = 1 << iota
	// SideCovariates is data.Set.Covariates.
	SideCovariates
	// SideViews is data.Schema.Views.
	SideViews
	// SideTimes is data.Set.Times.
	SideTimes
	// SideLinks is data.Set.Links.
	SideLinks
	// SideModes is data.Schema.Tensors.
	SideModes
)

// sideMakers holds a function for each kind. It fills in its kind where set
// lacks it, and may go by set.Labels, which name each row's planted component.
var sideMakers = []struct {
	kind Side
	add  func(set *data.Set, key random.Key)
}{
	{SideLabels, func(*data.Set, random.Key) {}}, // Every kind starts from labels.
	{SideCovariates, addCovariates},
	{SideViews, addViews},
	{SideTimes, addTimes},
	{SideLinks, addLinks},
	{SideModes, addModes},
}

// Has reports whether s includes a kind.
func (s Side) Has(kind Side) bool { return s&kind != 0 }

// Generate returns a copy of a generated set with the side data that it lacks,
// for the common checks and for benchmarks. A set that is not valid, or needs
// nothing, comes back as it is.
func (s Side) Generate(set *data.Set, seed uint64) *data.Set {
	if s == 0 || set.Validate() != nil {
		return set
	}
	out := *set
	if out.Labels == nil {
		out.Labels = make([]string, set.Rows())
		for r := range out.Labels {
			out.Labels[r] = strconv.Itoa(r % 2)
		}
	}
	for _, maker := range sideMakers {
		if s.Has(maker.kind) {
			maker.add(&out, random.New(seed, "side data").At(int64(maker.kind)))
		}
	}
	return &out
}
