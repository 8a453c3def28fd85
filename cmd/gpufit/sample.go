package main

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

// sampler is a model that can generate rows.
type sampler interface {
	models.Model
	Sample(seed uint64, first int64, n int) (*data.Dense, []int32)
}

// sampling is one call of sample.
type sampling struct {
	model  sampler
	rows   int
	seed   uint64
	output string
}

func (a *app) sampleCommand() *cobra.Command {
	cmd := command("sample FILE", "Generate new rows from a Gaussian mixture", `  gpufit sample flowers.gpufit -n 1000 -o synthetic.csv`)
	var s sampling
	cmd.Flags().IntVarP(&s.rows, "rows", "n", 100, "number of rows")
	cmd.Flags().Uint64Var(&s.seed, "seed", 0, "seed of the draws; 0 is an ordinary seed")
	cmd.Flags().StringVarP(&s.output, "output", "o", "", "a .csv file, with each row's cluster, or a .npy file (default: CSV on standard output)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.openSampling(&s, args[0]); err != nil {
			return err
		}
		write := func(w io.Writer) error { return s.write(cmd.Context(), w) }
		if s.output == "" {
			return write(a.stdout)
		}
		if err := atomicfile.Write(s.output, write); err != nil {
			return err
		}
		a.noticef("wrote %s to %s", count(s.rows, "row"), s.output)
		return a.print(map[string]any{"model": s.model.Common().Model, "rows": s.rows, "columns": s.model.Common().Schema.Width}, func(io.Writer) {})
	}
	return cmd
}

// openSampling checks the flags and loads the model.
func (a *app) openSampling(s *sampling, path string) error {
	const maxRows = 1_000_000_000
	if s.output == "-" {
		s.output = ""
	}
	switch {
	case s.rows < 1 || s.rows > maxRows:
		return usagef("the number of rows must be from 1 to %d, not %d", maxRows, s.rows)
	case s.output == "" && a.json:
		return usagef("--json prints a summary, so the rows need a file: give -o, such as -o rows.csv")
	case s.output != "" && !s.writes(".csv") && !s.writes(".npy"):
		return usagef("the output must end in .csv or .npy, and %s does not", s.output)
	}
	if s.output != "" {
		if err := atomicfile.Check(s.output, path); err != nil {
			return err
		}
	}
	model, err := catalog.Load(path)
	if err != nil {
		return err
	}
	var ok bool
	if s.model, ok = model.(sampler); !ok {
		return usagef("sample needs a Gaussian mixture (gmm or dpmm), and this is a %s model", model.Common().Model)
	}
	return nil
}

func (s *sampling) writes(extension string) bool {
	return strings.EqualFold(filepath.Ext(s.output), extension)
}

// write generates the rows a slice at a time.
func (s *sampling) write(ctx context.Context, w io.Writer) (err error) {
	schema := &s.model.Common().Schema
	if s.writes(".npy") {
		err = npy.WriteHeader[float32](w, s.rows, schema.Width)
	} else {
		_, err = w.Write(sampleHeader(schema))
	}
	var text []byte
	for first, step := 0, max(1<<21/schema.Width, 1); first < s.rows && err == nil; first += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows, clusters := s.model.Sample(s.seed, int64(first), min(step, s.rows-first))
		if s.writes(".npy") {
			err = npy.WriteValues(w, rows.Values)
			continue
		}
		text = text[:0]
		for r, k := range clusters {
			for _, v := range rows.Row(r) {
				text = append(strconv.AppendFloat(text, float64(v), 'g', -1, 32), ',')
			}
			text = append(strconv.AppendInt(text, int64(k), 10), '\n')
		}
		_, err = w.Write(text)
	}
	return err
}

// sampleHeader names the model's columns, and then the cluster by a name that none of them has.
func sampleHeader(schema *data.Schema) (line []byte) {
	for c := range schema.Width {
		line = append(plain.AppendCell(line, schema.Column(c)), ',')
	}
	name := "cluster"
	for slices.Contains(schema.Columns, name) {
		name += "_"
	}
	return append(line, name+"\n"...)
}
