package memory

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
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
	trimmer.cap = bytes
	_, trimmer.code = mapped.Resident()
	go func() {
		// A scan of cached pages maps many GB a second, so look more often near the cap.
		const bytesPerSecond, shortest, longest = 32 << 30, time.Millisecond, 100 * time.Millisecond
		for {
			time.Sleep(min(max(time.Duration(float64(bytes-trim())/bytesPerSecond*float64(time.Second)), shortest), longest))
		}
	}()
}

var trimmer struct {
	sync.Mutex
	// code is the resident bytes of files that trimming does not free.
	cap, code int64
	touched   atomic.Int64
}

// trim gives the pages of mapped files back if the process is near the cap, and returns its resident bytes.
func trim() int64 {
	t := &trimmer
	t.Lock()
	defer t.Unlock()
	all, ofFiles := mapped.Resident()
	if all > t.cap-min(t.cap/4, 1<<30) && ofFiles-t.code > t.cap/32 {
		mapped.Trim()
		all, t.code = mapped.Resident()
	}
	return all
}

// Scattered is what one read at a new place can map: the system's cache holds files in pieces of up to this size.
const Scattered = 2 << 20

// Touch says that the caller is about to map up to so many bytes of files. A loop
// that samples or skips rows maps them faster than a Cap's own watch can follow,
// so it keeps watch itself. Without a Cap, Touch does nothing.
func Touch(bytes int) {
	if capped && trimmer.touched.Add(int64(bytes)) > trimmer.cap/16 {
		trimmer.touched.Store(0)
		trim()
	}
}

// Free returns the bytes that Check would now allow.
func Free() int64 { return max(Limit()-held(), 0) }
