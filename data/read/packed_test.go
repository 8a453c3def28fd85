package read

import (
	"archive/zip"
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/xuri/excelize/v2"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packedSeeds are the kinds of input that testdata has none of.
func packedSeeds(t testing.TB) [][]byte {
	const table = "id,x,y\na,1,2\nb,3,4\n"
	var asPNG, asJPEG bytes.Buffer
	picture := image.NewNRGBA(image.Rect(0, 0, 3, 2))
	noError(t, png.Encode(&asPNG, picture))
	noError(t, jpeg.Encode(&asJPEG, picture, nil))
	z, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	noError(t, err)
	return [][]byte{asPNG.Bytes(), asJPEG.Bytes(), []byte(gzipped(table)), z.EncodeAll([]byte(table), nil), content(t, "../prepared/testdata/v1.corpus")}
}

// loadsModestly checks that a small file gives a valid set or an error, and claims little memory.
func loadsModestly(t *testing.T, path string, file []byte, opts Options) {
	const most = 400 << 20 // which allows for the most columns and tokens that a small file can claim
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	opts.Stdin, opts.Threads = bytes.NewReader(file), 1
	set, err := Load(t.Context(), []string{path}, opts)
	if metrics.Read(sample); sample[0].Value.Uint64()-before > most {
		t.Errorf("%d MiB were allocated; the error is %v", (sample[0].Value.Uint64()-before)>>20, err)
	}
	if err == nil {
		noError(t, set.Validate())
	}
}

type parquetRow struct {
	ID     string   `parquet:"id,delta"`
	Label  string   `parquet:"label,dict"`
	Double *float64 `parquet:"double,optional"`
	Coded  *float64 `parquet:"coded,optional,dict"`
	Float  float32  `parquet:"float,split"`
	Small  int32    `parquet:"small,dict"`
	Large  int64    `parquet:"large,delta"`
	Count  uint32   `parquet:"count"`
}

var parquetCodecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw}

// parquetTable returns a file with nulls and many encodings, and its numbers.
func parquetTable(t testing.TB, rows int, opts ...parquet.WriterOption) (file []byte, values []float32) {
	table := make([]parquetRow, rows)
	for r := range table {
		row := parquetRow{fmt.Sprint("row", r), fmt.Sprint("class", r%3), new(float64(r) / 4), new(float64(r % 5)), float32(-r), int32(r%7 - 3), int64(r) << 33, math.MaxUint32 - uint32(r)}
		values = append(values, float32(*row.Double), float32(*row.Coded), row.Float, float32(row.Small), float32(row.Large), float32(row.Count))
		if r%11 == 3 || r > 500 && r < 900 {
			row.Double, row.Coded, values[6*r], values[6*r+1] = nil, nil, nan, nan
		}
		table[r] = row
	}
	var b bytes.Buffer
	noError(t, parquet.Write(&b, table, opts...))
	return b.Bytes(), values
}

func TestParquetInManyPagesAndGroups(t *testing.T) {
	for i, codec := range parquetCodecs {
		file, want := parquetTable(t, 2500, parquet.Compression(codec), parquet.DataPageVersion(1+i%2), parquet.PageBufferSize(1<<10), parquet.MaxRowsPerRowGroup(int64(150+400*i)))
		set := mustLoad(t, Options{Stdin: bytes.NewReader(file), AllowMissing: true}, "-")
		same := func(a, b float32) bool { return a == b || !finite(a) && !finite(b) }
		if !slices.EqualFunc(set.Dense.Values, want, same) || set.IDs[2499] != "row2499" || set.Labels[1000] != "class1" {
			t.Errorf("with %v, the table changed", codec)
		}
	}
}

func FuzzParquet(f *testing.F) {
	for i, codec := range parquetCodecs {
		file, _ := parquetTable(f, 5, parquet.Compression(codec), parquet.DataPageVersion(1+i%2))
		f.Add(file, uint32(0), []byte{})
	}
	for _, path := range fixtures(f, "*/*.parquet") {
		f.Add(content(f, path), uint32(0), []byte{})
	}
	// A patch overwrites bytes, and so leaves the file's offsets right.
	f.Fuzz(func(t *testing.T, file []byte, at uint32, patch []byte) {
		file = bytes.Clone(file)
		copy(file[int(at)%(len(file)+1):], patch)
		loadsModestly(t, "-", file, Options{Format: Parquet, AllowMissing: true})
	})
}

