// Package supervised fits topic models that predict a label from a document's
// mean topics z̄, through a score s = η·z̄ for each target. Rows with no label
// shape the topics as in LDA.
//
// sLDA (Blei and McAuliffe 2007) gives a real label a normal likelihood, and a
// class a logistic one, made Gaussian in s by Pólya-Gamma variables (Polson,
// Scott and Windle 2013). The likelihood is raised to a weight (Zhu, Zheng and
// Zhang 2013). Gibbs MedLDA (Zhu, Chen, Perkins and Zhang 2014) has
// exp(−2·C·max(0, ℓ − y·s)) instead, made Gaussian by a variable λ. Each sweep
// draws those variables, then η from its Gaussian, then the tokens' topics.
//
// MedLDA's method svm is the averaging classifier (Zhu, Ahmed and Xing 2012)
// with sampled topics (Jiang, Zhu, Sun and Xing 2012). It alternates sweeps with
// an SVM on their mean z̄, whose dual variables tilt the next sweeps.
//
// The departures from the papers are these.
//   - Topics are sampled as in package lda, with its warm-up. α is learned,
//     but not below its start, and β is fixed.
//   - The Gibbs samplers' weights share an intercept with a wide prior.
//   - The Gibbs samplers take many classes as one target each against the rest,
//     sharing the topics. A softmax has no Gaussian form in z̄.
//   - A Pólya-Gamma variable is drawn from the shifted gamma with its first three
//     moments where the weight is above both 2 and 8/targets, or above 64 under
//     the exact method.
//   - A real label's noise is fixed, at its variance over the weight. Learned, it
//     falls towards zero as the topics fit the training labels.
//   - The SVM makes a few passes from its last solution, and the sweeps follow a
//     running mean of its dual variables.
//   - Prediction applies the mean η to a document's mixture, which is z̄ smoothed by α.
//   - Scores are calibrated on training rows inferred anew, without their labels
//     and with their own tokens taken out of the topics. That still flatters
//     them. So from 960 labelled rows, an eighth of the labels, or at most 1,000,
//     are withheld until the last quarter of the run and predicted first, and
//     the logits are scaled to suit those predictions.
package supervised

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

const sldaName, medldaName = "slda", "medlda"

// SLDASpec is sLDA's entry in the catalogue.
var SLDASpec = models.Spec{
	Name:      sldaName,
	Summary:   "supervised LDA: to predict a number or a class from topics, from --label",
	Input:     models.Counts,
	Side:      models.SideLabels,
	NewConfig: func() models.Config { return new(SLDA) },
	Decode:    decode,
}

// MedLDASpec is MedLDA's entry in the catalogue.
var MedLDASpec = models.Spec{
	Name:      medldaName,
	Summary:   "max-margin LDA: to classify documents by their topics, from --label",
	Input:     models.Counts,
	Side:      models.SideLabels,
	NewConfig: func() models.Config { return new(MedLDA) },
	Decode:    decode,
}

// MaxTopics bounds the classifier, which is factorised in every sweep.
const MaxTopics = 1000

// Auto chooses the response from the labels.
const Auto models.Response = "auto"

// Common holds the settings of both models.
type Common struct {
	train.Options

	Topics      int     `json:"topics" flag:"k" help:"number of topics, from 1 to 1000 (default 20)"`
	Alpha       float32 `json:"alpha" flag:"alpha" help:"document prior, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta        float32 `json:"beta" flag:"beta" help:"word prior, per word (default 0.01)"`
	FixedPriors bool    `json:"fixed_priors" flag:"fixed-priors" help:"keep alpha as given instead of learning it; beta is always kept"`
}

// Splits reports that a fit can be shared among processes.
func (*Common) Splits() bool { return true }

func (c *Common) resolve() error {
	if c.Topics < 0 || c.Topics > MaxTopics {
		return fmt.Errorf("the number of topics must be from 1 to %d, not %d", MaxTopics, c.Topics)
	}
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Resolve(100, 0))
}

// SLDA holds the settings of an sLDA fit. The zero value is a good default.
type SLDA struct {
	Common

	Response models.Response `json:"response" flag:"response" choices:"auto,real,class,multilabel" help:"what a label is: real, class, multilabel (a list such as a;b) or auto (default: judged from the labels)"`
	Method   topic.Method    `json:"method" flag:"method" choices:"mean,exact" help:"mean (default: fastest to good topics) or exact (samples the posterior)"`
	// Weight and Variance depend on the data where they are 0.
	Weight   float64 `json:"weight" flag:"response-weight" help:"how many times each label counts against its document's words (default: the mean document's length)"`
	Variance float64 `json:"variance" flag:"variance" help:"prior variance of the regression's weights (default: by the data's size)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *SLDA) Resolve() error {
	return errors.Join(c.resolve(), c.Method.Resolve(),
		choose("response", &c.Response, Auto, models.RealResponse, models.ClassResponse, models.MultiLabelResponse),
		checkRange("response's weight", c.Weight, 1e-6, 1e6), checkRange("variance", c.Variance, 1e-9, 1e6))
}

// Fit calls FitSLDA.
func (c *SLDA) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(FitSLDA(ctx, backend, set, *c))
}

// Method is a way of fitting MedLDA.
type Method string

// The methods.
const (
	Gibbs Method = "gibbs"
	SVM   Method = "svm"
)

// MedLDA holds the settings of a MedLDA fit. The zero value is a good default.
type MedLDA struct {
	Common

	Response models.Response `json:"response" flag:"response" choices:"auto,class,multilabel" help:"what a label is: class, multilabel (a list such as a;b) or auto (default: judged from the labels)"`
	Method   Method          `json:"method" flag:"method" choices:"gibbs,svm" help:"gibbs (default: samples the classifier) or svm (alternates sweeps with an SVM)"`
	// Cost and Margin are C and ℓ, for weights of prior variance 1. They depend on the data where they are 0.
	Cost   float64 `json:"cost" flag:"cost" help:"C, the cost of each unit by which a margin is missed (default: by the documents' length)"`
	Margin float64 `json:"margin" flag:"margin" help:"the margin asked of each label; larger pulls topics harder towards classes (default: by the data's size)"`
}

// Resolve checks the settings and fills in the defaults.
func (c *MedLDA) Resolve() error {
	return errors.Join(c.resolve(), choose("method", &c.Method, Gibbs, SVM),
		choose("response", &c.Response, Auto, models.ClassResponse, models.MultiLabelResponse),
		checkRange("cost", c.Cost, 1e-6, 1e4), checkRange("margin", c.Margin, 1e-3, 1e6))
}

// Fit calls FitMedLDA.
func (c *MedLDA) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(FitMedLDA(ctx, backend, set, *c))
}

// choose checks a setting, whose default is the first of its choices.
func choose[T ~string](name string, value *T, choices ...T) error {
	if *value = cmp.Or(*value, choices[0]); !slices.Contains(choices, *value) {
		return fmt.Errorf("the %s must be one of %v, not %q", name, choices, *value)
	}
	return nil
}

// checkRange checks a setting whose 0 stands for a default.
func checkRange(name string, value, least, most float64) error {
	if value != 0 && !(value >= least && value <= most) {
		return fmt.Errorf("the %s must be from %g to %g, not %g", name, least, most, value)
	}
	return nil
}
