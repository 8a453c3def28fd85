package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
)

// A killed fit keeps its model and its checkpoint in two folders, so that a
// new file in one says which is being written.
const (
	modelFolder, killedModel           = "out", "out/m"
	checkpointFolder, killedCheckpoint = "saves", "saves/c"
)

// moment waits for the time to kill. It returns early once the process has ended.
type moment func(ended <-chan struct{})

func after(delay time.Duration) moment {
	return func(ended <-chan struct{}) {
		select {
		case <-time.After(delay):
		case <-ended:
		}
	}
}

// inWrite is the moment just after the next process begins its nth write in a
// folder. It first makes one more file there, to check that it can.
func (s *shell) inWrite(folder string, n int) moment {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	s.must(err)
	events := os.NewFile(uintptr(fd), folder)
	_, err = unix.InotifyAddWatch(fd, s.path(folder), unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVED_FROM)
	s.must(err)
	s.Cleanup(func() { _ = events.Close() })
	return func(ended <-chan struct{}) {
		go func() {
			<-ended
			_ = events.SetReadDeadline(time.Now())
		}()
		// Only watching the files leave too keeps the system from merging like events.
		for created, buffer := 0, make([]byte, 4096); created <= n; {
			size, err := events.Read(buffer)
			if err != nil {
				return
			}
			for rest := buffer[:size]; len(rest) > 0; {
				event := (*unix.InotifyEvent)(unsafe.Pointer(&rest[0]))
				if rest = rest[unix.SizeofInotifyEvent+event.Len:]; event.Mask&unix.IN_CREATE != 0 {
					created++
				}
			}
		}
	}
}

// kill runs a command line, and sends it SIGKILL at the moment unless it has ended well by then.
func (s *shell) kill(line string, at moment) {
	s.Helper()
	var stderr bytes.Buffer
	cmd, ended := s.command(line), make(chan struct{})
	cmd.Stderr = &stderr
	s.must(cmd.Start())
	var err error
	go func() {
		err = cmd.Wait()
		close(ended)
	}()
	at(ended)
	_ = cmd.Process.Kill() // It fails where the process has ended.
	if <-ended; err != nil && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		s.Fatalf("gpufit %s: %v\n%s", line, err, &stderr)
	}
}

// files lists all that is in the shell's folder.
func (s *shell) files() (names []string) {
	s.must(filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path[len(s.dir):])
		return err
	}))
	return names
}

// isMidWrite reports whether a folder holds a temporary file.
func (s *shell) isMidWrite(folder string) bool {
	found, err := filepath.Glob(s.path(folder + "/.gpufit-*.tmp"))
	s.must(err)
	return found != nil
}

func TestKilledFitsResumeToTheSameBytes(t *testing.T) {
	inputs := map[models.Input]bool{}
	for _, spec := range catalog.All() {
		firstOfItsInput := !inputs[spec.Input]
		inputs[spec.Input] = true
		t.Run(spec.Name, func(t *testing.T) {
			if !firstOfItsInput {
				modeltest.Long(t)
			}
			newShell(t).checkKills(spec, random.New(1, spec.Name).Rand())
		})
	}
}

func (s *shell) checkKills(spec models.Spec, r *rand.Rand) {
	model, input := s.inputFor(spec)
	fit := fmt.Sprintf("fit %s %s -k 3 --iters 12 --resume --scratch . --checkpoint %s -o %s", model, input, killedCheckpoint, killedModel)
	const often = " --checkpoint-every 1ns"
	s.must(errors.Join(os.Mkdir(s.path(modelFolder), 0o777), os.Mkdir(s.path(checkpointFolder), 0o777)))
	start := time.Now()
	s.ok(fit)
	took, want, wantFiles := time.Since(start), s.read(killedModel), s.files()
	s.must(os.Remove(s.path(killedModel)))

	kill := func(line string, at moment) {
		// A model is there whole or not at all. Without it, the next run has all to do again.
		if s.kill(line, at); s.exists(killedModel) {
			if s.read(killedModel) != want {
				s.Fatal("the model differs from an unbroken run's")
			}
			s.must(os.Remove(s.path(killedModel)))
		}
	}
	// A kill can come too late for the write that it was meant for.
	killInWrite := func(line, folder string, writes int) {
		const tries = 20
		for range tries {
			if kill(line, s.inWrite(folder, 1+r.IntN(writes))); s.isMidWrite(folder) {
				return
			}
		}
		s.Run("a kill within a write in "+folder, func(t *testing.T) { t.Skipf("all %d came too late", tries) })
	}
	kill(fit+often, after(time.Duration(r.Float64()*float64(took))))
	killInWrite(fit+often, checkpointFolder, 4)
	kill(fit+often, after(time.Duration((0.5+r.Float64())*float64(took))))
	killInWrite(fit+often, modelFolder, 1)
	canResume := s.exists(killedCheckpoint)
	if _, notices := s.exits(0, fit); canResume {
		s.contains(notices, "resuming after")
	}
	if s.read(killedModel) != want {
		s.Error("the model differs from an unbroken run's")
	}
	if got := s.files(); !slices.Equal(got, wantFiles) {
		s.Errorf("the files are %q, and after an unbroken run %q", got, wantFiles)
	}
}
