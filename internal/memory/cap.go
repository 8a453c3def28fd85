package memory

import (
	"runtime/debug"
	"time"

	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/parallel"
)

var capped bool

// Cap holds the whole process to so many bytes from now on. Check refuses what
// would pass it, garbage is collected in time, and mapped files give their pages
// back. Call it once, before any other work.
func Cap(bytes int64) {
	bytes, capped = min(bytes, Limit()), true
	// The rest is for the program's code, and for the pages of mapped files that are in use.
	heap := bytes - min(bytes/4, 1<<30)
	Limit = func() int64 { return heap }
	debug.SetMemoryLimit(heap)
	parallel.Reserve()
	go trimBelow(bytes)
}

// trimBelow gives the pages of mapped files back whenever the process nears the
// cap. It looks more often the nearer that is, since a scan of cached pages maps
// many GB a second.
func trimBelow(bytes int64) {
	const bytesPerSecond, shortest, longest = 32 << 30, time.Millisecond, 100 * time.Millisecond
	threshold := bytes - min(bytes/4, 1<<30)
	_, code := mapped.Resident()
	for {
		all, ofFiles := mapped.Resident()
		if all > threshold && ofFiles-code > bytes/32 {
			mapped.Trim()
			all, code = mapped.Resident()
		}
		time.Sleep(min(max(time.Duration(float64(bytes-all)/bytesPerSecond*float64(time.Second)), shortest), longest))
	}
}

// Free returns the bytes that Check would now allow.
func Free() int64 { return max(Limit()-held(), 0) }
