package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// shownEffects is how many effects are printed for each component, unless --effects is given.
const shownEffects = 5

// shownEffect is a models.Effect on one component.
type shownEffect struct {
	Covariate string  `json:"covariate"`
	Value     string  `json:"value"`
	Reference string  `json:"reference"`
	Rows      int     `json:"rows"`
	Base      float32 `json:"base"`
	Change    float32 `json:"change"`
	Low       float32 `json:"low"`
	High      float32 `json:"high"`
}

func effectsOn(k int, effects []models.Effect) (shown []shownEffect) {
	for _, e := range effects {
		shown = append(shown, shownEffect{e.Covariate, e.Value, e.Reference, e.Rows, e.Base[k], e.Change[k], e.Low[k], e.High[k]})
	}
	return shown
}

// printEffects lists up to limit effects for each component: those whose
// intervals lie furthest from zero, where there are more.
func printEffects(w io.Writer, component string, components []shownComponent, limit int) {
	total := len(components[0].Effects)
	if total == 0 || limit == 0 {
		return
	}
	fmt.Fprintf(w, "\nEffects on a document's expected share, in percentage points; * where the interval excludes 0\n\n")
	fmt.Fprintf(w, "%s\t  from\t change\t%.0f%% interval\t\tcovariate\n", component, 100*models.EffectCoverage)
	margin := func(e shownEffect) float64 { return math.Max(float64(e.Low), -float64(e.High)) }
	for _, c := range components {
		effects := slices.Clone(c.Effects)
		if total > limit {
			slices.SortStableFunc(effects, func(a, b shownEffect) int { return cmp.Compare(margin(b), margin(a)) })
		}
		for _, e := range effects[:min(limit, total)] {
			fmt.Fprintf(w, "%*d\t%5.1f%%\t%+7.2f\t%+6.2f to %+6.2f\t%s\t%s: %s vs %s\n", len(component), c.Index, 100*e.Base, 100*e.Change, 100*e.Low, 100*e.High,
				map[bool]string{true: "*"}[margin(e) > 0], plain.Line(e.Covariate, shownName), plain.Line(e.Value, shownName), plain.Line(e.Reference, shownName))
		}
	}
	if total > limit {
		fmt.Fprintf(w, "\nThese are the clearest %d of %d for each %s: see all with --effects %d or --json\n", limit, total, component, total)
	}
}
