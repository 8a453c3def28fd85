package models

import (
	"errors"

	"github.com/gpufit/gpufit/models/train"
)

// Summary is what a model remembers of its training data, so that it can be
// shown and reported without that data. It holds no timings, so that one seed
// gives one file, and no document text unless a caller adds it.
type Summary struct {
	// Component is what one component is called: "topic" or "cluster".
	Component string `json:"component"`
	// Words says that the columns are words and a component's row weighs them.
	Words bool `json:"words"`

	Rows   int         `json:"rows"`
	Tokens int64       `json:"tokens,omitempty"`
	Curve  train.Curve `json:"curve"`
	// Facts are the model's own lines for people, such as its learned priors.
	Facts []Fact `json:"facts,omitempty"`

	// Shares is each component's fraction of the tokens or rows.
	Shares []float64 `json:"shares"`
	// Typical lists each component's most typical rows, the best first.
	Typical [][]Example `json:"typical"`
	// Coherence is each component's NPMI on the training documents.
	Coherence []float64 `json:"coherence,omitempty"`
	// ByLabel and ByTime are the shares within each label and each period.
	ByLabel []Group `json:"by_label,omitempty"`
	ByTime  []Group `json:"by_time,omitempty"`
	// Effects are set for a model with covariates.
	Effects []Effect `json:"effects,omitempty"`
	// Clusters is set for a clustering.
	Clusters *Clusters `json:"clusters,omitempty"`
	// Factors is set for a factorisation.
	Factors *Factors `json:"factors,omitempty"`
	// Supervision is set for a model that predicts labels.
	Supervision *Supervision `json:"supervision,omitempty"`
}

// Fact is one labelled line.
type Fact struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Example is a row that is typical of a component.
type Example struct {
	// Row counts from 0 in the training data.
	Row int    `json:"row"`
	ID  string `json:"id"`
	// Weight is the component's part in the row.
	Weight float32 `json:"weight"`
	Text   string  `json:"text,omitempty"`
}

// Group is the rows that have one label, or fall in one period.
type Group struct {
	Name   string    `json:"name"`
	Rows   int       `json:"rows"`
	Shares []float32 `json:"shares"`
}

func (s *Summary) validate(components, width int) error {
	ok := len(s.Shares) == components && len(s.Typical) == components && len(s.Scree()) == components &&
		(s.Coherence == nil || len(s.Coherence) == components) &&
		(s.Supervision == nil || s.Supervision.fits(components)) &&
		(s.Clusters == nil || s.Clusters.fits(components, width))
	for _, groups := range [][]Group{s.ByLabel, s.ByTime} {
		for _, g := range groups {
			ok = ok && len(g.Shares) == components
		}
	}
	for _, e := range s.Effects {
		ok = ok && e.fits(components)
	}
	if !ok {
		return errors.New("its summary does not match its components")
	}
	return nil
}
