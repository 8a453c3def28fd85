// Package decompress opens gzip and zstd input, which it knows by its first bytes.
package decompress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/gpufit/gpufit/internal/memory"
)

// HeadBytes is how much of a stream Open needs to see.
const HeadBytes = 4

// A zstd frame says how large a window it needs. Only zstd --long asks for more than usualWindow.
const usualWindow, maxWindow = 128 << 20, 2 << 30

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
	// zstdSkipMagic starts the files that pzstd writes.
	zstdSkipMagic = []byte{0x50, 0x2a, 0x4d, 0x18}
)

// Open returns the content of r, whose first bytes, still unread, are head. It
// returns nil where r is not compressed. Closing the result leaves r open.
func Open(r io.Reader, head []byte) (io.ReadCloser, error) {
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		z, err := gzip.NewReader(bufio.NewReaderSize(r, 64<<10))
		if err != nil {
			return nil, Damaged("gzip", err)
		}
		return decompressor{z, "gzip"}, nil
	case bytes.HasPrefix(head, zstdMagic), bytes.HasPrefix(head, zstdSkipMagic):
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(min(max(memory.Free()/2, usualWindow), maxWindow))))
		if err != nil {
			return nil, Damaged("zstd", err)
		}
		return decompressor{z.IOReadCloser(), "zstd"}, nil
	}
	return nil, nil
}

// decompressor words the errors of a compressed stream.
type decompressor struct {
	io.ReadCloser
	kind string
}

func (d decompressor) Read(b []byte) (int, error) {
	n, err := d.ReadCloser.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		err = Damaged(d.kind, err)
	}
	return n, err
}

// Damaged words an error in decoding some kind of packed data.
func Damaged(kind string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s data ends early: the file is truncated", kind)
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return errors.New("its zstd window is over the limit of 2 GiB or half the free memory; unpack it with zstd --long=31 -d")
	}
	return fmt.Errorf("the %s data is damaged: %w", kind, err)
}
