// Package input reads files as a model of the catalogue takes them.
package input

import (
	"fmt"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/models"
)

var wants = map[models.Input]read.Want{
	models.Counts: read.WantTokens, models.Numbers: read.WantNumbers, models.NumbersOrText: read.WantAny,
	models.Ratings: read.WantRatings, models.Rankings: read.WantRankings,
}

// For returns opts, set to read the kind of rows and the side data that a model
// takes. It refuses options that name what the model would not use. For a fitted
// model, set opts.Like to its schema first.
func For(spec models.Spec, opts read.Options) (read.Options, error) {
	opts.Want, opts.AllowMissing, opts.AllowGraph = wants[spec.Input], spec.Missing, spec.Graphs
	opts.WantTensors, opts.WantViews = spec.Side.Has(models.SideModes), spec.Side.Has(models.SideViews)
	opts.LabelCovariate, opts.WantTimes = spec.Side.Has(models.SideCovariates), spec.Side.Has(models.SideTimes)
	opts.KeepCommon = spec.CommonWords
	fitting, links := opts.Like == nil, spec.Side.Has(models.SideLinks)
	refusal := ""
	switch {
	case !opts.WantTensors && opts.Modes+opts.Shape+opts.Absent != "":
		refusal = "takes no --modes, --shape or --absent; tensor does"
	case !opts.LabelCovariate && fitting && opts.Covariates != nil:
		refusal = "takes no covariates; metalda does"
	case !opts.WantViews && opts.Views != nil:
		refusal = "takes no views; multiview does, and --text joins columns into one document"
	case opts.Links == "" && links && fitting:
		refusal = "needs --links, an edge list with the ids of two linked documents in each row"
	case opts.Links != "" && spec.Graphs:
		refusal = "takes no --links: give the edge list as the input, and a table of its nodes' labels to --label"
	case opts.LinkColumns != nil && opts.Links == "" && !spec.Graphs:
		refusal = "has no use for --link-columns, which names two columns of the file that --links names"
	case opts.Links != "" && !links:
		refusal = "takes no links; rtm does"
	}
	if refusal != "" {
		return opts, fmt.Errorf("%s %s", spec.Name, refusal)
	}
	if !opts.LabelCovariate && fitting {
		opts.Covariates = []string{read.NoCovariates} // not even a prepared corpus's
	}
	return opts, nil
}
