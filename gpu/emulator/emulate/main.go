//go:build gpu

// Emulate runs a program with the GPU emulator as its NVIDIA driver:
//
//	scripts/with-cuda go run -tags gpu ./gpu/emulator/emulate bin/gpufit doctor
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/gpufit/gpufit/gpu/emulator"
)

func main() {
	fmt.Fprintln(os.Stderr, "emulate:", run(os.Args[1:]))
	os.Exit(1)
}

// run returns only if the program could not be started.
func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: emulate PROGRAM [ARGUMENT...]")
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	folder, err := emulator.Build()
	if err != nil {
		return err
	}
	if err := os.Setenv("LD_LIBRARY_PATH", folder); err != nil {
		return err
	}
	return syscall.Exec(program, args, os.Environ())
}
