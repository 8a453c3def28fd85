package main

import (
	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/export"
)

// complete has shells offer a flag's values, where cmd has that flag.
func complete[T ~string](cmd *cobra.Command, flag string, values ...T) {
	// This fails only for a flag that is unknown or already has a completion.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) (words []string, _ cobra.ShellCompDirective) {
		for _, value := range values {
			words = append(words, string(value))
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	})
}

// completeAll offers the values of the flags that are no model's own, under cmd.
func completeAll(cmd *cobra.Command) {
	complete(cmd, "device", device.Auto, device.CPU, device.GPU)
	complete(cmd, "format", read.Formats()...)
	complete(cmd, "to", export.Formats()...)
	complete(cmd, "by", "probability", "distinctiveness")
	complete(cmd, "header", "yes", "no")
	complete(cmd, "date-order", "dmy", "mdy")
	for _, sub := range cmd.Commands() {
		completeAll(sub)
	}
}
