package supervised

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted sLDA or MedLDA.
type Model struct {
	*topic.Model
	Coding
	// Weights is topics × outputs, calibrated. A mixture's product with it is the
	// predicted value, or the logits of the classes.
	Weights linear.Weights
}

// scoresOf returns each mixture's product with the weights.
func scoresOf(weights linear.Weights, mixtures *data.Dense) [][]float64 {
	rows := slices.Collect(slices.Chunk(make([]float64, mixtures.Rows*weights.Targets), weights.Targets))
	topics := num.UpTo[uint32](mixtures.Cols)
	parallel.Ranges(0, len(rows), 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			total := 0.0 // which rounding leaves too far from 1 for a response far from 0
			for _, share := range mixtures.Row(d) {
				total += float64(share)
			}
			weights.Apply(rows[d], topics, mixtures.Row(d))
			floats.Scale(1/total, rows[d])
		}
	})
	return rows
}

// Apply returns for each mixture its predicted value, or the probability of each class.
func (m *Model) Apply(mixtures *data.Dense) [][]float64 {
	return m.link(scoresOf(m.Weights, mixtures))
}

// link turns rows of scores into Apply's results, in place.
func (m *Model) link(rows [][]float64) [][]float64 {
	for _, row := range rows {
		switch m.Response {
		case models.ClassResponse:
			softmax(row)
		case models.MultiLabelResponse:
			for j, s := range row {
				row[j] = 1 / (1 + math.Exp(-s))
			}
		}
	}
	return rows
}

// Predict gives each document's mixture, and the column "value", or else
// "class" or "classes" and each class's probability. It reads no label.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	p, err := m.Model.Predict(ctx, backend, set, opts)
	if err != nil {
		return nil, err
	}
	p.Columns = append(m.columns(m.Apply(p.Weights)), p.Columns...)
	return p, nil
}

func (m *Model) columns(outputs [][]float64) []models.Column {
	if m.Response == models.RealResponse {
		return []models.Column{{Name: "value", Values: column(outputs, 0)}}
	}
	// A class's value is its place in m.Classes, and a list's is its length.
	chosen := models.Column{Name: "classes", Values: make([]float64, len(outputs)), Texts: make([]string, len(outputs))}
	for d, row := range outputs {
		if m.Response == models.ClassResponse {
			best := floats.MaxIdx(row)
			chosen.Values[d], chosen.Texts[d] = float64(best), m.Classes[best]
			continue
		}
		var names []string
		for j, p := range row {
			if p > 0.5 {
				names = append(names, m.Classes[j])
			}
		}
		chosen.Values[d], chosen.Texts[d] = float64(len(names)), strings.Join(names, ";")
	}
	if m.Response == models.ClassResponse {
		chosen.Name = "class"
	}
	columns := []models.Column{chosen}
	for j, name := range m.Classes {
		columns = append(columns, models.Column{Name: "p_" + name, Values: column(outputs, j)})
	}
	return columns
}

// Score returns the scores of the labelled rows, if there are any, and then LDA's.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	v, err := m.Validate(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	scores, err := m.Model.Score(ctx, backend, set)
	if err != nil || v == nil {
		return scores, err
	}
	return append(v.Scores, scores...), nil
}

// Validate implements models.Validator.
func (m *Model) Validate(ctx context.Context, backend kernels.Backend, set *data.Set) (*models.Validation, error) {
	if err := m.CheckColumns(set); err != nil {
		return nil, err
	}
	all, err := m.encode(set)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(all, func(row []float64) bool { return row != nil })
	if first < 0 {
		return nil, nil
	}
	if m.Response == models.ClassResponse && !slices.ContainsFunc(all, func(row []float64) bool { return slices.Contains(row, 1) }) {
		return nil, fmt.Errorf("no label is one of the model's classes: the input has %s, and the model %s", quote(set.Labels[first]), quote(m.Classes[0]))
	}
	var outputs, truth [][]float64
	err = models.PredictSlices(ctx, backend, m.Model, set, models.PredictOptions{}, func(_ *data.Set, p *models.Prediction) error {
		for _, row := range m.Apply(p.Weights) {
			if all[0] != nil {
				outputs, truth = append(outputs, row), append(truth, all[0])
			}
			all = all[1:]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m.compare(outputs, truth), nil
}

func (m *Model) compare(outputs, truth [][]float64) *models.Validation {
	v := &models.Validation{Rows: len(truth)}
	if m.Response == models.RealResponse {
		r := eval.Values(column(outputs, 0), column(truth, 0))
		v.Scores, v.Calibration = []models.Score{{Name: "rmse", Value: r.RMSE, Minimize: true}, {Name: "mae", Value: r.MAE, Minimize: true}}, r.Calibration
		if !math.IsNaN(r.R2) && !math.IsInf(r.R2, 0) {
			v.Scores = append(v.Scores, models.Score{Name: "r2", Value: r.R2})
		}
		return v
	}
	score, columns := eval.Classes, m.Classes
	if m.Response == models.MultiLabelResponse {
		score, columns = eval.ManyLabels, eval.LabelOutcomes
	}
	c := score(outputs, truth)
	v.Scores = []models.Score{
		{Name: "accuracy", Value: c.Accuracy}, {Name: "macro_f1", Value: c.MacroF1},
		{Name: "log_loss", Value: c.LogLoss, Minimize: true}, {Name: "brier", Value: c.Brier, Minimize: true},
	}
	classes := slices.Concat(m.Classes, []string{"(not in the model)"})[:len(c.Confusion)]
	v.Confusion, v.Calibration = &models.Confusion{Classes: classes, Columns: columns, Counts: c.Confusion}, c.Calibration
	return v
}

const codingMember, weightsMember = "response", "response_weights"

// Encode stores the topics, the coding and the weights.
func (m *Model) Encode(f *modelfile.File) {
	m.Model.Encode(f)
	f.PutJSON(codingMember, m.Coding)
	modelfile.Put(f, weightsMember, m.Weights.Values, m.Size(), m.Outputs())
}

// Load opens a file of either model.
func Load(path string) (*Model, error) {
	model, err := models.Load(path, SLDASpec, MedLDASpec)
	typed, _ := model.(*Model)
	return typed, err
}

func decode(fitted *models.Fitted, f *modelfile.File) (_ models.Model, err error) {
	m := new(Model)
	if m.Model, err = topic.DecodeModel(fitted, f); err != nil {
		return nil, err
	}
	if err := f.GetJSON(codingMember, &m.Coding); err != nil {
		return nil, err
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	m.Weights.Targets = m.Outputs()
	if m.Weights.Values, err = modelfile.Get[float64](f, weightsMember, m.Size(), m.Outputs()); err != nil {
		return nil, err
	}
	if floats.Norm(m.Weights.Values, math.Inf(1)) > math.MaxFloat32 {
		return nil, errors.New("its response's weights are out of range")
	}
	return m, nil
}
