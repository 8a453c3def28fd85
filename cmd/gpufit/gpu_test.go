//go:build gpu

package main

import (
	"testing"

	"github.com/gpufit/gpufit/gpu/emulator"
)

func emulated(t *testing.T, m emulator.Machine) *shell {
	s := newShell(t)
	s.env = append(emulator.Env(t, m), "CUDA_VISIBLE_DEVICES=0")
	return s
}

func TestAutoTakesTheGPU(t *testing.T) {
	s := emulated(t, emulator.Machine{})
	for line, want := range map[string]string{"doctor": "gpu", "fit lda notes.csv -k 3 --iters 2 -o m --device gpu": "gpu", "fit lda notes.csv --iters 2 -o c --device cpu": "cpu"} {
		if got := s.object(line)["device"]; got != want {
			t.Errorf("%s used the %v", line, got)
		}
	}
	const bench = "bench -k 3 --docs 20 --tokens 300 --words 50 --iters 2"
	if both, one := s.object(bench, "speedup")["runs"].([]any), s.object(bench + " --gpu-only")["runs"].([]any); len(both) != 2 || len(one) != 1 {
		t.Errorf("got %v and %v", both, one)
	}
}

func TestAutoKeepsSmallJobsOnTheCPU(t *testing.T) {
	s := emulated(t, emulator.Machine{FailCall: 1}) // Any use of the driver would be reported.
	for _, line := range []string{
		"fit lda notes.csv -k 3 --iters 2 -o m", "predict m new-notes.csv", "eval m new-notes.csv", "select lda notes.csv -k 2,3 --iters 2 -o sizes",
	} {
		_, notices := s.exits(0, line)
		s.contains(notices, "device: CPU", "too small to repay starting a GPU")
	}
	s.fails(exitFailure, "predict m new-notes.csv --gpus 0", "call 1 fails")
}

func TestALargeJobTakesTheGPUAndReportsItsFault(t *testing.T) {
	s := emulated(t, emulator.Machine{FailWork: 200, Sticky: true})
	_, notices := s.exits(exitFailure, "fit lda notes.csv -k 3 --iters 1000000 -o m")
	s.contains(notices, "device: Emulated GPU 0", "Emulated GPU 0 failed in the kernel")
}

func TestAutoSaysWhyItLeftAGPUUnused(t *testing.T) {
	s := emulated(t, emulator.Machine{Capability: 61})
	_, notices := s.exits(0, "bench -k 3 --docs 20 --tokens 300 --words 50 --iters 2")
	s.contains(notices, "device: CPU", "compute capability 6.1")
	s.fails(exitFailure, "fit lda notes.csv --device gpu -o m", "compute capability 6.1")
	s.contains(s.ok("doctor"), "GPU 0", "compute capability 6.1")
}

func TestSeveralGPUsFitWhatOneDoes(t *testing.T) {
	s := emulated(t, emulator.Machine{Devices: 3})
	s.env = append(s.env, "CUDA_VISIBLE_DEVICES=2,1")
	const fit = "fit lda notes.csv -k 3 --iters 2 "
	s.ok(fit + "-o one --device gpu")
	_, notices := s.exits(0, fit+"-o all --gpus all")
	s.contains(notices, "Emulated GPU 2", "and Emulated GPU 1")
	if one, all := s.ok("predict one new-notes.csv --device gpu"), s.ok("predict all new-notes.csv --gpus 0,1"); one != all {
		t.Errorf("one GPU gave\n%s\nand two\n%s", one, all)
	}
	s.fails(exitFailure, fit+"-o hidden --gpus 0,2", "there is no GPU 2")
}
