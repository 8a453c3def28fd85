package memory

import (
	"runtime/debug"
	"sync/atomic"
)

var outside atomic.Int64

// HoldOutside counts bytes that are not in Go's heap, such as a driver's, as
// held by the program. A negative number gives them back.
func HoldOutside(bytes int64) {
	if total := outside.Add(bytes); capped {
		debug.SetMemoryLimit(max(Limit()-total, 0))
	}
}

// RoomyOutside reports whether so many more bytes outside the heap would leave at
// least as much memory free as is held there, and under a Cap three times as much.
func RoomyOutside(bytes int64) bool {
	total := outside.Load() + bytes
	if capped {
		total *= 3
	}
	return total <= Free()-bytes
}
