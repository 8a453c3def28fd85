package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// asProgram makes the test binary run main, so that tests meet the program as
// a process: its arguments, streams, signals and exit code.
const asProgram = "GPUFIT_TEST_AS_PROGRAM"

// emulatedBy names what runs the test binary, where that is for another processor.
const emulatedBy = "GPUFIT_TEST_EXEC"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// shell runs the program in a folder of its own, which starts with the samples.
type shell struct {
	*testing.T
	dir string
	env []string
	// launcher, unless nil, is the command that starts the program.
	launcher []string
}

func newShell(t *testing.T) *shell {
	s := &shell{T: t, dir: t.TempDir(), env: []string{"CUDA_VISIBLE_DEVICES="}}
	for _, name := range []string{"notes.csv", "new-notes.csv"} {
		sample, err := os.ReadFile(filepath.Join("..", "..", "examples", name))
		s.must(err)
		s.write(name, string(sample))
	}
	return s
}

func (s *shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) write(name, contents string) {
	s.Helper()
	s.must(os.WriteFile(s.path(name), []byte(contents), 0o666))
}

func (s *shell) read(name string) string {
	s.Helper()
	contents, err := os.ReadFile(s.path(name))
	s.must(err)
	return string(contents)
}

func (s *shell) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

// command returns the program with the space-separated arguments in line.
func (s *shell) command(line string) *exec.Cmd {
	program, err := os.Executable()
	s.must(err)
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	words := slices.Concat(s.launcher, strings.Fields(os.Getenv(emulatedBy)), []string{program}, strings.Fields(line))
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(append(os.Environ(), asProgram+"=1"), s.env...)
	return cmd
}

// exits runs a command line that must end with the given code.
func (s *shell) exits(code int, line string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	cmd := s.command(line)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code || strings.Contains(errs.String(), "goroutine ") {
		s.Fatalf("gpufit %s: got %v, want exit code %d\n%s", line, err, code, &errs)
	}
	return out.String(), errs.String()
}

// ok runs a command line that must succeed, and returns its standard output.
func (s *shell) ok(line string) string {
	s.Helper()
	stdout, _ := s.exits(0, line)
	return stdout
}

// fails runs a command line that must print nothing but a message, and returns that.
func (s *shell) fails(code int, line, want string) string {
	s.Helper()
	stdout, stderr := s.exits(code, line)
	if stdout != "" || !strings.Contains(stderr, want) {
		s.Errorf("gpufit %s printed %q and %q; want only a message with %q", line, stdout, stderr, want)
	}
	return stderr
}

// object runs a command line with --json, and checks that its one object has the keys.
func (s *shell) object(line string, keys ...string) map[string]any {
	s.Helper()
	var object map[string]any
	s.must(json.Unmarshal([]byte(s.ok(line+" --json")), &object))
	for _, key := range keys {
		if object[key] == nil {
			s.Errorf("gpufit %s gave no %s in %v", line, key, object)
		}
	}
	return object
}

func (s *shell) contains(text string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Errorf("%q is not in\n%s", want, text)
		}
	}
}
