// Package kernels says what each heavy pass computes: its interface, its
// shapes and the checks on them. Packages cpu and gpu implement the passes, and
// models call them.
//
// The seam is coarse. A backend opens a run on data that it uploads once, and
// one call makes one pass. What a pass yields is additive, so the results of
// runs on parts of the data combine by one sum.
package kernels

import "github.com/gpufit/gpufit/internal/parallel"

// Backend is a processor that can run every kernel. Its methods may be called
// concurrently; those of one run may not, unless the run says so.
type Backend interface {
	// Name is "cpu" or "gpu".
	Name() string
	// String describes the hardware in use, for people.
	String() string
	// Room returns the bytes that a run could take there.
	Room() (int64, error)
	// Close frees the backend and every run still open on it.
	Close() error

	TokenBackend
	MixtureBackend
	KMeansBackend
	NeighbourBackend
	ContrastBackend
	MatrixBackend
	WeightedBackend
	NeuralBackend
	LogisticBackend
	VariationalBackend
	TransportBackend
}

// HostThreads returns the number of threads for a model's work outside the kernels.
func HostThreads(backend Backend) int {
	if b, ok := backend.(interface{ Threads() int }); ok {
		return b.Threads()
	}
	return parallel.Threads(0)
}
