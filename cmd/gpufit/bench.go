package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/benchmark"
	"github.com/gpufit/gpufit/models/catalog"
)

// benching is one call of bench.
type benching struct {
	*app
	spec   models.Spec
	config models.Config
	in     *input
	// The data to generate: text where generateText is set, and otherwise points, ratings or a graph.
	text         synth.Text
	points       synth.Points
	tastes       synth.Tastes
	network      synth.Network
	ballots      synth.Ballots
	generateText bool
	write        string
	gpuOnly      bool
}

func (a *app) benchCommand() *cobra.Command {
	build := func(cmd *cobra.Command, spec models.Spec) {
		b, flags := &benching{app: a, spec: spec, config: spec.NewConfig()}, cmd.Flags()
		addSettings(cmd, b.config)
		flags.Lookup("iters").Usage = fmt.Sprintf("iterations to time (default %d)", benchmark.DefaultIterations)
		if spec.Input.TakesText() {
			flags.IntVar(&b.text.Docs, "docs", 0, "documents to generate (default 10000)")
			flags.IntVar(&b.text.Words, "words", 0, "size of the generated vocabulary (default 20000)")
			flags.Int64Var(&b.text.Tokens, "tokens", 0, "tokens to generate (default 200 a document)")
		}
		if spec.Input == models.Ratings {
			flags.IntVar(&b.tastes.Ratings, "ratings", 0, "ratings to generate (default 1000000)")
			flags.IntVar(&b.tastes.Users, "users", 0, "users who give them (default 1 in 100)")
			flags.IntVar(&b.tastes.Items, "items", 0, "items that get them (default 1 in 200)")
		}
		if spec.Input == models.Rankings {
			flags.IntVar(&b.ballots.Rows, "rows", 0, "rankings to generate (default 100000)")
			flags.IntVar(&b.ballots.Items, "items", 0, "items that they rank, in full or to --places (default 20)")
		}
		if spec.Input.TakesNumbers() {
			flags.IntVar(&b.points.Rows, "rows", 0, fmt.Sprintf("points to generate (default %d)", defaultRows(spec)))
			flags.IntVar(&b.points.Cols, "cols", 0, "columns of the generated points (default 32)")
		}
		if spec.Graphs {
			flags.IntVar(&b.network.Nodes, "nodes", 0, "generate a graph with this many nodes, in place of points")
		}
		flags.BoolVar(&b.gpuOnly, "gpu-only", false, "do not time the CPU")
		flags.StringVar(&b.write, "write", "", "only write the generated data to this file: UCI for text, .npy for points, CSV for ratings, rankings and graphs")
		b.in = addInputFlags(cmd, false)
		cmd.RunE = func(cmd *cobra.Command, paths []string) error {
			if err := b.check(cmd, paths); err != nil {
				return usage(err)
			}
			if b.write != "" {
				return b.writeData()
			}
			return b.run(cmd.Context(), paths)
		}
	}
	parent := command("bench [MODEL] [INPUT...]", "Time a fit on the CPU and the GPU, with its quality", `  gpufit bench -k 100 --docs 300000 --words 100000 --tokens 100000000
  gpufit bench lda posts.csv -k 50 --iters 200`)
	build(parent, catalog.All()[0])
	addModels(parent, "[INPUT...]", build)
	return parent
}

func (b *benching) check(cmd *cobra.Command, paths []string) error {
	if err := resolve(cmd, b.config); err != nil {
		return err
	}
	for _, name := range []string{"docs", "words", "tokens", "rows", "cols", "ratings", "users", "items", "nodes", "write"} {
		switch flag := cmd.Flags().Lookup(name); {
		case flag == nil || !flag.Changed:
		case len(paths) > 0:
			return fmt.Errorf("--%s is for generated data, so it cannot go with an input", name)
		case flag.Value.String() == flag.DefValue:
			return fmt.Errorf("--%s cannot be zero or empty", name)
		}
	}
	if b.gpuOnly && b.device == device.CPU {
		return errors.New("--gpu-only cannot go with --device cpu")
	}
	if b.text != (synth.Text{}) && b.points != (synth.Points{}) {
		return errors.New("give --docs, --words and --tokens for text, or --rows and --cols for points, not both")
	}
	if len(paths) > 0 {
		return nil
	}
	size, seed := sizeOf(b.config), b.config.Training().Seed
	if b.network.Nodes != 0 {
		if b.text != (synth.Text{}) || b.points != (synth.Points{}) {
			return errors.New("--nodes generates a graph, so it cannot go with the sizes of text or of points")
		}
		b.network.Parts, b.network.Seed = size, seed
		return b.network.Resolve()
	}
	if b.spec.Input == models.Ratings {
		b.tastes.Rank, b.tastes.Seed = size, seed
		return b.tastes.Resolve()
	}
	if b.spec.Input == models.Rankings {
		b.ballots.Clusters, b.ballots.Places, b.ballots.Seed = size, b.in.Places, seed
		return b.ballots.Resolve()
	}
	if b.generateText = b.spec.Input == models.Counts || b.text != (synth.Text{}); b.generateText {
		b.text.Topics, b.text.Seed = min(size, synth.MaxTopics), seed
		return b.text.Resolve()
	}
	b.points.Clusters, b.points.Seed, b.points.Counts = size, seed, b.spec.NonNegative
	b.points.Rows = cmp.Or(b.points.Rows, defaultRows(b.spec))
	return b.points.Resolve()
}

