package read

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data/prepared"
	"github.com/gpufit/gpufit/internal/npy"
)

// Format names a kind of input.
type Format string

// The formats, as --format spells them.
const (
	Folder       Format = "folder"   // a document a file
	Lines        Format = "lines"    // a document a line
	CSV          Format = "csv"      // cells between commas, semicolons, tabs or bars
	TSV          Format = "tsv"      // cells between tabs
	Spaced       Format = "spaced"   // numbers between runs of spaces
	XLSX         Format = "xlsx"     // an Excel workbook
	JSONLines    Format = "jsonl"    // an object a line
	Parquet      Format = "parquet"  // Apache Parquet
	UCI          Format = "uci"      // UCI bag of words
	LDAC         Format = "ldac"     // LDA-C bag of words
	SVMLight     Format = "svmlight" // svmlight and libsvm
	MatrixMarket Format = "mtx"      // Matrix Market
	TenX         Format = "10x"      // a Cell Ranger folder
	NPY          Format = "npy"      // a NumPy array
	NPZ          Format = "npz"      // a SciPy sparse matrix or a NumPy archive
	Image        Format = "image"    // PNG or JPEG
	PrefLib      Format = "preflib"  // PrefLib's orders
	Prepared     Format = "prepared" // the output of Prepare
)

// Formats lists every format.
func Formats() []Format {
	return []Format{Folder, Lines, CSV, TSV, Spaced, XLSX, JSONLines, Parquet, UCI, LDAC, SVMLight, MatrixMarket, TenX, NPY, NPZ, Image, PrefLib, Prepared}
}

func (f Format) isTable() bool {
	return slices.Contains([]Format{CSV, TSV, Spaced, XLSX, JSONLines, Parquet}, f)
}

func (f Format) isBinary() bool {
	return slices.Contains([]Format{XLSX, Parquet, NPY, NPZ, Image, Prepared}, f)
}

// plainName returns a file's name in lower case, without a compression suffix.
func plainName(path string) string {
	name := strings.ToLower(filepath.Base(path))
	for _, suffix := range []string{".gz", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// formatByName returns the format that a file's extension stands for, if any.
func formatByName(path string) Format {
	switch filepath.Ext(plainName(path)) {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".xlsx", ".xlsm":
		return XLSX
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	case ".parquet", ".pq":
		return Parquet
	case ".uci":
		return UCI
	case ".ldac", ".lda-c", ".blei":
		return LDAC
	case ".svm", ".svmlight", ".libsvm":
		return SVMLight
	case ".mtx", ".mm":
		return MatrixMarket
	case ".soc", ".soi", ".toc", ".toi":
		return PrefLib
	case ".npy":
		return NPY
	case ".npz":
		return NPZ
	}
	return ""
}

// formatByMagic recognises the binary formats, and refuses some by name.
func formatByMagic(in *stream) (Format, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(in.head, []byte(magic)) }
	switch {
	case starts(npy.Magic):
		return NPY, nil
	case starts(prepared.Magic):
		return Prepared, nil
	case starts("PAR1\x15"):
		return Parquet, nil
	case starts("\x89PNG"), starts("\xff\xd8\xff"):
		return Image, nil
	case starts("PK\x03\x04"):
		if formatByName(in.path) == XLSX || bytes.Contains(in.head, []byte("xl/work")) || bytes.Contains(in.head, []byte("[Content_Types].xml")) {
			return XLSX, nil
		}
		return NPZ, nil
	case starts("\xd0\xcf\x11\xe0"):
		return "", errors.New("it is an old or password-protected Office file; save it as .xlsx or CSV")
	case starts("\x89HDF"):
		return "", errors.New("HDF5 files are not read; save the matrix as Matrix Market or .npz")
	case starts("%PDF-"):
		return "", errors.New("PDF files are not read; extract the text first")
	case starts("\xfd7zXZ"), starts("BZh") && bytes.Index(in.head, []byte("1AY&SY")) == 4:
		return "", errors.New("only gzip and zstd are decompressed; unpack it first")
	case bytes.Index(in.head[:min(len(in.head), 262)], []byte("ustar")) == 257:
		return "", errors.New("it is a tar archive; unpack it and name the folder")
	}
	return "", nil
}

// sniff chooses among the text formats by name, and then by content.
func (l *loader) sniff(in *stream) (Format, error) {
	if l.Want == WantRankings && looksLikePrefLib(in.head) {
		return PrefLib, nil
	}
	// Elsewhere a .toc is likelier to be a table of contents.
	if format := formatByName(in.path); format != "" && (format != PrefLib || l.Want == WantRankings || looksLikePrefLib(in.head)) {
		return format, nil
	}
	sample, err := in.sample(wholeLines)
	if err != nil {
		return "", err
	}
	var lines [][]byte
	for line := range bytes.Lines(sample.data) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			if lines = append(lines, line); len(lines) == 100 {
				break
			}
		}
	}
	switch {
	case len(lines) == 0:
		return Lines, nil
	case bytes.HasPrefix(bytes.ToLower(lines[0]), []byte(marketBanner)):
		return MatrixMarket, nil
	case strings.HasPrefix(plainName(in.path), "docword.") || looksLikeUCI(lines):
		return UCI, nil
	case looksLikeJSON(sample.data, lines[0]):
		return JSONLines, nil
	}
	if format := sniffPairs(lines); format != "" {
		return format, nil
	}
	return l.sniffTable(sample), nil
}

