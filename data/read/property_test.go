package read

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
)

// loadInPieces loads content at a random block size and thread count.
func loadInPieces(t *rapid.T, content []byte, opts Options) (set *data.Set) {
	opts.Stdin, opts.Threads = bytes.NewReader(content), rapid.IntRange(1, 4).Draw(t, "threads")
	withBlocks(rapid.IntRange(1, 200).Draw(t, "block"), func() { set = mustLoad(t, opts, "-") })
	return set
}

func TestTextSurvivesOtherWriters(t *testing.T) {
	piece := rapid.SampledFrom([]string{"ant", " ", ",", ";", "\t", "\n", `"`, `\`, "é", "😀", "\u2028", "12", "<", "#"})
	rapid.Check(t, func(t *rapid.T) {
		texts := []string{"ant"}
		for range rapid.IntRange(0, 12).Draw(t, "rows") {
			texts = append(texts, strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "text"), ""))
		}
		var table, records bytes.Buffer
		w := csv.NewWriter(&table)
		w.Comma = rapid.SampledFrom([]rune{',', ';', '\t', '|'}).Draw(t, "separator")
		_ = w.Write([]string{"text", "id"})
		for i, text := range texts {
			_ = w.Write([]string{text, strconv.Itoa(i)})
			_ = json.NewEncoder(&records).Encode(map[string]any{"text": text, "other": []any{i, map[string]any{}, text}})
		}
		w.Flush()
		for format, content := range map[Format][]byte{CSV: table.Bytes(), JSONLines: records.Bytes()} {
			if got := loadInPieces(t, content, Options{Format: format, Text: "text", KeepTexts: true}).Texts; !slices.Equal(got, texts) {
				t.Fatalf("%q gave %q", content, got)
			}
		}
	})
}

func TestEntriesInAnyOrderAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, cols, n := rapid.IntRange(1, 9).Draw(t, "rows"), rapid.IntRange(1, 9).Draw(t, "cols"), rapid.IntRange(0, 60).Draw(t, "entries")
		want, values := data.NewDense(rows, cols), []float32{0, 1, 2, 252, 253, 254, 255, 256}
		opts := Options{Want: rapid.SampledFrom([]Want{WantAny, WantTokens}).Draw(t, "want")}
		if opts.Want == WantAny {
			values = append(values, -3, 0.25)
		}
		content := fmt.Appendf(nil, "%s%d %d %d\n", banner, rows, cols, n)
		for range n {
			r, c, v := rapid.IntRange(1, rows).Draw(t, "row"), rapid.IntRange(1, cols).Draw(t, "col"), rapid.SampledFrom(values).Draw(t, "value")
			want.Row(r - 1)[c-1] += v
			content = fmt.Appendf(content, "%d %d %v\n", r, c, v)
		}
		set := loadInPieces(t, content, opts)
		for r := range rows {
			if !slices.Equal(denseRow(set, r), want.Row(r)) || set.Corpus != nil && !slices.IsSorted(set.Corpus.Doc(r)) {
				t.Fatalf("got %s, want %v", render(set), want.Values)
			}
		}
	})
}

func checkNumber(t failer, s string) {
	got, end := scanNumber([]byte(s), 0, '.')
	want, err := strconv.ParseFloat(s[:end], 32)
	if end > 0 && (err != nil && !math.IsInf(want, 0) || math.Float32bits(got) != math.Float32bits(float32(want))) {
		t.Fatalf("%q gave %v, not %v (%v)", s[:end], got, float32(want), err)
	}
	if _, err := strconv.ParseFloat(s, 32); err == nil && end != len(s) && strings.Trim(s, "0123456789.eE+-") == "" && len(s) < 18 {
		t.Fatalf("%q ended at %d", s, end)
	}
}

func TestNumbersRoundCorrectly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkNumber(t, rapid.StringMatching(`[-+]?[0-9]{0,22}\.?[0-9]{0,22}([eE][-+]?[0-9]{1,2})?`).Draw(t, "number"))
		// The hard cases lie half way between two floats.
		low := math.Float32frombits(rapid.Uint32Range(0, 0x7f7ffffe).Draw(t, "bits"))
		half := big.NewFloat((float64(low) + float64(math.Nextafter32(low, math.MaxFloat32))) / 2)
		for digits := 14; digits < 22; digits++ {
			checkNumber(t, half.Text('e', digits))
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, s := range []string{"1", "-0.000123456789012345678", "16777217", "3.4028236e38", "1e-46", "1e+"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) { checkNumber(t, s) })
}

// FuzzJSON holds the scanner to encoding/json on all that the latter accepts.
func FuzzJSON(f *testing.F) {
	f.Add(`{"a":[1,{"b":null}],"c":"\u00e9\ud83d\ude00\ud83d\n"}`)
	f.Add(`"a\\\"b"`)
	f.Fuzz(func(t *testing.T, line string) {
		line = strings.ToValidUTF8(strings.ReplaceAll(line, "\n", " "), "")
		var got, want string
		s := jsonScanner{visit: func(_ []byte, c cell) { got = string(c.text) }}
		if err := s.record([]byte(line + "\n")); err != nil && json.Valid([]byte(line)) && len(line) < maxDepth {
			t.Fatal(err)
		}
		if json.Unmarshal([]byte(line), &want) == nil && got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzDate(f *testing.F) {
	for _, s := range []string{"2024-03-04T23:59:00Z", "4 March 2024", "13/1/2024", "1704153600"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		times := []string{s}
		if _, err := normaliseDates(times, "", &data.Schema{}); err != nil {
			return
		}
		once := times[0]
		if _, err := normaliseDates(times, "", &data.Schema{}); err != nil || times[0] != once {
			t.Fatalf("%q gave %q, and then %q, %v", s, once, times[0], err)
		}
	})
}

// FuzzLoad feeds every reader. Whatever loads must be valid, and the same at any
// block size.
func FuzzLoad(f *testing.F) {
	formats := slices.DeleteFunc(append(Formats(), "", "", "", ""), func(f Format) bool { return f == Folder || f == TenX })
	for _, path := range fixtures(f, "*/*") {
		if !strings.Contains(path, "fuzz") {
			f.Add(content(f, path), uint8(len(formats)-1), uint8(0))
		}
	}
	for _, seed := range packedSeeds(f) {
		f.Add(seed, uint8(len(formats)-1), uint8(0))
	}
	f.Fuzz(func(t *testing.T, content []byte, format, flags uint8) {
		opts := Options{Format: formats[int(format)%len(formats)], Want: Want(flags % 3), Transpose: flags&4 != 0, AllowMissing: flags&8 != 0}
		var hashes []string
		for _, size := range []int{blockBytes, 5} {
			withBlocks(size, func() {
				opts.Stdin = bytes.NewReader(content)
				set, err := Load(context.Background(), []string{"-"}, opts)
				if err != nil {
					hashes = append(hashes, "")
				} else if hashes = append(hashes, set.Hash()); set.Validate() != nil {
					t.Fatal(set.Validate())
				}
			})
		}
		if hashes[0] != hashes[1] {
			t.Fatalf("the result depends on the block size: %q", hashes)
		}
	})
}