func defaultRows(spec models.Spec) int {
	if spec.Quadratic {
		return 20_000
	}
	return 200_000
}

// sizeOf returns the number of components that a valid config asks for.
func sizeOf(config models.Config) int {
	config = models.Clone(config)
	_ = config.Resolve()
	settings := models.Settings(config)
	size, _ := strconv.Atoi(settings[slices.IndexFunc(settings, func(s models.Setting) bool { return s.Name == models.SizeSetting })].String())
	return size
}

// data reads the input, or generates one with as many components as the model.
func (b *benching) data(ctx context.Context, paths []string) (*data.Set, error) {
	if len(paths) > 0 {
		return b.loadFor(ctx, b.in, paths, b.spec, b.config)
	}
	set, err := b.generate()
	if err != nil {
		return nil, err
	}
	return b.spec.Side.Generate(set, b.config.Training().Seed), nil
}

func (b *benching) generate() (*data.Set, error) {
	switch {
	case b.spec.Input == models.Ratings:
		return synth.Ratings(b.tastes)
	case b.network.Nodes != 0:
		return synth.Graph(b.network)
	case b.spec.Input == models.Rankings:
		return synth.Rankings(b.ballots)
	case b.generateText:
		return synth.Corpus(b.text)
	}
	return synth.Blobs(b.points)
}

func (b *benching) writeData() error {
	if err := atomicfile.Check(b.write); err != nil {
		return err
	}
	set, err := b.data(context.Background(), nil)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(b.write, func(w io.Writer) error { return synth.Write(w, set) }); err != nil {
		return err
	}
	return b.printSaved(shapeOf(set), b.write)
}

// backends opens the device asked for and, where that is a GPU, the CPU before it.
func (b *benching) backends() ([]kernels.Backend, error) {
	if b.gpuOnly {
		b.device = device.GPU
	}
	first, err := b.backend(0)
	if err != nil {
		return nil, err
	}
	if b.gpuOnly || first.Name() == string(device.CPU) {
		return []kernels.Backend{first}, nil
	}
	host, err := device.Open(device.Options{Choice: device.CPU, Threads: b.threads})
	return []kernels.Backend{host, first}, err
}

func (b *benching) run(ctx context.Context, paths []string) (err error) {
	backends, err := b.backends()
	if err != nil {
		return err
	}
	for _, backend := range backends {
		defer closeInto(&err, backend)
	}
	set, err := b.data(ctx, paths)
	if err != nil {
		return err
	}
	meter, opts := b.newMeter(b.spec.Name), b.config.Training()
	opts.Notice, opts.Progress = b.notice, meter.training
	runs, err := benchmark.Compare(ctx, b.config, set, backends...)
	if meter.close(); err != nil {
		return err
	}
	return b.print(benchObject(runs), func(w io.Writer) { printBench(w, runs) })
}

func speedup(runs []benchmark.Run) float64 { return runs[0].Fit.Seconds() / runs[1].Fit.Seconds() }

func benchObject(runs []benchmark.Run) any {
	m := runs[0].Model.Common()
	object := struct {
		Model string `json:"model"`
		shape
		Components int              `json:"components"`
		Runs       []map[string]any `json:"runs"`
		Speedup    number           `json:"speedup,omitempty"`
	}{Model: m.Model, shape: trainingShape(m), Components: m.Size()}
	for _, run := range runs {
		object.Runs = append(object.Runs, withScores(map[string]any{
			"device": run.Device, "hardware": run.Hardware, "iterations": run.Iterations, "fit_seconds": run.Fit.Seconds(),
			run.Unit + "_per_second": number(run.Rate), "objective": number(run.Model.Common().Summary.Curve.Objective()),
		}, run.Scores))
	}
	if len(runs) == 2 {
		object.Speedup = number(speedup(runs))
	}
	return object
}

func printBench(w io.Writer, runs []benchmark.Run) {
	m := runs[0].Model.Common()
	fmt.Fprintf(w, "%s with %s, fitted to %s\n\n", m.Model, count(m.Size(), m.Summary.Component), trainingShape(m))
	line := func(name string, cell func(benchmark.Run) string) {
		cells := []string{name}
		for _, run := range runs {
			cells = append(cells, cell(run))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	line("device", func(r benchmark.Run) string { return r.Hardware })
	line("whole fit", func(r benchmark.Run) string {
		return fmt.Sprintf("%.3f s, %s", r.Fit.Seconds(), count(r.Iterations, "iteration"))
	})
	if runs[0].Iterations > 1 {
		line("while iterating", func(r benchmark.Run) string { return rate(r.Rate, r.Unit) })
	}
	line(m.Summary.Curve.Name, func(r benchmark.Run) string { return fmt.Sprintf("%.6g", r.Model.Common().Summary.Curve.Objective()) })
	for _, score := range runs[0].Scores {
		line("held-out "+score.Name, func(r benchmark.Run) string { return fmt.Sprintf("%.6g", models.ScoreOf(r.Scores, score.Name)) })
	}
	if len(runs) == 2 {
		fmt.Fprintf(w, "\nOver the whole fit, the GPU ran at %.3g times the CPU's speed.\n", speedup(runs))
	}
}
