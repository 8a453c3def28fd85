package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/text"
	modelinput "github.com/gpufit/gpufit/input"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

// options returns the flags as the reader takes them.
func (a *app) options(in *input) (read.Options, error) {
	opts := in.Options
	opts.Threads, opts.Notice = a.threads, a.notice
	opts.OnDisk = in.streams || a.memory > 0 || a.job != nil
	if err := in.check(); err != nil {
		return opts, err
	}
	var err error
	opts.Tokenizer.StopWords, err = text.StopWords(in.stopWords)
	return opts, err
}

// load reads the training input of a model.
func (a *app) load(ctx context.Context, in *input, paths []string, spec models.Spec) (*data.Set, error) {
	return a.read(ctx, in, paths, spec, nil)
}

// loadFor is load for a configuration that may go on from an earlier model.
func (a *app) loadFor(ctx context.Context, in *input, paths []string, spec models.Spec, config models.Config) (_ *data.Set, err error) {
	var earlier models.Model
	if s, ok := config.(models.Streamer); ok {
		in.streams = s.Streams()
		if earlier, err = s.Updates(); err != nil {
			return nil, err
		}
	}
	if earlier == nil {
		return a.load(ctx, in, paths, spec)
	}
	for _, flag := range in.settled {
		if in.cmd.Flags().Changed(flag) {
			return nil, usagef("--%s cannot be given with a model to update, whose words and tokeniser are kept", flag)
		}
	}
	return a.loadLike(ctx, in, paths, earlier)
}

// loadLike reads an input as the model's training input was read.
func (a *app) loadLike(ctx context.Context, in *input, paths []string, model models.Model) (*data.Set, error) {
	m := model.Common()
	spec, err := catalog.Find(m.Model)
	if err != nil {
		return nil, err
	}
	set, err := a.read(ctx, in, paths, spec, &m.Schema)
	if err != nil {
		return nil, err
	}
	if err := m.CheckInput(set); err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	if known, unknown := models.CountWords(set); m.Summary.Words && unknown > 0 && !set.Matches(m.InputHash) {
		a.noticef("skipped %s (%.1f%%) outside the model's vocabulary", count(int64(unknown), "token"), 100*unknown/(known+unknown))
	}
	if unknown := models.CountUnknown(model, set); unknown > 0 {
		a.noticef("an unknown user or item, in %s (%.1f%%), is taken as the average one", count(unknown, "row"), 100*float64(unknown)/float64(set.Rows()))
	}
	return set, nil
}

// read returns as soon as ctx is cancelled, even where the reader is waiting on a pipe.
func (a *app) read(ctx context.Context, in *input, paths []string, spec models.Spec, like *data.Schema) (*data.Set, error) {
	opts, err := a.options(in)
	if err != nil {
		return nil, err
	}
	opts.Like = like
	if opts, err = modelinput.For(spec, opts); err != nil {
		return nil, usage(err)
	}
	if in.Links != "" && like != nil && in.cmd.Name() != "eval" {
		return nil, usagef("%s reads no links: give --links to fit, select or eval", in.cmd.Name())
	}
	var set *data.Set
	done := make(chan error, 1)
	go func() {
		var err error
		set, err = read.Load(ctx, paths, opts)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil && shapeOf(set).Tokens >= largeCorpus {
			keepHeapTight()
		}
		return set, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// keepHeapTight returns the reader's buffers to the system, and lets garbage
// reach a twentieth of the live data, where Go would let it double. Collections
// stay cheap, since the bulk is arrays without pointers.
func keepHeapTight() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(5)
	}
	debug.FreeOSMemory()
}
