package device

import "github.com/gpufit/gpufit/internal/memory"

// CapMemory holds the whole process to so many bytes: it sets the garbage
// collector's limit, moves large arrays to files, and refuses what still does
// not fit. Call it once, before any other work.
func CapMemory(bytes int64) { memory.Cap(bytes) }

// UseScratch names the folder for the process's unnamed temporary files; "" is
// the system's, which on some machines is itself in memory. Call it before any other work.
func UseScratch(dir string) { memory.Scratch = dir }
