package report

import "github.com/gpufit/gpufit/models"

// supervision is the model's own, with the input's validation where there is one.
type supervision struct {
	models.Supervision
	FromInput bool `json:"fromInput"`
}

func newSupervision(v *view) *supervision {
	if v.Summary.Supervision == nil {
		return nil
	}
	s := &supervision{*v.Summary.Supervision, v.validation != nil}
	if s.FromInput {
		s.Validation = v.validation
	}
	return s
}
