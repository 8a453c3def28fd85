package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting, cobra.EnableCaseInsensitive = false, true
	root := &cobra.Command{
		Use:   "gpufit",
		Short: "Fit topic models, clusterings and mixtures, fast, on the CPU or a GPU",
		Example: `  gpufit fit lda posts.csv -k 20 -o posts.gpufit
  gpufit show posts.gpufit
  gpufit predict posts.gpufit new.csv -o topics.csv`,
		Version:       version().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addFlags(root)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON object")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress or notices")
	root.AddCommand(
		onRanks(together, a.fitCommand()),
		a.showCommand(),
		a.predictCommand(),
		a.evalCommand(),
		a.selectCommand(),
		a.prepareCommand(),
		a.benchCommand(),
		a.reportCommand(),
		a.exportCommand(),
		a.sampleCommand(),
		a.pairsCommand(),
		onRanks(apart, a.modelsCommand()),
		onRanks(apart, a.doctorCommand()),
		onRanks(apart, a.versionCommand()),
	)
	a.startBefore(root)
	completeAll(root)
	return root
}

// startBefore makes every command apply the common flags before it runs. Any
// error before that point is cobra's, and so a wrong call.
func (a *app) startBefore(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := a.checkResources(cmd); err != nil {
				return err
			}
			a.started = true
			if err := a.claimResources(cmd); err != nil {
				return err
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.startBefore(sub)
	}
}

// perModel gives parent one subcommand for each model, so that each has its own
// flags and help.
func perModel(parent *cobra.Command, operands string, build func(cmd *cobra.Command, spec models.Spec)) *cobra.Command {
	parent.Use += " MODEL " + operands
	parent.FParseErrWhitelist.UnknownFlags = true // so that a wrong model is blamed, not its flags
	parent.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usagef("name a model; `gpufit models` lists them")
		}
		_, err := catalog.Find(args[0])
		if err == nil {
			err = fmt.Errorf("put the model's name straight after %s", parent.Name())
		}
		return usage(err)
	}
	addModels(parent, operands, build)
	return parent
}

func addModels(parent *cobra.Command, operands string, build func(cmd *cobra.Command, spec models.Spec)) {
	for _, spec := range catalog.All() {
		cmd := &cobra.Command{Use: spec.Name + " " + operands, Short: spec.Summary, Args: operandsOf(operands)}
		cmd.Flags().SortFlags = false
		build(cmd, spec)
		parent.AddCommand(cmd)
	}
}

// operandsOf checks a command's arguments against a pattern such as
// "FILE INPUT..." or "FILE [INPUT...]".
func operandsOf(pattern string) cobra.PositionalArgs {
	names := strings.Fields(pattern)
	return func(_ *cobra.Command, args []string) error {
		if n := len(args); n < len(names) && names[n][0] != '[' {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[n], "..."))
		}
		if len(args) > len(names) && !strings.Contains(pattern, "...") {
			return fmt.Errorf("%q is one argument too many", args[len(names)])
		}
		return nil
	}
}

// command returns a command whose arguments follow the pattern in use.
func command(use, short, example string) *cobra.Command {
	_, operands, _ := strings.Cut(use, " ")
	cmd := &cobra.Command{Use: use, Short: short, Example: example, Args: operandsOf(operands)}
	cmd.Flags().SortFlags = false
	return cmd
}
