package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// shownPeriods is how many periods are printed for each component, unless --periods is given.
const shownPeriods = 6

// shownPeriod is one component in one period.
type shownPeriod struct {
	Period string        `json:"period"`
	Rows   int           `json:"rows"`
	Share  float32       `json:"share"`
	Words  []models.Word `json:"words"`
}

// addPeriods gives the components their shares and words by period, where those drift.
func (f showFlags) addPeriods(model models.Model, components []shownComponent) {
	course := models.Courses(model, f.top, rankings[f.by])
	if course == nil {
		return
	}
	for i := range components {
		c := &components[i]
		_, words := course(c.Index)
		for t, g := range model.Common().Summary.ByTime {
			c.Periods = append(c.Periods, shownPeriod{g.Name, g.Rows, g.Shares[c.Index], words[t]})
		}
	}
}

// printPeriods lists up to limit evenly spaced periods for each component.
func printPeriods(w io.Writer, component string, components []shownComponent, limit int) {
	total := len(components[0].Periods)
	if total == 0 || limit == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\tfrom\t share\ttop words\n", component)
	for _, c := range components {
		for _, t := range models.Spaced(total, limit) {
			p, words := c.Periods[t], []string{}
			for _, word := range p.Words {
				words = append(words, plain.Line(word.Word, shownName))
			}
			if p.Rows == 0 {
				words = append(words, "(no documents)")
			}
			fmt.Fprintf(w, "%*d\t%s\t%5.1f%%\t%s\n", len(component), c.Index, plain.Line(p.Period, shownName), 100*p.Share, strings.Join(words, " "))
		}
	}
	if total > limit {
		fmt.Fprintf(w, "\nThese are %d of %d periods: see all with --periods %d or --json\n", limit, total, total)
	}
}
