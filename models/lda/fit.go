package lda

import (
	"context"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// Fit trains on text or on a matrix of counts.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	if cfg.isVariational() {
		return fitVariational(ctx, backend, set, cfg)
	}
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	chain, err := topic.OpenChain(backend, corpus, cfg.settings(), &cfg.Options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, chain.Close()) }()
	result, err := chain.Train(ctx, name, &cfg, set, chain)
	if err != nil {
		return nil, err
	}
	model, err := chain.Model(set, result)
	if err != nil {
		return nil, err
	}
	model.Summary.Facts = append(chain.PriorFacts(), chain.BurstFacts(chain.Burst)...)
	return model, nil
}
