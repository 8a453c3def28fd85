package models

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// Config is a pointer to a family's configuration: a struct that embeds
// train.Options. Its fields with a `flag` and a `help` tag are the model's
// command-line flags, and the one tagged flag:"k" is the model's size. A zero
// on the command line is refused unless the field is tagged zero:"ok". A string
// lists its values, the default first, in a tag such as choices:"mean,exact",
// unless it names a file to read.
type Config interface {
	Training() *train.Options
	// Resolve checks the settings and fills in each default that does not
	// depend on the data. Calling it again changes nothing.
	Resolve() error
	// Fit calls the family's Fit.
	Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (Model, error)
}

// Ensemble is a Config whose fits at several seeds can be joined into one model.
type Ensemble interface {
	// VaryBySeed turns defaults under which every seed would give the same fit into ones that do not.
	VaryBySeed()
	// Consensus returns the model of set that some fits agree on. They have this
	// configuration but for their seeds, and may have seen only some of the rows.
	Consensus(ctx context.Context, backend kernels.Backend, set *data.Set, fits []Model) (Model, error)
}

// Splits reports whether several ranks can share a fit, which a Config says by
// a method of that name. Its heavy passes must be those that package split cuts.
func Splits(config Config) bool {
	s, ok := config.(interface{ Splits() bool })
	return ok && s.Splits()
}

// Streamer is a Config whose fit may take its input a few rows at a time.
type Streamer interface {
	// Streams reports whether these settings do, so that the input is best left on disk.
	Streams() bool
	// Updates returns the model that the fit goes on from, or nil. The input must
	// be read with its schema.
	Updates() (Model, error)
}

// Erase returns the results of a family's Fit as those of Config.Fit, with a nil
// Model beside an error.
func Erase[M Model](model M, err error) (Model, error) {
	if err != nil {
		return nil, err
	}
	return model, nil
}
