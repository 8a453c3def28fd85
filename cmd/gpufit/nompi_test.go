//go:build !mpi

package main

import "testing"

func TestABuildWithoutMPIDoesNotRunOnceForEachRank(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0")
	s.fails(exitFailure, "fit lda notes.csv -o m", "make mpi")
	s.ok("fit lda notes.csv --iters 2 -o m --no-mpi")
	s.ok("version")
}
