package main

import "testing"

func TestACapOnMemoryChangesNoByte(t *testing.T) {
	s := newShell(t)
	s.ok("bench lda -k 5 --docs 9000 --words 400 --tokens 5000000 --write large.txt")
	const fit = "fit lda large.txt -k 5 --iters 3 -o "
	s.ok(fit + "whole")
	s.ok(fit + "capped --memory 64M")
	if s.read("whole") != s.read("capped") {
		t.Error("the models differ")
	}
	s.fails(exitFailure, fit+"m --memory 64M --scratch gone", "gone")
}

func TestWrongResourcesAreWrongCalls(t *testing.T) {
	s := newShell(t)
	for flags, want := range map[string]string{"--memory 8": "at least 64M", "--memory lots": "such as 512M", "--gpus 0,0": "different numbers", "--gpus all --device cpu": "cannot be chosen"} {
		s.fails(exitUsage, "fit lda notes.csv -o m "+flags, want)
	}
	s.fails(exitFailure, "fit lda notes.csv -o m --gpus 0", "GPUs asked for cannot be used")
}

func TestProcessesThatCannotJoinDoNotEachFit(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0")
	s.fails(exitFailure, "fit lda notes.csv -o m", "4 processes were started together")
	s.ok("fit lda notes.csv --iters 2 -o m --no-mpi")
	s.ok("version")
}
