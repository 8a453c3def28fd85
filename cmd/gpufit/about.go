package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

var inputNames = map[models.Input]string{models.Counts: "text or counts", models.Numbers: "numbers", models.Ratings: "ratings", models.Rankings: "rankings", models.NumbersOrText: "numbers or text"}

func (a *app) modelsCommand() *cobra.Command {
	type entry struct {
		Name    string `json:"name"`
		Input   string `json:"input"`
		Summary string `json:"summary"`
	}
	cmd := command("models", "List the models", "")
	cmd.RunE = func(*cobra.Command, []string) error {
		var entries []entry
		for _, spec := range catalog.All() {
			entries = append(entries, entry{spec.Name, inputNames[spec.Input], spec.Summary})
		}
		return a.print(map[string][]entry{"models": entries}, func(w io.Writer) {
			for _, e := range entries {
				fmt.Fprintf(w, "%s\t%s\t%s\n", e.Name, e.Input, e.Summary)
			}
		})
	}
	return cmd
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := command("doctor", "Say what processors and GPUs were found, and which would be used", "")
	cmd.RunE = func(*cobra.Command, []string) error {
		m := device.Survey(a.threads)
		return a.print(m, func(w io.Writer) {
			fmt.Fprintf(w, "gpufit:\t%s on %s\nprocessor:\t%s\n", version().Version, m.Platform, m.CPU)
			if m.Driver != nil {
				fmt.Fprintf(w, "driver:\tCUDA %s\n", m.Driver.Version)
				for _, d := range m.Driver.Devices {
					fmt.Fprintf(w, "GPU %d:\t%s\n", d.Index, d)
				}
			}
			if m.NoGPU != "" {
				fmt.Fprintf(w, "no GPU:\t%s\n", m.NoGPU)
			}
			fmt.Fprintf(w, "--device auto:\t%s\n", m.Device)
		})
	}
	return cmd
}

type versionInfo struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	// ModelFormat is the newest model file that this release reads.
	ModelFormat int `json:"model_format"`
}

// release is the version that scripts/dist gives a build.
var release string

func version() versionInfo {
	v := versionInfo{Version: "(devel)", Go: runtime.Version(), ModelFormat: modelfile.Version}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(release, info.Main.Version, v.Version)
	}
	return v
}

func (a *app) versionCommand() *cobra.Command {
	cmd := command("version", "Print the version", "")
	cmd.RunE = func(*cobra.Command, []string) error {
		v := version()
		return a.print(v, func(w io.Writer) { fmt.Fprintf(w, "gpufit %s (%s, model format %d)\n", v.Version, v.Go, v.ModelFormat) })
	}
	return cmd
}
