package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/selection"
	"github.com/gpufit/gpufit/models/train"
)

// maxListed is the most sizes, or seeds, in one comparison.
const maxListed = 1000

// selecting is one call of select.
type selecting struct {
	*app
	selection.Options
	spec         models.Spec
	config       models.Config
	in           *input
	sizes, seeds string
}

func (a *app) selectCommand() *cobra.Command {
	parent := &cobra.Command{Use: "select", Short: "Compare sizes and seeds on held-out rows", Example: "  gpufit select lda posts.csv -k 10,20,50"}
	return perModel(parent, "INPUT...", func(cmd *cobra.Command, spec models.Spec) {
		s, flags := &selecting{app: a, spec: spec, config: spec.NewConfig()}, cmd.Flags()
		flags.StringVarP(&s.sizes, models.SizeSetting, models.SizeSetting, "", "sizes to compare, such as 10,20,50 or 2-8 (required)")
		flags.StringVar(&s.seeds, "seeds", "3", "how many seeds to try, counting up from --seed, or a list such as 1,5,9")
		flags.Float64Var(&s.HeldOut, "held-out", 0.2, "fraction of the rows to score instead of fit")
		flags.StringVarP(&s.Dir, "output", "o", "gpufit-select", "folder for the fits, the table and the plot")
		if _, ok := s.config.(models.Ensemble); ok {
			flags.BoolVar(&s.Consensus, "consensus", false, "also save, at each size, the model that the seeds agree on")
		}
		addSettings(cmd, s.config, models.SizeSetting)
		s.in = addInputFlags(cmd, false)
		cmd.RunE = func(cmd *cobra.Command, paths []string) error {
			if err := s.check(cmd); err != nil {
				return usage(err)
			}
			return s.run(cmd.Context(), paths)
		}
	})
}

func (s *selecting) check(cmd *cobra.Command) (err error) {
	if s.Sizes, err = parseList(s.sizes); err != nil {
		return fmt.Errorf("-k must list sizes, such as 10,20,50 or 2-8: %w", err)
	}
	seeds, err := parseList(s.seeds)
	if err != nil {
		return fmt.Errorf("--seeds must be a count, or a list such as 1,5,9: %w", err)
	}
	if !strings.ContainsAny(s.seeds, ",-") {
		if seeds[0] < 1 || seeds[0] > maxListed {
			return fmt.Errorf("--seeds must be from 1 to %d, or a list", maxListed)
		}
		for i := range uint64(seeds[0]) {
			s.Seeds = append(s.Seeds, s.config.Training().Seed+i)
		}
		seeds = nil
	}
	for _, seed := range seeds {
		s.Seeds = append(s.Seeds, uint64(seed))
	}
	if s.HeldOut == 0 || s.Dir == "" {
		return errors.New("--held-out cannot be zero, nor --output empty")
	}
	if err := s.Resolve(s.config); err != nil {
		return err
	}
	if err := models.Set(s.config, models.SizeSetting, strconv.Itoa(s.Sizes[0])); err != nil {
		return err
	}
	return resolve(cmd, s.config)
}

// parseList reads whole numbers and ranges, such as "2-4,10".
func parseList(text string) ([]int, error) {
	var list []int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 31)
		last, errLast := strconv.ParseUint(to, 10, 31)
		if errFirst != nil || errLast != nil || last < first {
			return nil, fmt.Errorf("%q is not a whole number or a range", item)
		}
		if len(list)+int(last-first) >= maxListed {
			return nil, fmt.Errorf("the limit is %d items", maxListed)
		}
		for n := first; n <= last; n++ {
			list = append(list, int(n))
		}
	}
	return list, nil
}

