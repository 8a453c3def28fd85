package report

import (
	"cmp"
	"slices"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// drift is the words of a models.Drifter in some of its Total periods.
type drift struct {
	Periods []group  `json:"periods"`
	Total   int      `json:"total"`
	Courses []course `json:"courses"`
}

// course is one component's words over time.
type course struct {
	Words []string `json:"words"`
	// Top lists each period's leading Words, and Weights has a row of periods
	// for each of the first Words.
	Top     [][]int   `json:"top"`
	Weights []rounded `json:"weights"`
}

func newDrift(model models.Model) *drift {
	m := model.Common()
	periods, top, traced := 30, 8, 20
	if m.Size() > 200 {
		periods, top, traced = 6, 4, 6
	}
	courseOf := models.Courses(model, top, models.Probable)
	if courseOf == nil || len(m.Summary.ByTime) < 2 {
		return nil
	}
	d := &drift{Total: len(m.Summary.ByTime)}
	picks := models.Spaced(d.Total, periods)
	for _, t := range picks {
		g := m.Summary.ByTime[t]
		d.Periods = append(d.Periods, group{Name: g.Name, Rows: g.Rows, Shares: g.Shares})
	}
	for k := range m.Size() {
		weights, leaders := courseOf(k)
		// A word counts for as much as it has of the whole period at its height.
		var words []models.Word
		height := map[int]float32{}
		for _, t := range picks {
			for _, w := range leaders[t] {
				if _, seen := height[w.Column]; !seen {
					words = append(words, w)
				}
				height[w.Column] = max(height[w.Column], w.Weight*m.Summary.ByTime[t].Shares[k])
			}
		}
		slices.SortStableFunc(words, func(a, b models.Word) int { return cmp.Compare(height[b.Column], height[a.Column]) })
		c, places := course{Words: []string{}, Weights: []rounded{}}, map[int]int{}
		for i, w := range words {
			c.Words, places[w.Column] = append(c.Words, plain.Line(w.Word, maxName)), i
		}
		for _, w := range words[:min(len(words), traced)] {
			var trace rounded
			for _, t := range picks {
				trace = append(trace, weights.Row(t)[w.Column])
			}
			c.Weights = append(c.Weights, trace)
		}
		for _, t := range picks {
			list := []int{}
			for _, w := range leaders[t] {
				list = append(list, places[w.Column])
			}
			c.Top = append(c.Top, list)
		}
		d.Courses = append(d.Courses, c)
	}
	return d
}