func looksLikeUCI(lines [][]byte) bool {
	if len(lines) < 4 {
		return false
	}
	for i, want := range []int{1, 1, 1, 3} {
		if len(bytes.Fields(lines[i])) != want {
			return false
		}
		if _, ok := parseSizes(firstWord(lines[i])); !ok {
			return false
		}
	}
	return true
}

func looksLikeJSON(sample, first []byte) bool {
	if first[0] != '{' && first[0] != '[' {
		return false
	}
	start := bytes.TrimLeft(sample, "[ \t\r\n")
	_, number := scanNumber(start, 0, '.')
	return json.Valid(first) || number > 0 && bytes.Count(sample[:len(sample)-len(start)], []byte("[")) == 2 ||
		bytes.HasPrefix(start, []byte("{")) && bytes.HasPrefix(bytes.TrimSpace(start[1:]), []byte(`"`))
}

// sniffPairs recognises lines of id:value pairs. They are LDA-C where the first
// field is nearly always their number, so that a damaged line is reported and
// does not turn the file into svmlight.
func sniffPairs(lines [][]byte) Format {
	var paired, counted int
	for _, line := range lines {
		line, _, _ = bytes.Cut(line, []byte{'#'})
		fields := slices.DeleteFunc(bytes.Fields(line), func(field []byte) bool { return bytes.HasPrefix(field, []byte("qid:")) })
		if len(fields) == 0 || len(fields) == 1 && bytes.IndexByte(fields[0], ':') < 0 {
			continue
		}
		if last := fields[len(fields)-1]; isPair(last) || len(fields) > 2 && isPair(fields[1]) && isPair(fields[len(fields)-2]) {
			paired++
		} else {
			paired -= 3
		}
		if n, end := scanIndex(fields[0], 0); end == len(fields[0]) && n == int64(len(fields)-1) {
			counted++
		}
	}
	switch {
	case paired <= 0:
		return ""
	case counted == paired || counted >= paired*9/10 && counted > 0:
		return LDAC
	}
	return SVMLight
}

func isPair(field []byte) bool {
	_, colon := scanIndex(field, 0)
	_, end := scanNumber(field, colon+1, '.')
	// No tool pads its values, but a time of day is padded.
	return colon > 0 && end > colon+1 && end == len(field) && field[colon] == ':' && (end != colon+3 || field[colon+1] != '0')
}

// sniffTable tells a table from prose with a document a line.
func (l *loader) sniffTable(sample block) Format {
	d, agreement := l.chooseDialect(sample, false)
	rows := d.sampleRows(sample)
	switch {
	case l.Text != "" || l.Views != nil || len(l.Columns) > 0 && d.separator != noSeparator:
		return CSV
	case l.Like != nil && Format(l.Like.Format) == Lines && !l.namesAColumn(rows):
		return Lines
	case d.separator == '\t' && agreement >= 0.9 && len(rows) > 1 && kindOf(rows, 0).filled > len(rows)/2: // not indented prose
		return TSV
	case d.separator != noSeparator && (l.namesAColumn(rows) || numericShare(rows) >= 0.5):
		return CSV
	case numericShare((&dialect{separator: ' '}).sampleRows(sample)) >= 0.6:
		return Spaced
	}
	return Lines
}

// namesAColumn reports whether one of the first rows has a cell that can hardly
// be anything but a column's name.
func (l *loader) namesAColumn(rows []sampleRow) bool {
	return slices.ContainsFunc(rows[:min(len(rows), 5)], func(row sampleRow) bool {
		return len(row.cells) > 1 && slices.ContainsFunc(row.cells, func(name string) bool { return l.isAskedFor(name) || isUsualName(name) })
	})
}

// numericShare returns the share of the cells below the first row that are numbers.
func numericShare(rows []sampleRow) float64 {
	var numbers, cells float64
	for _, row := range rows[min(len(rows)/2, 1):] {
		for _, cell := range row.cells {
			if cells++; looksNumeric(cell) {
				numbers++
			}
		}
	}
	return numbers / max(cells, 1)
}
