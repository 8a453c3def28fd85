// Command gpufit fits unsupervised and Bayesian models on the CPU or a GPU.
// docs/cli.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/gpufit/gpufit/internal/plain"
	_ "github.com/gpufit/gpufit/models/vae/autodiff" // trains the neural models
)

// The exit codes, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	a := &app{stdout: os.Stdout, stderr: os.Stderr}
	if isTerminal(a.stdout) {
		a.stdout = plain.TerminalWriter{Writer: a.stdout}
	}
	code := a.run(untilSignal(), os.Args[1:])
	if code != 0 && a.job != nil {
		a.job.Abort(code)
	}
	os.Exit(code)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// untilSignal returns a context that SIGINT or SIGTERM cancels, so that work
// can be saved. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(exitFailure)
	}()
	return ctx
}

// run executes one command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && a.job != nil {
		err = a.job.Leave()
	}
	if err == nil {
		return 0
	}
	message := err.Error()
	if errors.Is(err, context.Canceled) && !errors.As(err, new(*stopped)) {
		message = "interrupted"
	}
	fmt.Fprintln(a.stderr, a.blame(), plain.Terminal(message))
	if a.started && !errors.As(err, new(*usageError)) {
		return exitFailure
	}
	fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

// usageError is a wrong call.
type usageError struct{ error }

func usagef(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }

// usage marks err, unless nil, as a wrong call.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return &usageError{err}
}

// stopped is an interruption with something to say about what was saved.
type stopped struct{ error }
