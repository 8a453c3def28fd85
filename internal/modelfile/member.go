package modelfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/gpufit/gpufit/internal/memory"
)

// member is one entry of the zip, in its stored form.
type member struct {
	method uint16 // zip.Store or zip.Deflate
	stored []byte
	size   int64 // of the contents; always checked against them
	crc    uint32
}

// pack makes a member of what write produces. bulk is the greater part of
// that, and decides whether it is deflated.
func pack(bulk []byte, write func(io.Writer) error) (*member, error) {
	var stored bytes.Buffer
	m, sum := &member{method: zip.Store}, &checksum{}
	var err error
	if !memory.Roomy(int64(len(bulk))) {
		// Deflating adds at most a few bytes to a block, so the buffer never moves.
		space, err := memory.Bulk[uint8](int64(len(bulk) + len(bulk)/64 + 1<<16))
		if err != nil {
			return nil, err
		}
		stored = *bytes.NewBuffer(space[:0])
	}
	if worthDeflating(bulk) {
		m.method = zip.Deflate
		w := deflater(&stored)
		err = errors.Join(write(io.MultiWriter(w, sum)), w.Close())
	} else {
		stored.Grow(len(bulk) + 256)
		err = write(io.MultiWriter(&stored, sum))
	}
	m.stored, m.size, m.crc = stored.Bytes(), sum.size, sum.crc
	return m, err
}

func deflater(w io.Writer) *flate.Writer {
	fw, _ := flate.NewWriter(w, flate.BestSpeed) // only a bad level fails
	return fw
}

// worthDeflating reports whether samples from across b shrink to half their
// size. Topic tables, which repeat one smoothing value, shrink far more and
// do so quickly; dense floats would take seconds to save a few percent.
func worthDeflating(b []byte) bool {
	const samples, sampleSize = 8, 8 << 10
	if len(b) < sampleSize {
		return false
	}
	var packed checksum
	w, taken := deflater(&packed), 0
	for lo := 0; lo < len(b); lo += max(len(b)/samples, sampleSize) {
		n, _ := w.Write(b[lo:min(lo+sampleSize, len(b))]) // a checksum takes any write
		taken += n
	}
	return w.Close() == nil && 2*packed.size < int64(taken)
}

// checksum is a writer that keeps the length and CRC of what it is given.
type checksum struct {
	size int64
	crc  uint32
}

func (c *checksum) Write(b []byte) (int, error) {
	c.size, c.crc = c.size+int64(len(b)), crc32.Update(c.crc, crc32.IEEETable, b)
	return len(b), nil
}

func (m *member) reader() io.Reader {
	if m.method == zip.Deflate {
		return flate.NewReader(bytes.NewReader(m.stored))
	}
	return bytes.NewReader(m.stored)
}

// load reads an entry and verifies its length and checksum. It allocates only
// the stored size, which the caller has checked against the file's.
func load(entry *zip.File) (*member, error) {
	if entry.Method != zip.Store && entry.Method != zip.Deflate {
		return nil, fmt.Errorf("compression method %d is not supported", entry.Method)
	}
	r, err := entry.OpenRaw()
	if err != nil {
		return nil, err
	}
	m := &member{method: entry.Method, size: int64(entry.UncompressedSize64), crc: entry.CRC32}
	if m.stored, err = memory.Bulk[uint8](int64(entry.CompressedSize64)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, m.stored); err != nil {
		return nil, err
	}
	var sum checksum
	if _, err := io.Copy(&sum, io.LimitReader(m.reader(), m.size+1)); err != nil {
		return nil, err
	}
	if sum != (checksum{m.size, m.crc}) {
		return nil, errors.New("its checksum does not match")
	}
	return m, nil
}

func (m *member) writeTo(archive *zip.Writer, name string) error {
	const zipVersion, firstOf1980 = 20, 1<<5 | 1
	w, err := archive.CreateRaw(&zip.FileHeader{
		Name: name, Method: m.method, CRC32: m.crc,
		CompressedSize64: uint64(len(m.stored)), UncompressedSize64: uint64(m.size),
		CreatorVersion: zipVersion, ReaderVersion: zipVersion,
		ModifiedDate: firstOf1980, // CreateRaw ignores the newer field Modified
	})
	if err != nil {
		return err
	}
	_, err = w.Write(m.stored)
	return err
}
