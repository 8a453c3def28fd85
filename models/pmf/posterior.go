package pmf

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/scaling"
)

// posterior is what is known of the users, or of the items. Each matrix has a row
// for every id, and a last row, their average, that stands for any other id.
type posterior struct {
	ids    []string
	places map[string]int
	// draws holds one or more draws side by side, each of the factors and then the bias.
	draws *data.Dense
	// variances are those of each value about a draw.
	variances *data.Dense
	// noise multiplies the variance of the noise.
	noise []float32
}

func (p *posterior) index() {
	p.places = make(map[string]int, len(p.ids))
	for row, id := range p.ids {
		p.places[id] = row
	}
}

// find returns an id's row.
func (p *posterior) find(id string) (row int, known bool) {
	if row, known = p.places[id]; !known {
		row = len(p.ids)
	}
	return row, known
}

// fetch returns the values of a factor, or that many copies of otherwise where there is none.
func fetch(f kernels.Factor, size int, otherwise float32) ([]float32, error) {
	if f == nil {
		return slices.Repeat([]float32{otherwise}, size), nil
	}
	m, err := kernels.DownloadFactor(f)
	return m.Values, err
}

// posterior takes a side's given columns from the backend.
func (t *trainer) posterior(which int, columns []int) (*posterior, error) {
	s, width := &t.sides[which], len(columns)
	values, valuesErr := fetch(s.values, 0, 0)
	variances, variancesErr := fetch(s.variances, len(values), 0)
	scales, scalesErr := fetch(s.scales, s.rows, 1)
	if err := cmp.Or(valuesErr, variancesErr, scalesErr); err != nil {
		return nil, err
	}
	switch t.cfg.Method {
	case Gibbs:
		values, variances = s.draws, s.spreads
	case MAP:
		clear(variances)
	}
	draws := len(values) / (s.rows * t.width)
	p := &posterior{ids: t.table.ids[which], draws: data.NewDense(s.rows+1, draws*width), variances: data.NewDense(s.rows+1, width), noise: make([]float32, s.rows+1)}
	for r := range s.rows {
		to := p.draws.Row(r)
		for i, k := range columns {
			for d := range draws {
				to[d*width+i] = values[(d*s.rows+r)*t.width+k]
			}
			p.variances.Row(r)[i] = variances[r*t.width+k]
		}
		p.noise[r] = 1 / scales[r]
	}
	p.addAverage()
	p.index()
	return p, nil
}

// addAverage fills the last row with the other rows' mean, and with their spread about it.
func (p *posterior) addAverage() {
	last, width := len(p.ids), p.variances.Cols
	draws := scaling.Measure(kernels.Points{Dense: p.draws.Slice(0, last)}, 0)
	spread := scaling.Measure(kernels.Points{Dense: p.variances.Slice(0, last)}, 0).Mean
	for i, v := range draws.Variance {
		spread[i%width] += v * float64(width) / float64(p.draws.Cols)
	}
	copy(p.draws.Row(last), num.Convert[float32](draws.Mean))
	copy(p.variances.Row(last), num.Convert[float32](spread))
	p.noise[last] = float32(scaling.Measure(kernels.Points{Dense: &data.Dense{Rows: last, Cols: 1, Values: p.noise[:last]}}, 0).Mean[0])
}

// centred returns each id's mean factors over the draws, less the average id's.
func (p *posterior) centred() *data.Dense {
	width, average := p.variances.Cols, p.draws.Row(len(p.ids))
	out, share := data.NewDense(len(p.ids), width-1), float32(width)/float32(p.draws.Cols)
	for r := range out.Rows {
		to, from := out.Row(r), p.draws.Row(r)
		for at := 0; at < len(from); at += width {
			for k := range to {
				to[k] += share * (from[at+k] - average[at+k])
			}
		}
	}
	return out
}

func (p *posterior) encode(f *modelfile.File, side string) {
	rows, width := p.draws.Rows, p.variances.Cols
	modelfile.Put(f, side+"_draws", p.draws.Values, rows, p.draws.Cols/width, width)
	modelfile.Put(f, side+"_variances", p.variances.Values, rows, width)
	modelfile.Put(f, side+"_noise", p.noise)
}

func decodePosterior(f *modelfile.File, side string, ids []string, width int) (*posterior, error) {
	rows := len(ids) + 1
	draws, drawsErr := modelfile.Get[float32](f, side+"_draws", rows, -1, width)
	variances, variancesErr := modelfile.Get[float32](f, side+"_variances", rows, width)
	noise, noiseErr := modelfile.Get[float32](f, side+"_noise", rows)
	if err := cmp.Or(drawsErr, variancesErr, noiseErr); err != nil {
		return nil, err
	}
	if len(ids) == 0 || len(draws) == 0 || slices.Min(variances) < 0 || slices.Min(noise) < 0 {
		return nil, fmt.Errorf("it has no %ss, or their variances are negative", side)
	}
	p := &posterior{ids: ids, noise: noise, draws: &data.Dense{Rows: rows, Cols: len(draws) / rows, Values: draws}, variances: &data.Dense{Rows: rows, Cols: width, Values: variances}}
	p.index()
	return p, nil
}
