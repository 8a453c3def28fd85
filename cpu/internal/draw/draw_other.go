//go:build !amd64

package draw

// AVX2 and AVX512 are never chosen on this architecture.
var AVX2, AVX512 Loops
