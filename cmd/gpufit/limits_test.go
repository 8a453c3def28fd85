//go:build linux && !race

package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// expanding returns a small zstd file of a head and then so many MiB of a repeated piece.
func (s *shell) expanding(head, piece string, mib int) string {
	z, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	s.must(err)
	frame := z.EncodeAll(bytes.Repeat([]byte(piece), 1<<20/len(piece)), nil)
	return string(z.EncodeAll([]byte(head), nil)) + strings.Repeat(string(frame), mib)
}

// zipped returns an archive of pairs of a name and its content, each of which claims a size unless that is 0.
func (s *shell) zipped(claim uint64, members ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(members); i += 2 {
		content := []byte(members[i+1])
		size := uint64(len(content))
		out, err := w.CreateRaw(&zip.FileHeader{Name: members[i], CRC32: crc32.ChecksumIEEE(content), CompressedSize64: size, UncompressedSize64: max(size, claim)})
		s.must(err)
		_, err = out.Write(content)
		s.must(err)
	}
	s.must(w.Close())
	return file.String()
}

func npyHeader(dtype, shape string) string {
	text := fmt.Sprintf("{'descr':'%s','fortran_order':False,'shape':(%s)}", dtype, shape)
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(text)), 0}) + text
}

// pngClaiming returns a picture whose header gives another side, with bytes enough for it.
func (s *shell) pngClaiming(side uint32) string {
	var b bytes.Buffer
	s.must(png.Encode(&b, image.NewGray(image.Rect(0, 0, 1, 1))))
	file := b.Bytes()
	binary.BigEndian.PutUint32(file[16:], side)
	binary.BigEndian.PutUint32(file[20:], side)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	return string(file) + strings.Repeat("\x00", 40_000)
}

// parquetClaiming returns a file of one page whose headers all agree on the claim.
func (s *shell) parquetClaiming(rows int64, pageBytes int32) string {
	var b bytes.Buffer
	s.must(parquet.Write(&b, []struct{ X *float64 }{{new(1.0)}}, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1)))
	file, err := parquet.OpenFile(bytes.NewReader(b.Bytes()), int64(b.Len()))
	s.must(err)
	header := format.PageHeader{Type: format.DataPage, UncompressedPageSize: pageBytes, CompressedPageSize: 1}
	header.DataPageHeader.Valid, header.DataPageHeader.V.NumValues = true, int32(min(rows, 1<<31-1))
	page, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	s.must(err)
	meta := file.Metadata()
	group := &meta.RowGroups[0]
	chunk := &group.Columns[0].MetaData
	meta.NumRows, group.NumRows, chunk.NumValues, chunk.TotalCompressedSize = rows, rows, rows, int64(len(page)+1)
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), meta)
	s.must(err)
	return "PAR1" + string(page) + "\x00" + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
}

// Each file is small, and claims or unpacks to more than a limit or than memory.
// Under ulimit -v, a program that took it at its word would crash.
func TestOversizedInputIsRefusedUnderAMemoryCap(t *testing.T) {
	if os.Getenv(emulatedBy) != "" {
		t.Skip("the cap would apply to the emulator")
	}
	s := newShell(t)
	s.env = append(s.env, "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	s.ok("fit lda notes.csv -k 2 --iters 1 -o m")
	const market, fit, noMemory = "%%MatrixMarket matrix coordinate real general\n", "fit kmeans FILE -k 2 -o out", "not enough memory"
	const tight, roomy = 1900, 3600 // MiB of addresses, of which Go reserves about 1,300 at its start
	for _, c := range []struct {
		name, content, line, want string
		mib                       int
	}{
		{"line.txt", s.expanding("", "a", 4000), fit, "limit of 256 MiB", roomy},
		{"line.txt", s.expanding("", "a", 4000), fit, noMemory, tight},
		{"quote.csv", s.expanding("id,text\n"+strings.Repeat("1,a\n", 1<<17)+`2,"`, "a", 4000), fit, noMemory, tight},
		{"ids.csv", s.expanding("id,x,y\n", strings.Repeat("i", 1000)+",1,2\n", 4000), fit, noMemory, tight},
		{"wide.csv", s.expanding("", "1,", 9), fit, "limit of 4194304 cells", roomy},
		{"deep.jsonl", `{"a":` + strings.Repeat("[", 5000), fit, "100", tight},
		{"window.zst", "\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00", fit, "zstd window", tight},
		{"packed.npz", s.expanding("PK\x03\x04", "a", 4000), fit, noMemory, tight},
		{"rows.mtx", market + "2000000000 2 1\n1 1 1\n", fit, "over the limit", tight},
		{"rows.mtx", market + "16000000 2 1\n1 1 1\n", fit, "over the limit of 1048640", tight},
		{"entries.mtx", market + "2000000000 2 2000000000\n1 1 1\n", fit, "truncated", tight},
		{"id.svm", "1 2000000000:1\n", fit, "over the limit", tight},
		{"document.uci", "1\n1\n1\n1 1 2000000000\n", "fit lda FILE -o out", "limit of 16777216 tokens", tight},
		{"tokens.ldac", strings.Repeat("1 0:16000000\n", 1000), "fit lda FILE -o out", "the limit for so few counts", tight},
		{"array.npy", npyHeader("<f4", "2000000000,9"), fit, "truncated", tight},
		{"array.npz", s.zipped(0, "x.npy", npyHeader("<f4", "2000000000,9")), fit, "truncated", tight},
		{"sparse.npz", s.zipped(0, "format.npy", "", "shape.npy", npyHeader("<i8", "2000000000,")), fit, noMemory, tight},
		{"book.xlsx", s.zipped(5<<30, "xl/workbook.xml", "<"), fit, "limit of 4 GiB", tight},
		{"book.xlsx", s.zipped(3<<30, "xl/workbook.xml", "<"), fit, noMemory, tight},
		{"rows.parquet", s.parquetClaiming(1<<31, 8), fit, "the limit is 2147483647", tight},
		{"values.parquet", s.parquetClaiming(2e9, 8), fit, noMemory, tight},
		{"page.parquet", s.parquetClaiming(1, 2e9), fit, "claims more than it can hold", tight},
		{"picture.png", s.pngClaiming(20_000), fit, "over the limit", tight},
		{"picture.png", s.pngClaiming(16_000), fit, noMemory, tight},
		{"voters.soc", "# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n2000000000: 1,2\n", "fit mallows FILE -o out", "limit of 134217728 voters", tight},
		{"voters.soc", "# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n100000000: 1,2\n", "fit mallows FILE -o out", noMemory, tight},
		{"vectors.txt", "2 2000000000\n", "fit etm notes.csv --vectors FILE -o out", "over the limit", tight},
		{"vectors.txt", s.expanding("", "a", 4000), "fit etm notes.csv --vectors FILE -o out", "limit of 1024 KiB", tight},
		{"model", s.zipped(1<<40, "manifest.json", "{}"), "show FILE", "damaged", tight},
	} {
		if s.write(c.name, c.content); len(c.content) > 8<<20 {
			t.Errorf("%s has %d bytes", c.name, len(c.content))
		}
		s.launcher = []string{"sh", "-c", fmt.Sprintf(`ulimit -v %d && exec "$@"`, c.mib<<10), "sh"}
		s.fails(exitFailure, strings.Replace(c.line, "FILE", c.name, 1), c.want)
	}
	s.ok("predict m notes.csv") // The cap leaves room for real work.
}
