package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data/read"
)

func (a *app) prepareCommand() *cobra.Command {
	cmd := command("prepare INPUT...", "Tokenise once into a corpus file that opens at once", `  gpufit prepare posts.csv --stem english -o posts.corpus
  gpufit fit lda posts.corpus -k 50 -o posts.gpufit`)
	var output string
	cmd.Flags().StringVarP(&output, "output", "o", "", "corpus file to write (required)")
	in := addInputFlags(cmd, false)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if output == "" || output == "-" {
			return usagef("name the corpus file to write with -o")
		}
		if err := cmp.Or(a.guard(in, paths, nil, output), checkNotData(output)); err != nil {
			return err
		}
		opts, err := a.options(in)
		if err != nil {
			return err
		}
		summary, err := read.Prepare(cmd.Context(), paths, opts, output)
		if err != nil {
			return err
		}
		return a.printSaved(shape{Rows: summary.Rows, Columns: summary.Columns, Tokens: summary.Tokens}, output)
	}
	return cmd
}

// printSaved reports a data file that was written.
func (a *app) printSaved(s shape, path string) error {
	return a.print(s, func(w io.Writer) { fmt.Fprintf(w, "Wrote %s to %s\n", s, path) })
}
