package metalda

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted MetaLDA. Its Summary.Effects are the covariates' effects on
// the topics' shares, and its Topics' α is that of a document with no known covariate.
type Model struct {
	*topic.Model
	// Coefficients is terms × topics: ln α is the sum of a document's terms. See Terms.
	Coefficients *data.Dense
	// FeatureCoefficients is the same for ln β, with a row for the intercept and
	// then for each of FeatureNames. Both are nil without word features.
	FeatureCoefficients *data.Dense
	FeatureNames        []string

	design design
}

// Terms names the rows of Coefficients: the intercept, each category, and each
// number's slope per standard deviation.
func (m *Model) Terms() []string { return m.design.termNames() }

// Predict infers each document's mixture of topics, under the α of its covariates.
// One that is absent, or has a category that the model never saw, has its average effect.
// Labels that became the covariate unasked are not read: mixtures would give them away.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if slices.ContainsFunc(m.design, func(v variable) bool { return v.Unasked }) {
		blind := *set
		blind.Covariates, set = nil, &blind
	}
	corpus, topics, err := m.apply(set)
	if err != nil {
		return nil, err
	}
	return topics.Predict(ctx, backend, corpus, opts)
}

// Score returns the perplexity given the covariates, the NPMI on set and the diversity.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, topics, err := m.apply(set)
	if err != nil {
		return nil, err
	}
	perplexity, err := topics.Perplexity(ctx, backend, corpus, 0)
	if err != nil {
		return nil, err
	}
	return topic.Scores(perplexity, m.Components, corpus), nil
}

func (m *Model) apply(set *data.Set) (*data.Corpus, topic.Applied, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, topic.Applied{}, err
	}
	rows, err := m.design.encode(set)
	if err != nil {
		return nil, topic.Applied{}, err
	}
	averages := m.averages()
	return corpus, m.Topics.Under(func(first int, out *data.Dense) {
		parallel.Ranges(0, out.Rows, jobRows, func(_, lo, hi int) {
			for d := lo; d < hi; d++ {
				m.prior(rows[first+d], averages, out.Row(d))
			}
		})
	}), nil
}

// averages returns, for each variable, ln of its categories' mean factor over
// the training documents. That of a number is 0, its term at the mean.
func (m *Model) averages() *data.Dense {
	out := data.NewDense(len(m.design), m.Size())
	for i, v := range m.design {
		for k := 0; k < out.Cols && !v.Numeric; k++ {
			var sum, docs float64
			for level, n := range v.Rows {
				sum, docs = sum+float64(n)*math.Exp(float64(m.Coefficients.Row(v.first + level)[k])), docs+float64(n)
			}
			out.Row(i)[k] = float32(math.Log(sum / docs))
		}
	}
	return out
}

// prior sets alpha for a document with the given values.
func (m *Model) prior(values []value, averages *data.Dense, alpha []float32) {
	if !slices.ContainsFunc(values, func(v value) bool { return v != value{} }) {
		copy(alpha, m.Topics.Priors.Doc)
		return
	}
	copy(alpha, m.Coefficients.Row(0))
	for i, v := range values {
		logs, x := m.Coefficients.Row(int(v.term)), v.x
		if v == (value{}) {
			logs, x = averages.Row(i), 1
		}
		for k, b := range logs {
			alpha[k] += x * b
		}
	}
	for k, log := range alpha {
		alpha[k] = min(max(float32(math.Exp(float64(log))), kernels.MinPrior), kernels.MaxPrior)
	}
}

// Tables gives the coefficients of both regressions.
func (m *Model) Tables() []models.Table {
	header := []string{"term"}
	for k := range m.Size() {
		header = append(header, "topic_"+strconv.Itoa(k))
	}
	tables := []models.Table{{Name: coefficientsMember, Title: "Terms of the logarithm of alpha", Header: header, Names: m.Terms(), Values: m.Coefficients}}
	if m.FeatureCoefficients != nil {
		tables = append(tables, models.Table{
			Name: featureMember, Title: "Terms of the logarithm of beta", Header: header,
			Names: append([]string{"intercept"}, m.FeatureNames...), Values: m.FeatureCoefficients,
		})
	}
	return tables
}

const (
	coefficientsMember = "coefficients"
	featureMember      = "feature_coefficients"
	regressorsMember   = "regressors"
)

type regressors struct {
	Covariates design   `json:"covariates"`
	Features   []string `json:"features,omitempty"`
}

// Encode stores the topics and both regressions.
func (m *Model) Encode(f *modelfile.File) {
	m.Model.Encode(f)
	f.PutJSON(regressorsMember, regressors{m.design, m.FeatureNames})
	for _, t := range m.Tables() {
		modelfile.PutDense(f, t.Name, t.Values)
	}
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	var r regressors
	base, err := topic.DecodeModel(fitted, f)
	if err := errors.Join(err, f.GetJSON(regressorsMember, &r)); err != nil {
		return nil, err
	}
	if err := r.Covariates.layOut(); err != nil {
		return nil, err
	}
	m := &Model{Model: base, design: r.Covariates, FeatureNames: r.Features}
	if m.Coefficients, err = modelfile.GetFinite(f, coefficientsMember, len(m.Terms()), m.Size()); err == nil && r.Features != nil {
		m.FeatureCoefficients, err = modelfile.GetFinite(f, featureMember, 1+len(r.Features), m.Size())
	}
	return models.Erase(m, err)
}