func mergedWorkbook(t testing.TB) []byte {
	book := excelize.NewFile()
	for r, row := range [][]any{{"label", "x", "y"}, {"a", 1, 2}, {nil, 3, 4}, {"b", 5, 6}} {
		noError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", r+1), &row))
	}
	noError(t, book.MergeCell("Sheet1", "A2", "A3"))
	file, err := book.WriteToBuffer()
	noError(t, err)
	return file.Bytes()
}

// withMember returns an archive with other contents in one member, and right checksums.
func withMember(t testing.TB, archive *zip.Reader, name string, contents []byte) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, member := range archive.File {
		if member.Name != name {
			noError(t, w.Copy(member))
			continue
		}
		out, err := w.CreateHeader(&zip.FileHeader{Name: name})
		noError(t, err)
		_, err = out.Write(contents)
		noError(t, err)
	}
	noError(t, w.Close())
	return file.Bytes()
}

func TestAFaultInASheetLosesNoRowsSilently(t *testing.T) {
	const name = "xl/worksheets/sheet1.xml"
	file := mergedWorkbook(t)
	if got := render(mustLoad(t, Options{Stdin: bytes.NewReader(file)}, "-")); got != "x y | a: 1 2 | a: 3 4 | b: 5 6" {
		t.Errorf("got %s", got)
	}
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	noError(t, err)
	sheet, err := fs.ReadFile(archive, name)
	noError(t, err)
	last := bytes.Index(sheet, []byte(`<row r="4"`))
	for _, faulty := range [][]byte{sheet[:last], slices.Concat(sheet[:last], []byte("R&D"), sheet[last:])} {
		_, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(withMember(t, archive, name, faulty)), Exclude: []string{"label"}})
		if err == nil || !strings.Contains(err.Error(), "the sheet is damaged") {
			t.Errorf("got %v", err)
		}
	}
}

// FuzzArchiveMember changes one member of a workbook or an .npz file.
func FuzzArchiveMember(f *testing.F) {
	files := [][]byte{mergedWorkbook(f)}
	for _, path := range append(fixtures(f, "*/*.xlsx"), fixtures(f, "*/*.npz")...) {
		files = append(files, content(f, path))
	}
	var archives []*zip.Reader
	var names []string
	for _, file := range files {
		archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
		noError(f, err)
		for _, member := range archive.File {
			if folder := filepath.Base(filepath.Dir(member.Name)); folder != "docProps" && folder != "theme" {
				contents, err := fs.ReadFile(archive, member.Name)
				noError(f, err)
				f.Add(uint8(len(names)), contents)
				archives, names = append(archives, archive), append(names, member.Name)
			}
		}
	}
	f.Fuzz(func(t *testing.T, member uint8, contents []byte) {
		i := int(member) % len(names)
		loadsModestly(t, "-", withMember(t, archives[i], names[i], contents), Options{})
	})
}

func FuzzTenX(f *testing.F) {
	f.Add(banner+"3 2 3\n1 1 4\n2 2 1\n3 2 2\n", "e1\tA\tGene Expression\ne2\tA\tGene Expression\ne3\tC\tPeaks\n", "AA-1\nCC-1\n")
	f.Add("%%MatrixMarket matrix array real general\n2 1\n1\n2\n", "e1\ne2\n", "AA\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, matrix, features, barcodes string) {
		for name, text := range map[string]string{"matrix.mtx": matrix, "features.tsv": features, "barcodes.tsv": barcodes} {
			noError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		loadsModestly(t, dir, nil, Options{})
	})
}

// FuzzSideFiles feeds the files that flags name, beside a good matrix.
func FuzzSideFiles(f *testing.F) {
	for flag, text := range []string{"ant\nbee\n", "a\nb\n", "x\n\n", "2020\n3/4/2021\n", "1\n0.5\n"} {
		f.Add(uint8(flag), text)
	}
	path := filepath.Join(f.TempDir(), "side")
	f.Fuzz(func(t *testing.T, flag uint8, text string) {
		noError(t, os.WriteFile(path, []byte(text), 0o600))
		var opts Options
		*[]*string{&opts.Vocab, &opts.ID, &opts.Label, &opts.Time, &opts.Weight}[flag%5] = path
		loadsModestly(t, "-", []byte(banner+"2 2 2\n1 1 4\n2 2 1\n"), opts)
	})
}
