//go:build mpi

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// onRanks returns a shell, in the same folder, that starts each command under
// mpirun. The ranks talk through shared memory and the loopback interface alone.
func (s *shell) onRanks(ranks int, wrapper ...string) *shell {
	mpirun, err := exec.LookPath("mpirun")
	if err != nil && os.Getenv("CI") == "" {
		s.Skip("mpirun is not installed")
	}
	s.must(err)
	under := *s
	under.launcher = append([]string{
		mpirun, "-n", strconv.Itoa(ranks), "--oversubscribe", "--allow-run-as-root",
		"--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "--mca", "odls_base_sigkill_timeout", "0",
	}, wrapper...)
	return &under
}

func TestMPIGivesTheSameBytesOnAnyRanks(t *testing.T) {
	s := newShell(t)
	const fit = "fit lda notes.csv -k 6 --iters 120 -o "
	s.ok(fit + "alone")
	for _, ranks := range []int{2, 3} {
		stdout, stderr := s.onRanks(ranks).exits(0, fit+"m --json")
		s.contains(stdout, fmt.Sprintf(`"ranks":%d`, ranks))
		if s.read("m") != s.read("alone") || strings.Count(stdout, "\n") != 1 || strings.Count(stderr, "device:") != 1 {
			t.Errorf("%d ranks gave another model, or more than one printed:\n%s%s", ranks, stdout, stderr)
		}
	}
}

func TestMPIRefusesWhatItCannotShare(t *testing.T) {
	s := newShell(t).onRanks(2)
	for line, want := range map[string]string{
		"fit pmf notes.csv -o m": "pmf, with these settings, does not run on several ranks",
		"show m":                 "gpufit show does not run on several ranks",
		"fit lda gone.csv -o m":  "gone.csv",
	} {
		if stderr := s.fails(exitFailure, line, want); strings.Count(stderr, want) != 1 {
			t.Errorf("%s gave its message more than once:\n%s", line, stderr)
		}
	}
}

func TestMPISaysWhatSrunLacks(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0")
	s.fails(exitFailure, "fit lda notes.csv -o m", "--mpi=pmix")
}

func TestMPIEndsTheJobWithOneRanksError(t *testing.T) {
	s := newShell(t)
	s.must(os.Mkdir(s.path("elsewhere"), 0o777))
	s.write("away", "#!/bin/sh\n[ $OMPI_COMM_WORLD_RANK = 1 ] && cd elsewhere\nexec \"$@\"\n")
	ranks := s.onRanks(2, "sh", "away")
	ranks.fails(exitFailure, "fit lda notes.csv -o m", "gpufit: rank 1: notes.csv")
	s.write("elsewhere/notes.csv", s.read("notes.csv")+strings.SplitAfter(s.read("notes.csv"), "\n")[1])
	ranks.fails(exitFailure, "fit lda notes.csv -o m", "differ in their input")
}

func TestMPIResumesAfterAKilledRankOnOtherRanks(t *testing.T) {
	s := newShell(t)
	const fit = "fit lda notes.csv -k 6 --iters 1500 --resume -o "
	s.ok(fit + "unbroken")
	s.write("noted", "#!/bin/sh\necho $$ >pid$OMPI_COMM_WORLD_RANK\nexec \"$@\"\n")
	var stderr bytes.Buffer
	cmd := s.onRanks(3, "sh", "noted").command(fit + "m --checkpoint-every 1ns")
	cmd.Stderr = &stderr
	s.must(cmd.Start())
	for deadline := time.Now().Add(time.Minute); !s.exists("m.checkpoint") && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("pid2")))
	s.must(err)
	s.must(syscall.Kill(pid, syscall.SIGKILL))
	if err := cmd.Wait(); err == nil || cmd.ProcessState.ExitCode() < 0 || s.exists("m") {
		t.Fatalf("the job did not fail by itself: %v\n%s", err, &stderr)
	}
	_, notices := s.onRanks(2).exits(0, fit+"m")
	s.contains(notices, "resuming after")
	if s.read("m") != s.read("unbroken") || s.exists("m.checkpoint") {
		t.Error("the model differs from an unbroken run's, or the checkpoint is still there")
	}
}
