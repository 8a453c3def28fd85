package kernels

import "errors"

// ErrNoRoom matches, under errors.Is, a refusal for lack of a device's memory.
// Nothing of the refused request stays allocated.
var ErrNoRoom = errors.New("not enough memory on the device")

// Limiter is a Backend with memory of its own.
type Limiter interface {
	// Limit caps the bytes that runs and factors hold there; 0 is all that it has.
	// notice, unless nil, is told when a token run does not fit and so streams.
	Limit(bytes int64, notice func(string))
}

// Pager is a Backend that can stream data through its memory, a chunk at a time.
type Pager interface {
	OpenPages() (Pages, error)
}

// ResidentChunks is how many chunks take room on the device: the one in use, the
// next on its way in and the last on its way out.
const ResidentChunks = 3

// Pages is a sequence of chunks that take turns on one device. Any order of
// calls is right, but no two chunks may be used at once. Copies overlap the
// kernels when each chunk in turn gets the same calls.
type Pages interface {
	// NewChunk returns the device as the next chunk sees it. The k-means, mixture
	// and matrix runs and the factors that it opens live in host memory. One call
	// may mix them with the device's own factors, but not with another chunk's.
	// Closing a chunk does nothing.
	NewChunk() Backend
	// Close frees the chunks' runs and factors, and their room on the device.
	Close() error
}
