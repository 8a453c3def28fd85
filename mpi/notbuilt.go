//go:build !mpi

package mpi

import "github.com/gpufit/gpufit/group"

// Built says whether this program has MPI.
const Built = false

func start() (world, machine group.Transport, err error) { return nil, nil, ErrNotBuilt }
func affinity() string                                   { return "" }
func finalize() error                                    { return ErrNotBuilt }
func abort(int)                                          {}
