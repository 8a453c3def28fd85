package export_test

import (
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/models"
)

// drifting has two periods. Topic k is word k+t alone in period t.
type drifting struct{ models.Model }

func (d drifting) Course(k int) *data.Dense {
	course := data.NewDense(2, d.Common().Schema.Width)
	course.Row(0)[k], course.Row(1)[k+1] = 1, 1
	return course
}

func TestDriftingWordsAreListedByPeriod(t *testing.T) {
	_, model := fitTopics(t)
	model.Summary.ByTime = []models.Group{{Name: "1990", Shares: make([]float32, model.Size())}, {Name: "2000", Shares: make([]float32, model.Size())}}
	model.Summary.ByTime[1].Shares[1], model.Schema.Columns[2] = 0.25, "=word"
	rows := table(t, save(t, t.TempDir(), drifting{model}, export.CSV, nil), "top_words_by_time.csv")
	equal(t, "the second topic's last line", rows[4], []string{"1", "2000", "0.25", "1", "'=word", "1"})
}
