package report

import (
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// effects is the first of Total models.Effects.
type effects struct {
	List  []effect `json:"list"`
	Total int      `json:"total"`
}

type effect struct {
	Name   string  `json:"name"`
	Rows   int     `json:"rows"`
	Base   rounded `json:"base"`
	Change rounded `json:"change"`
	Low    rounded `json:"low"`
	High   rounded `json:"high"`
}

func newEffects(all []models.Effect) *effects {
	if len(all) == 0 {
		return nil
	}
	const maxCells = 50_000 // effects × components
	out := &effects{Total: len(all)}
	for _, e := range all[:min(len(all), maxCells/len(all[0].Change))] {
		out.List = append(out.List, effect{plain.Line(e.Name(), maxName), e.Rows, e.Base, e.Change, e.Low, e.High})
	}
	return out
}
