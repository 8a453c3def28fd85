package npy

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/internal/raw"
)

// fromNumPy returns the files that testdata/generate.py wrote, by name.
func fromNumPy(tb testing.TB) map[string][]byte {
	tb.Helper()
	archive, err := zip.OpenReader("testdata/numpy.npz")
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	files := map[string][]byte{}
	for _, f := range archive.File {
		if files[strings.TrimSuffix(f.Name, ".npy")], err = fs.ReadFile(archive, f.Name); err != nil {
			tb.Fatal(err)
		}
	}
	return files
}

func load[T raw.Number](file []byte, size int) ([]T, error) {
	r, err := NewReader(bytes.NewReader(file), int64(size))
	if err != nil {
		return nil, err
	}
	return Read[T](r)
}

func encode[T raw.Number](values ...T) []byte {
	var file bytes.Buffer
	_ = Write(&file, values)
	return file.Bytes()
}

func TestReadsNumPy(t *testing.T) {
	files, count, seen := fromNumPy(t), make([]float32, 120), 0
	for i := range count {
		count[i] = float32(i)
	}
	for name, file := range files {
		if strings.HasPrefix(name, "count") {
			seen++
			if got, err := load[float32](file, len(file)); err != nil || !slices.Equal(got, count) {
				t.Errorf("%s gives %v, %v", name, got, err)
			}
		}
	}
	if seen != 22 {
		t.Errorf("checked %d types and layouts, want 22", seen)
	}
	halves, _ := load[float32](files["halves"], -1)
	if want := files["halves_wide"][128:]; !bytes.Equal(raw.Bytes(halves), want) {
		t.Errorf("half floats give %v", halves)
	}
	if got, err := load[int32](files["bools"], -1); !slices.Equal(got, []int32{1, 0}) {
		t.Errorf("booleans give %v, %v", got, err)
	}
	for name, want := range map[string][]string{"bytes": {"csr"}, "unicode": {"né", "月"}} {
		r, err := NewReader(bytes.NewReader(files[name]), -1)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := r.Strings(); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"objects": "pickled", "complex": "<c16", "fields": "named fields", "dates": "<M8", "bytes": "text"} {
		if _, err := load[float32](files[name], -1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", name, err, want)
		}
	}
	var ours bytes.Buffer
	if err := Write(&ours, count, 2, 3, 4, 5); err != nil || !bytes.Equal(ours.Bytes(), files["count_little_f4_C"]) {
		t.Errorf("wrote %q, which is not what NumPy writes (error %v)", ours.Bytes()[:128], err)
	}
}

func fits[T, S raw.Number](v S) bool {
	_, err := load[T](encode(v), -1)
	return err == nil
}

func TestRefusesValuesThatDoNotFit(t *testing.T) {
	for i, ok := range []bool{
		!fits[uint32](int64(-1)), !fits[uint32](int64(1 << 32)), !fits[int64](uint64(1 << 63)), !fits[uint64](int8(-1)),
		!fits[int32](1.5), !fits[int32](math.NaN()), !fits[int64](0x1p63), !fits[int32](float32(0x1p31)), !fits[float32](1e39),
		fits[uint32](int64(1<<32 - 1)), fits[uint8](255.0), fits[int64](-0x1p63), fits[float32](0.1), fits[float32](math.NaN()), fits[float32](math.Inf(1)),
	} {
		if !ok {
			t.Errorf("case %d went the wrong way", i)
		}
	}
}

func TestRoundTripAndTruncation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, cols := rapid.IntRange(0, 400).Draw(t, "rows"), rapid.IntRange(0, 200).Draw(t, "cols")
		values := make([]int32, rows*cols)
		for i := range values {
			values[i] = int32(i)
		}
		var out bytes.Buffer
		if err := Write(&out, values, rows, cols); err != nil {
			t.Fatal(err)
		}
		file := bytes.Replace(out.Bytes(), []byte("False"), []byte("True "), 1)
		got, err := load[int64](file, -1)
		if err != nil || len(got) != len(values) {
			t.Fatalf("got %d values, %v", len(got), err)
		}
		for i, v := range got {
			if want := i%cols*rows + i/cols; v != int64(want) {
				t.Fatalf("value %d of the transpose is %d, want %d", i, v, want)
			}
		}
		cut := rapid.IntRange(len(Magic)+1, len(file)-1).Draw(t, "cut")
		for _, size := range []int{cut, -1} {
			if _, err := load[int32](file[:cut], size); err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Fatalf("a cut file gives %v", err)
			}
		}
	})
}

func TestHeaderAloneAllocatesLittle(t *testing.T) {
	var file bytes.Buffer
	if err := WriteHeader[float64](&file, 1<<30, 1<<10); err != nil {
		t.Fatal(err)
	}
	file.Write(make([]byte, 80))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, size := range []int{file.Len(), -1} {
		if _, err := load[float32](file.Bytes(), size); err == nil || !strings.Contains(err.Error(), "1099511627776 values, but it holds 10") {
			t.Errorf("got %v", err)
		}
	}
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
		t.Errorf("allocated %d bytes", n)
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range fromNumPy(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		sized, sizedErr := load[float64](file, len(file))
		streamed, streamedErr := load[float64](file, -1)
		if (sizedErr == nil) != (streamedErr == nil) || !bytes.Equal(raw.Bytes(sized), raw.Bytes(streamed)) {
			t.Errorf("with its size the file gives %v, %v; without, %v, %v", sized, sizedErr, streamed, streamedErr)
		}
		if r, err := NewReader(bytes.NewReader(file), -1); err == nil {
			if list, err := r.Strings(); err == nil && len(list) != r.Len() {
				t.Errorf("got %d strings for shape %v", len(list), r.Shape)
			}
		}
	})
}
