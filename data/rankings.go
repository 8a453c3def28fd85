package data

import (
	"errors"
	"fmt"
)

// RankingForm marks a Set whose Corpus holds rankings: each row lists distinct
// items, the best first, and the items that it leaves out come after them in an
// unknown order. The items are the columns. It also says how they were read.
type RankingForm struct {
	// Cells is what a table's cells held: "ranks", "orders" or "scores". It is
	// empty where only the values showed them to be ranks.
	Cells string `json:"cells,omitempty"`
	// PlaceColumns are the columns of a table of orders, the first place first.
	PlaceColumns []string `json:"place_columns,omitempty"`
	// Long is set where the table had a row for each user and item.
	Long *RatingColumns `json:"long,omitempty"`
	// Places, unless 0, is the length that the rankings were cut to.
	Places int `json:"places,omitempty"`
	// Ties is "cut" where a ranking ended at its first tie.
	Ties string `json:"ties,omitempty"`
}

// NewRankings returns a set of rankings. Each lists places in items, the best first.
func NewRankings(items []string, rankings ...[]uint32) *Set {
	return &Set{Corpus: NewCorpus(len(items), rankings...), Schema: Schema{Columns: items, Width: len(items), Rankings: &RankingForm{}}}
}

// ValidateRankings is Validate for a set that must hold rankings.
func (s *Set) ValidateRankings() error {
	if err := s.Validate(); err != nil {
		return err
	}
	if s.Corpus == nil || s.Schema.Rankings == nil {
		return errors.New("the input is not rankings: read it with read.WantRankings, or make it with data.NewRankings")
	}
	seenIn := make([]int, s.Cols())
	for r := range s.Rows() {
		for _, item := range s.Corpus.Doc(r) {
			if seenIn[item] == r+1 {
				return fmt.Errorf("row %s ranks %q twice", s.ID(r), s.Schema.Column(int(item)))
			}
			seenIn[item] = r + 1
		}
	}
	return nil
}
