//go:build !mpi

package mpi

import "github.com/gpufit/gpufit/group"

const built = false

func start() (world, machine group.Transport, err error) { return nil, nil, ErrNotBuilt }
func affinity() string                                   { return "" }
func finalize() error                                    { return ErrNotBuilt }
func abort(int)                                          {}