func (s *selecting) run(ctx context.Context, paths []string) (err error) {
	if err := s.in.checkOutside(s.Dir, paths); err != nil {
		return err
	}
	if err := s.guard(s.in, paths, nil); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o777); err != nil {
		return err
	}
	table, plot := filepath.Join(s.Dir, s.spec.Name+"-scores.csv"), filepath.Join(s.Dir, s.spec.Name+"-scores.svg")
	if err := s.guard(s.in, paths, filesIn(s.config), table, plot); err != nil {
		return err
	}
	result, err := s.compare(ctx, paths)
	if errors.As(err, new(*train.Interrupted)) {
		return &stopped{fmt.Errorf("%w; run the same command to continue", err)}
	} else if err != nil {
		return err
	}
	if reused := len(slices.DeleteFunc(slices.Clone(result.Fits), func(f selection.Fit) bool { return !f.Reused })); reused > 0 {
		s.noticef("skipped %s already in %s", count(reused, "finished fit"), s.Dir)
	}
	for _, c := range result.Consensus {
		s.noticef("wrote the consensus at k = %d as %s", c.Size, c.Path)
	}
	saveErr := errors.Join(atomicfile.Write(table, result.WriteCSV), atomicfile.Write(plot, result.WriteSVG))
	if saveErr == nil {
		s.noticef("wrote %s and %s", table, plot)
	}
	return errors.Join(saveErr, s.print(selectObject(result), func(w io.Writer) { printSelection(w, result) }))
}

func (s *selecting) compare(ctx context.Context, paths []string) (_ *selection.Result, err error) {
	backend, set, err := s.openFor(func() (*data.Set, error) { return s.loadFor(ctx, s.in, paths, s.spec, s.config) }, s.work)
	if err != nil {
		return nil, err
	}
	defer closeInto(&err, backend)
	s.noticef("read %s", shapeOf(set))
	meter := s.newMeter("")
	defer meter.close()
	opts := s.config.Training()
	opts.Progress, opts.Notice = meter.training, s.notice
	s.Begin = func(size int, seed uint64, done, total int) {
		meter.next(fmt.Sprintf("fit %d/%d (k = %d, seed %d)", done+1, total, size, seed))
	}
	return selection.Run(ctx, backend, s.spec, s.config, set, s.Options)
}

// work is that of all the fits, whether or not an earlier run has finished some.
func (s *selecting) work(set *data.Set) (work device.Work) {
	for _, size := range s.Sizes {
		config := models.Clone(s.config)
		if models.Set(config, models.SizeSetting, strconv.Itoa(size)) == nil {
			work += device.Fitting(config, set) * device.Work(len(s.Seeds))
		}
	}
	return work
}

func selectObject(r *selection.Result) map[string]any {
	var fits, sizes []map[string]any
	for _, fit := range r.Fits {
		fits = append(fits, withScores(map[string]any{"k": fit.Size, "seed": fit.Seed, "file": fit.Path, "reused": fit.Reused}, fit.Scores))
	}
	for i, size := range r.Sizes {
		sizes = append(sizes, map[string]any{"k": size})
		for _, m := range r.Measures {
			sizes[i][m.Name] = number(m.Mean[i])
		}
	}
	best, elbows := map[string]int{}, map[string]int{}
	for _, m := range r.Measures {
		if m.Best != 0 {
			best[m.Name] = m.Best
		}
		if m.Elbow != 0 {
			elbows[m.Name] = m.Elbow
		}
	}
	object := map[string]any{
		"model": r.Model, "training_rows": r.TrainingRows, "held_out_rows": r.HeldOutRows,
		"sizes": sizes, "fits": fits, "best": best, "elbow": elbows,
	}
	if r.Consensus != nil {
		files := map[int]string{}
		for _, c := range r.Consensus {
			files[c.Size] = c.Path
		}
		object["consensus"] = files
	}
	return object
}

func printSelection(w io.Writer, r *selection.Result) {
	fmt.Fprintf(w, "%s, fitted to %s and scored on %d; means of %s\n\nk", r.Model, count(r.TrainingRows, "row"), r.HeldOutRows, count(len(r.Fits)/len(r.Sizes), "seed"))
	for _, m := range r.Measures {
		fmt.Fprintf(w, "\t%s", m.Name)
	}
	for i, size := range r.Sizes {
		fmt.Fprintf(w, "\n%d", size)
		for _, m := range r.Measures {
			cell := fmt.Sprintf("%.5g", m.Mean[i])
			switch {
			case math.IsNaN(m.Mean[i]):
				cell = "-"
			case m.Elbow == size:
				cell += " ^"
			case m.Elbow == 0 && m.Best == size:
				cell += " *"
			}
			fmt.Fprintf(w, "\t%s", cell)
		}
	}
	fmt.Fprint(w, "\n\n* best   ^ elbow of a score that only falls\n")
}
