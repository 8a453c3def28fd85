package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

func (a *app) evalCommand() *cobra.Command {
	cmd := command("eval FILE INPUT...", "Score a model on held-out data, and against labels where it has them", `  gpufit eval posts.gpufit held-out.csv
  gpufit eval posts.gpufit held-out.csv --label forum --json`)
	in := addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		model, err := catalog.Load(args[0])
		if err != nil {
			return err
		}
		backend, set, err := a.openLike(cmd.Context(), in, args[1:], model)
		if err != nil {
			return err
		}
		defer closeInto(&err, backend)
		unlinked := *set
		unlinked.Links = nil
		if hash := model.Common().InputHash; set.Matches(hash) {
			a.notice("this is the training input, so the scores are not held-out ones")
		} else if set.Links != nil && !set.Schema.Graph && unlinked.Matches(hash) {
			a.notice("these are the training documents, so no score but auc is a held-out one")
		}
		scores, err := models.Evaluate(cmd.Context(), backend, model, set)
		if err != nil {
			return err
		}
		return a.print(withScores(map[string]any{"rows": set.Rows()}, scores), func(w io.Writer) {
			for _, s := range scores {
				fmt.Fprintf(w, "%s\t%.6g\t%s is better\n", plain.Line(s.Name, 0), s.Value, map[bool]string{true: "lower", false: "higher"}[s.Minimize])
			}
		})
	}
	return cmd
}

// withScores adds each score to a JSON object.
func withScores(object map[string]any, scores []models.Score) map[string]any {
	for _, s := range scores {
		object[s.Name] = number(s.Value)
	}
	return object
}
