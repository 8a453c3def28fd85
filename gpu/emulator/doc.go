// Package emulator stands in for the NVIDIA driver in tests. It builds a
// libcuda.so.1 that runs the project's .cu files as host C++, so that package
// gpu, gorgonia.org/cu and the kernels all run unchanged on a machine with no
// GPU. It shows that kernels are right, and says nothing of their speed.
//
// A test opens a backend on it with one call:
//
//	backend := emulator.Open(t, gpu.Open)
//
// The package needs g++, x86-64 Linux, the build tag `gpu` and
// scripts/with-cuda. docs/cuda.md lists what it checks and the subset of CUDA
// that it runs. The driver's source is in driver/, and the headers that kernels
// are compiled against are in include/.
package emulator
