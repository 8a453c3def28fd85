package memory

import (
	"runtime/debug"
	"time"

	"github.com/gpufit/gpufit/internal/mapped"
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
	go func() {
		// A scan maps cached pages at many GB a second, so look more often near the cap.
		const bytesPerSecond, shortest = 16 << 30, 500 * time.Microsecond
		_, code := mapped.Resident()
		for {
			all, ofFiles := mapped.Resident()
			if all > bytes-bytes/4 && ofFiles-code > bytes/16 {
				mapped.Trim()
				all, code = mapped.Resident()
			}
			time.Sleep(min(max(time.Duration(float64(bytes-all)/bytesPerSecond*float64(time.Second)), shortest), time.Second))
		}
	}()
}

// Free returns the bytes that Check would now allow.
func Free() int64 { return max(Limit()-held(), 0) }
