package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/mpi"
)

// The annotation of a command that several ranks may run, and its values.
const (
	underMPI = "mpi"
	together = "together" // they do one job
	apart    = "apart"    // each only prints
)

// onRanks annotates a command and those below it.
func onRanks(mode string, cmd *cobra.Command) *cobra.Command {
	for _, c := range append([]*cobra.Command{cmd}, cmd.Commands()...) {
		c.Annotations = map[string]string{underMPI: mode}
	}
	return cmd
}

// lateReport is how long a rank other than 0 holds its error back. Most errors
// strike every rank, and rank 0 then ends the job with one message.
const lateReport = 2 * time.Second

// joinRanks starts MPI where a launcher has started several processes.
func (a *app) joinRanks(cmd *cobra.Command) (err error) {
	_, size := mpi.Launched()
	mode := cmd.Annotations[underMPI]
	if size == 1 || a.noMPI || mode == apart {
		return nil
	}
	const way = "--no-mpi runs each process on its own"
	if mode != together {
		return fmt.Errorf("%s does not run on several ranks: start one process (%s)", cmd.CommandPath(), way)
	}
	if a.job, err = mpi.Join(); err != nil {
		return fmt.Errorf("%d processes were started together: %w (%s)", size, err, way)
	}
	if a.threads == 0 {
		a.threads = min(runtime.GOMAXPROCS(0), max(runtime.NumCPU()/a.job.Sharers, 1))
	}
	a.quiet = a.quiet || !a.leads()
	return nil
}

// group returns the ranks of this run, or nil.
func (a *app) group() *group.Group {
	if a.job == nil {
		return nil
	}
	return a.job.Group
}

// leads reports whether this is the process that prints and writes.
func (a *app) leads() bool { return a.group().Rank() == 0 }

// blame returns what goes before an error's message, once it is this rank's turn to give it.
func (a *app) blame() string {
	if rank, _ := mpi.Launched(); rank > 0 && !a.noMPI {
		time.Sleep(lateReport)
		return fmt.Sprintf("gpufit: rank %d:", rank)
	}
	return "gpufit:"
}
