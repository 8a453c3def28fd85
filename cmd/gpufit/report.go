package main

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/report"
)

// written is the result of a command that writes files about a model.
type written struct {
	Model string   `json:"model"`
	Files []string `json:"files"`
}

func (a *app) reportCommand() *cobra.Command {
	cmd := command("report FILE [INPUT...]", "Draw a model as one web page that works offline", `  gpufit report posts.gpufit -o posts.html
  gpufit report posts.gpufit posts.csv --time date -o posts.html`)
	var output, title string
	cmd.Flags().StringVarP(&output, "output", "o", "", "the .html file to write (required)")
	cmd.Flags().StringVar(&title, "title", "", "heading of the page (default: the model file's name)")
	in := addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if output == "" || output == "-" {
			return usagef("name the page with -o, such as -o report.html")
		}
		if err := cmp.Or(a.guard(in, args[1:], args[:1], output), checkNotData(output), in.checkOutside(output, args[1:])); err != nil {
			return err
		}
		model, err := catalog.Load(args[0])
		if err != nil {
			return err
		}
		in.KeepTexts = true
		err = a.withOptionalInput(cmd.Context(), in, args[1:], model, func(set *data.Set, backend kernels.Backend) error {
			if set != nil && !set.Matches(model.Common().InputHash) {
				a.notice("this is not the training input; the model is applied to it as new data")
			}
			return report.Save(cmd.Context(), output, model, report.Options{Title: cmp.Or(title, filepath.Base(args[0])), Input: set, Backend: backend})
		})
		if err != nil {
			return err
		}
		a.noticef("wrote %s", output)
		return a.printWritten(model, output)
	}
	return cmd
}

// withOptionalInput calls do with the input at paths and a backend, or with
// neither where there are no paths. Input flags are then a wrong call.
func (a *app) withOptionalInput(ctx context.Context, in *input, paths []string, model models.Model, do func(*data.Set, kernels.Backend) error) (err error) {
	if len(paths) == 0 {
		if cmp.Or(in.Text, in.ID, in.Label, in.Time, in.Weight, in.Metadata, in.Vocab) != "" {
			return usagef("--text, --id, --label, --time, --weight, --metadata and --vocab describe an INPUT: name it after the model file")
		}
		return do(nil, nil)
	}
	backend, set, err := a.openLike(ctx, in, paths, model)
	if err != nil {
		return err
	}
	defer closeInto(&err, backend)
	return do(set, backend)
}

func (a *app) printWritten(model models.Model, files ...string) error {
	if !a.json {
		return nil
	}
	return a.printJSON(written{Model: model.Common().Model, Files: files})
}
