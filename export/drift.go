package export

import (
	"io"

	"github.com/gpufit/gpufit/models"
)

// periodWords is how many words are listed for a component in a period.
const periodWords = 20

// driftSheet lists the share and top words by period of a model whose words drift.
func (j Job) driftSheet() file {
	m, course := j.Model.Common(), models.Courses(j.Model, periodWords, models.Probable)
	return when(course != nil, "top_words_by_time.csv", csvFile(func(s *sheet) {
		s.text(m.Summary.Component, "period", "share", "rank", "word", "weight").end()
		for k := 0; k < m.Size() && s.err == nil; k++ {
			_, top := course(k)
			for t, g := range m.Summary.ByTime {
				for i, w := range top[t] {
					s.ints(k).text(g.Name).floats(g.Shares[k]).ints(i + 1).text(w.Word).floats(w.Weight).end()
				}
			}
		}
	}))
}

// driftArrays hold all of such a model's shares and words by period.
func (j Job) driftArrays() []file {
	m := j.Model.Common()
	drifter, drifts := j.Model.(models.Drifter)
	periods := m.Summary.ByTime
	return []file{
		when(drifts, "periods.json", func(w io.Writer) error {
			return writeNames(w, len(periods), func(t int) string { return periods[t].Name })
		}),
		when(drifts, "shares_by_time.npy", func(w io.Writer) error {
			var shares []float32
			for _, g := range periods {
				shares = append(shares, g.Shares...)
			}
			return array(shares, len(periods), m.Size())(w)
		}),
		when(drifts, "components_by_time.npy", func(w io.Writer) error {
			values := make([]float32, 0, m.Size()*len(periods)*m.Schema.Width)
			for k := range m.Size() {
				values = append(values, drifter.Course(k).Values...)
			}
			return array(values, m.Size(), len(periods), m.Schema.Width)(w)
		}),
	}
}
