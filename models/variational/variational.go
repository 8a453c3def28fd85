// Package variational fits latent Dirichlet allocation by variational
// inference. Package lda offers its three methods.
//
// MeanField is variational Bayes (Blei, Ng and Jordan 2003) with a Dirichlet
// posterior on each topic. Every pass fits each document afresh, for a bounded
// number of repeats, so the bound need not rise at every pass. ψ is taken at no
// less than kernels.MinShape, which keeps float32 from underflowing.
//
// Online is its stochastic form (Hoffman, Blei and Bach 2010): after each batch
// the topics move part of the way to what a corpus of such batches would give.
// An earlier model's counts can stand as a prior for new documents, as in
// streaming variational Bayes (Broderick, Boyd, Wibisono, Wilson and Jordan 2013).
//
// Collapsed is CVB0 (Asuncion, Welling, Smyth and Teh 2009). A document's counts
// are live and the words' counts are those of the last pass. The tokens of a word
// in a document have the same shares, held in 16 bits, and a token is left out of
// its document's and its word's counts but not of its topic's total.
//
// The mean-field methods start from up to 20 collapsed passes over a sample of
// bounded size, and CVB0 eases into its priors as topic.WarmUp says.
//
// Priors follow Minka's fixed point (Estimating a Dirichlet distribution, 2000),
// one step at a time, with expected counts in place of counts: see
// kernels.VariationalSums. Under CVB0, whose counts are the more diffuse, they
// come out larger than a sampler's.
//
// The result is a topic.Model whose counts are the expected ones in fixed point,
// so new documents are inferred and scored as under a sampled model.
package variational

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// The methods.
const (
	MeanField topic.Method = "vb"
	Online    topic.Method = "online"
	Collapsed topic.Method = "cvb0"
)

// Settings are a fit's resolved settings.
type Settings struct {
	topic.Settings
	// Schedule and Earlier are for Online alone.
	Schedule Schedule
	Earlier  *Earlier
}

// fit is what the methods' trainers share.
type fit struct {
	Settings
	set    *data.Set
	corpus *data.Corpus
	seed   uint64
	run    kernels.VariationalRun
	open   func(counts *data.Dense) (kernels.VariationalRun, error)
	priors kernels.Priors
	// warmPasses is the number of passes in warmCounts.
	warmPasses int
}

// Fit trains the named model on set. cfg is what the model file records.
func Fit(ctx context.Context, backend kernels.Backend, model string, set *data.Set, cfg models.Config, s Settings) (_ *topic.Model, err error) {
	corpus, err := topic.Tokens(model, set)
	if err != nil {
		return nil, err
	}
	if err := topic.CheckRoom(s.Topics, corpus.Vocabulary); err != nil {
		return nil, err
	}
	opts := cfg.Training()
	f := &fit{Settings: s, set: set, corpus: corpus, seed: opts.Seed}
	f.open = func(counts *data.Dense) (kernels.VariationalRun, error) {
		return backend.OpenVariational(kernels.VariationalSpec{Counts: counts, Base: s.Earlier.table()})
	}
	defer func() { err = errors.Join(err, kernels.Closers{f.run}.Close()) }()
	job := train.Job{
		Model: model, Config: cfg, Options: opts, Data: set,
		Objective: "log-likelihood bound per token", Items: int64(len(corpus.Words)), Unit: "tokens",
	}
	var trainer train.Trainer
	switch s.Method {
	case Online:
		trainer = newOnline(f, &job)
	case Collapsed:
		job.Objective = "leave-one-out log-likelihood per token"
		fallthrough
	default:
		trainer = newBatch(f, opts.Iterations)
	}
	f.warmPasses = min(4+2*opts.Iterations, 20)
	result, err := train.Run(ctx, job, trainer)
	if err != nil {
		return nil, err
	}
	return f.model(result)
}

// Keep does nothing: there is one restart, and it ends in the state to keep.
func (f *fit) Keep() error { return nil }

const countsMember = "expected_counts"

// Save stores the table and the priors.
func (f *fit) Save(file *modelfile.File) error {
	counts, err := f.run.Counts()
	if err != nil {
		return err
	}
	modelfile.PutDense(file, countsMember, counts)
	topic.Encode(file, kernels.InferenceSpec{Priors: f.priors})
	return nil
}

// Restore is the inverse of Save.
func (f *fit) Restore(file *modelfile.File) error {
	words := f.corpus.Vocabulary
	counts, errCounts := modelfile.GetDense(file, countsMember, words, f.Topics)
	spec, err := topic.Decode(file, f.Topics, words)
	if err := errors.Join(errCounts, err); err != nil {
		return err
	}
	f.priors = spec.Priors
	f.run, err = f.open(counts)
	return err
}

// meanField returns a step that takes the documents for the whole corpus.
func meanField(p kernels.Priors) kernels.MeanField {
	return kernels.MeanField{Priors: p, Repeats: 20, Tolerance: 0.01, Rate: 1, Weight: 1}
}

// ResolveOptions fills in a method's number of iterations. Online's depends on
// the data, and is left at 0.
func ResolveOptions(method topic.Method, o *train.Options) error {
	return o.Resolve(map[topic.Method]int{MeanField: 30, Collapsed: 100}[method], 0)
}
