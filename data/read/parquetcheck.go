package read

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gpufit/gpufit/internal/memory"
)

// The Parquet library allocates what a page's header claims, and then whatever
// the page unpacks to. So the headers are checked first, and the codecs are
// held to them.

// mostPacked is more than zstd can pack into a byte, and freePageBytes is the
// size below which a page's claim is not doubted.
const (
	mostPacked    = 1 << 15
	freePageBytes = 16 << 20
)

// checkPages verifies the page headers of a whole file.
func checkPages(file *parquet.File, fields []*field) error {
	if file.NumRows() > maxSide {
		return fmt.Errorf("it has %d rows; the limit is %d", file.NumRows(), maxSide)
	}
	buffer, left := bufio.NewReaderSize(nil, 512), file.Size()
	for _, group := range file.Metadata().RowGroups {
		for _, f := range fields {
			chunk := &group.Columns[f.index].MetaData
			if chunk.NumValues == 0 && group.NumRows == 0 {
				continue
			}
			if left -= chunk.TotalCompressedSize; left < 0 || chunk.TotalCompressedSize < 0 || group.NumRows > file.NumRows() || !f.list && chunk.NumValues > group.NumRows {
				return damaged("Parquet", errors.New("its columns are larger than the file"))
			}
			pages := io.NewSectionReader(file, cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset), chunk.TotalCompressedSize)
			if err := f.checkChunk(pages, buffer, chunk.NumValues); err != nil {
				return fmt.Errorf("column %s: %w", quote(f.name), err)
			}
		}
	}
	return nil
}

// checkChunk verifies the headers of some pages that hold so many values.
func (f *field) checkChunk(pages *io.SectionReader, buffer *bufio.Reader, values int64) error {
	const valueBytes = 16 // for a value's levels, its place, and it as a number
	decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffer))
	for at := int64(0); at < pages.Size(); {
		var h format.PageHeader
		rest := io.NewSectionReader(pages, at, pages.Size()-at)
		buffer.Reset(rest)
		if err := decoder.Decode(&h); err != nil {
			return damaged("Parquet", err)
		}
		read, _ := rest.Seek(0, io.SeekCurrent) // which cannot fail
		packed, size := int64(h.CompressedPageSize), int64(h.UncompressedPageSize)
		n := int64(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues))
		at, values = at+read-int64(buffer.Buffered())+packed, values-n
		if packed < 0 || at > pages.Size() || size > freePageBytes+mostPacked*packed || values < 0 || int64(h.DictionaryPageHeader.V.NumValues) > 8*max(size, packed) {
			return damaged("Parquet", errors.New("a page claims more than it can hold"))
		}
		if need := size + n*int64(valueBytes+f.fixedBytes); need > freePageBytes {
			if err := memory.CheckMachine(fmt.Sprintf("a page of %d values", n), need); err != nil {
				return err
			}
		}
	}
	return nil
}

// boundedCodec unpacks a page into the space that its header asked for, and no more.
type boundedCodec struct {
	compress.Codec
	decode func(dst, src []byte) ([]byte, error)
}

func (c boundedCodec) Decode(dst, src []byte) ([]byte, error) { return c.decode(dst, src) }

var errLongPage = errors.New("a page unpacks to more than its header says")

var pageDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// boundedCodecs leaves out LZ4, which cannot pack more than 255 bytes into one.
func boundedCodecs() parquet.FileOption {
	return parquet.FileCompressionCodecs(
		boundedCodec{&parquet.Snappy, func(dst, src []byte) ([]byte, error) {
			if n, err := snappy.DecodedLen(src); err != nil || n > cap(dst) {
				return nil, cmp.Or(err, errLongPage)
			}
			return snappy.Decode(dst, src)
		}},
		boundedCodec{&parquet.Zstd, func(dst, src []byte) ([]byte, error) {
			decoder, err := pageDecoder()
			if err != nil {
				return nil, err
			}
			return decoder.DecodeAll(src, dst[:0])
		}},
		boundedCodec{&parquet.Gzip, func(dst, src []byte) ([]byte, error) {
			r, err := gzip.NewReader(bytes.NewReader(src))
			if err != nil {
				return nil, err
			}
			return readPage(dst, r)
		}},
		boundedCodec{&parquet.Brotli, func(dst, src []byte) ([]byte, error) { return readPage(dst, brotli.NewReader(bytes.NewReader(src))) }},
	)
}

func readPage(dst []byte, r io.Reader) ([]byte, error) {
	page := bytes.NewBuffer(dst[:0])
	n, err := io.Copy(struct{ io.Writer }{page}, io.LimitReader(r, int64(cap(dst))+1))
	if n > int64(cap(dst)) {
		return nil, errLongPage
	}
	return page.Bytes(), err
}
