package report

import (
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

// drifting has three periods, the second empty. Topic k is word k+t alone in period t.
type drifting struct{ bare }

func newDrifting() drifting {
	m := drifting{planted(4, 600)}
	m.Schema.Columns = make([]string, m.Schema.Width)
	copy(m.Schema.Columns, []string{markup[0], "second", "third", "fourth"})
	m.Summary.ByTime = nil
	for t, name := range []string{"1990", "2000", "2010"} {
		m.Summary.ByTime = append(m.Summary.ByTime, models.Group{Name: name, Rows: (t + 1) % 2, Shares: []float32{0.1, 0.2, 0.3, 0.4}})
	}
	return m
}

func (d drifting) Course(k int) *data.Dense {
	course := data.NewDense(3, d.Schema.Width)
	for t := range course.Rows {
		course.Row(t)[k+t] = 1
	}
	return course
}

func TestDriftTracesEachPeriodsLeaders(t *testing.T) {
	c := newDrift(newDrifting()).Courses[1]
	if !slices.Equal(c.Words, []string{"second", "third", "fourth"}) || !slices.Equal(c.Weights[2], rounded{0, 0, 1}) || !slices.Equal(c.Top[1], []int{1}) {
		t.Errorf("the course is %+v", c)
	}
	if newDrift(planted(4, 600)) != nil {
		t.Error("a model whose words stay has a drift")
	}
}

func (b *browser) drawsDrift() {
	b.run("drift", newDrifting(), Options{}, func(*testing.T) {
		b.expect(`texts("#drift tbody th")[0]`, markup[0])
		b.click(`#option-1`)
		b.expect(`texts("#drift tbody th")`, "second,third,fourth")
		b.expect(`texts("#periods b")`, "third,fourth")
		b.expect(`texts("#periods .note").slice(1)`, "20.0%,20.0%,(no documents),20.0%")
	})
}
