package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/models"
)

// addSettings makes a flag of each setting of config, but for those left out.
// The size comes first.
func addSettings(cmd *cobra.Command, config any, leaveOut ...string) {
	for _, first := range []bool{true, false} {
		for _, s := range models.Settings(config) {
			if (s.Name == models.SizeSetting) != first || slices.Contains(leaveOut, s.Name) {
				continue
			}
			shorthand := ""
			if len(s.Name) == 1 {
				shorthand = s.Name
			}
			if flag := cmd.Flags().VarPF(s, s.Name, shorthand, s.Help); s.Type() == "bool" {
				flag.NoOptDefVal = "true"
			}
			if len(s.Choices) > 0 {
				complete(cmd, s.Name, s.Choices...)
			}
		}
	}
}

// resolve checks the model's flags. It leaves config as it is, so that the size
// can still be changed and the defaults that follow from it with it.
func resolve(cmd *cobra.Command, config models.Config) error {
	if opts := config.Training(); cmd.Flags().Changed("tol") && opts.Tolerance == 0 && opts.Iterations == 0 {
		return usagef("--tol 0 never stops a run, so it needs --iters")
	}
	return usage(models.Clone(config).Resolve())
}

// filesIn lists the files that config's settings name.
func filesIn(config models.Config) []string {
	var files []string
	for _, s := range models.Settings(config) {
		if s.IsFile() {
			files = append(files, s.String())
		}
	}
	return files
}
