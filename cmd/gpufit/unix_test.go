//go:build unix

package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// interrupt sends a signal to a fit once it has written a new checkpoint, and
// returns its messages.
func (s *shell) interrupt(line string, signal os.Signal) string {
	s.Helper()
	before, _ := os.ReadFile(s.path("m.checkpoint"))
	var stderr bytes.Buffer
	cmd := s.command(line + " --checkpoint-every 1ns")
	cmd.Stderr = &stderr
	s.must(cmd.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		if now, err := os.ReadFile(s.path("m.checkpoint")); err == nil && !bytes.Equal(now, before) || time.Now().After(deadline) {
			break
		}
	}
	s.must(cmd.Process.Signal(signal))
	if err := cmd.Wait(); err == nil || signal != os.Kill && cmd.ProcessState.ExitCode() != exitFailure || s.exists("m") {
		s.Fatalf("after %v the fit gave %v\n%s", signal, err, &stderr)
	}
	return stderr.String()
}

func TestAnInterruptedFitResumesToTheSameBytes(t *testing.T) {
	s := newShell(t)
	const fit = "fit lda notes.csv -k 6 --iters 8000 --resume -o "
	s.ok(fit + "unbroken")
	s.contains(s.interrupt(fit+"m", os.Interrupt), "m.checkpoint", "--resume")
	s.contains(s.interrupt(fit+"m --threads 1", syscall.SIGTERM), "resuming after", "stopped after")
	s.interrupt(fit+"m", os.Kill)
	s.fails(exitFailure, fit+"m --seed 1", "seed was 0")
	s.fails(exitFailure, fit+"m --min-df 4", "other data")
	s.fails(exitFailure, "show m.checkpoint", "--resume")
	s.ok(fit + "m")
	if s.read("m") != s.read("unbroken") || s.exists("m.checkpoint") {
		t.Error("the model differs from an unbroken run's, or the checkpoint is still there")
	}
}

// startReading starts a command that reads standard input, and returns once it
// is reading, and so has checked its outputs.
func (s *shell) startReading(line string) (cmd *exec.Cmd, stdin io.WriteCloser, stderr io.Reader) {
	cmd = s.command(line)
	stdin, inErr := cmd.StdinPipe()
	stderr, pipeErr := cmd.StderrPipe()
	s.must(errors.Join(inErr, pipeErr, cmd.Start()))
	_, err := io.WriteString(stdin, s.read("notes.csv")+strings.Repeat("\n", 2<<20)) // more than a pipe holds
	s.must(err)
	return cmd, stdin, stderr
}

func (s *shell) expectFailure(cmd *exec.Cmd) {
	s.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailure {
		s.Errorf("got %v, want exit code %d", err, exitFailure)
	}
}

func TestOneSignalEndsAWaitForInput(t *testing.T) {
	s := newShell(t)
	cmd, _, _ := s.startReading("fit lda - --format csv -o m")
	s.must(cmd.Process.Signal(os.Interrupt))
	s.expectFailure(cmd)
}

func TestASecondSignalEndsAtOnce(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 1000 --iters 1 -o m")
	// The rows are more than a pipe holds, so the program is stuck in a write.
	cmd := s.command("predict m notes.csv --iters 1")
	stdout, err := cmd.StdoutPipe()
	s.must(errors.Join(err, cmd.Start()))
	_, err = stdout.Read(make([]byte, 1))
	s.must(errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Process.Signal(syscall.SIGTERM)))
	s.expectFailure(cmd)
}

func TestAFailedSaveDoesNotLoseTheRun(t *testing.T) {
	s := newShell(t)
	s.must(os.Mkdir(s.path("out"), 0o777))
	cmd, stdin, stderr := s.startReading("fit lda - --format csv -k 2 --iters 2 -o out/m")
	s.must(errors.Join(os.Remove(s.path("out")), stdin.Close()))
	messages, _ := io.ReadAll(stderr)
	s.expectFailure(cmd)
	rescued, _ := filepath.Glob(s.path("rescued-*"))
	if len(rescued) != 1 {
		t.Fatalf("no model was rescued: %s", messages)
	}
	s.contains(string(messages), filepath.Base(rescued[0]))
	s.ok("show " + filepath.Base(rescued[0]))
}

func TestOutputsAreCheckedBeforeReading(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 2 --iters 2 -o m.csv")
	s.ok("bench kmeans --rows 2 --cols 2 --write c.npy")
	s.must(errors.Join(os.Mkdir(s.path("folder"), 0o777), os.Symlink("notes.csv", s.path("soft.csv")), os.Link(s.path("notes.csv"), s.path("hard.csv"))))
	// Reading any of these would fail, with another message.
	for _, name := range []string{"bad.uci", "side.csv", "folder/a.txt", "x.checkpoint", "lda-scores.csv"} {
		s.write(name, "\xff")
	}
	before := s.read("notes.csv")
	for line, want := range map[string]string{
		"fit lda notes.csv -o ./notes.csv": "is the input", "fit lda notes.csv -o soft.csv": "is the input", "fit lda soft.csv -o hard.csv": "is the input",
		"fit lda bad.uci --vocab side.csv -o side.csv": "is the input", "fit lda bad.uci --label side.csv -o side.csv": "is the input",
		"fit lda notes.csv --stopwords english,side.csv -o side.csv": "is the input", "fit lda folder -o folder/a.txt": "is the input",
		"fit lda x.checkpoint -o x": "is the input", "fit lda bad.uci -o m --checkpoint ./m": "two outputs",
		"fit lda bad.uci -o no/m": "does not exist", "fit lda bad.uci -o folder": "is a folder", "fit lda bad.uci -o m --checkpoint no/c": "does not exist",
		"predict m.csv notes.csv -o m.csv": "is the input", "predict m.csv notes.csv -o soft.csv": "is the input", "predict m.csv bad.uci -o no/p.csv": "does not exist",
		"prepare notes.csv -o hard.csv": "is the input", "prepare bad.uci -o no/c": "does not exist",
		"select lda lda-scores.csv -k 2 -o .": "is the input", "select lda bad.uci -k 2 -o notes.csv": "notes.csv", "bench --write no/c": "does not exist",
		"fit kmeans bad.uci --start c.npy -o c.npy": "is the input", "report m.csv -o m.csv": "is the input",
	} {
		s.fails(exitFailure, line, want)
	}
	cmd := s.command("fit lda - -o notes.csv")
	stdin, err := os.Open(s.path("notes.csv"))
	s.must(err)
	cmd.Stdin = stdin
	messages, _ := cmd.CombinedOutput()
	if s.must(stdin.Close()); !strings.Contains(string(messages), "standard input") || s.read("notes.csv") != before {
		t.Errorf("the input was not protected: %s", messages)
	}
	s.ok("fit lda notes.csv --iters 1 -o " + os.DevNull)
}
