package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/catalog"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := command("export FILE [INPUT...]", "Write a model as tables, or as files for MALLET or pyLDAvis", `  gpufit export posts.gpufit --to csv -o tables
  gpufit export posts.gpufit posts.csv --to mallet -o for-mallet`)
	const formats = "csv, npy, mallet, pyldavis, graphml, newick, scipy or vectors"
	var to, dir string
	cmd.Flags().StringVar(&to, "to", string(export.CSV), formats)
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the folder to write in, created if need be (required)")
	in := addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		job := export.Job{Format: export.Format(strings.ToLower(to))}
		if !slices.Contains(export.Formats(), job.Format) {
			return usagef("--to must be %s, not %q", formats, to)
		}
		if dir == "" || dir == "-" {
			return usagef("name a folder with -o, such as -o tables")
		}
		if job.Model, err = catalog.Load(args[0]); err != nil {
			return err
		}
		if err := job.Format.Check(job.Model); err != nil {
			return usage(err)
		}
		outputs, err := outputsIn(dir, job.Paths(dir))
		if err != nil {
			return err
		}
		if err := cmp.Or(a.guard(in, args[1:], args[:1], outputs...), in.checkOutside(dir, args[1:])); err != nil {
			return err
		}
		return a.withOptionalInput(cmd.Context(), in, args[1:], job.Model, func(set *data.Set, backend kernels.Backend) error {
			job.Input, job.Backend = set, backend
			paths, err := job.Save(cmd.Context(), dir)
			if err != nil {
				return err
			}
			a.noticef("wrote %s", strings.Join(paths, ", "))
			if set == nil && job.Format == export.MALLET {
				a.notice("doc-topics and the state need the documents: name the INPUT after the model file")
			}
			return a.printWritten(job.Model, paths...)
		})
	}
	return cmd
}

// outputsIn returns what must be writable for files to be written in dir: the
// files themselves, or the outermost folder that has yet to be made.
func outputsIn(dir string, files []string) ([]string, error) {
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err == nil && !info.IsDir() {
			return nil, fmt.Errorf("cannot write in %s: it is not a folder", dir)
		}
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return files, nil
		}
		files = []string{dir}
	}
}
