package read

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpufit/gpufit/internal/decompress"
	"github.com/gpufit/gpufit/internal/memory"
)

// headBytes is how much of a file is seen when its format and layout are chosen.
const headBytes = 256 << 10

// stream is an open, decompressed input.
type stream struct {
	io.Reader
	path string
	// head is the start of the content, and is all of it if short is set.
	head  []byte
	short bool
	// file and size are set where the content is a plain file on disk.
	file *os.File
	size int64
	// line is the number of the next line, once the stream is decoded as text.
	line  int
	lines *bufio.Reader
	// encoding is the one that the user named, and fitted that of the model's own input.
	encoding, fitted string
	closers          []func()
}

// open opens a file, or standard input for "-".
func (l *loader) open(path string) (*stream, error) {
	in := &stream{Reader: l.Stdin, path: path, line: 1}
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, cause(err)
		}
		in.Reader, in.closers = f, append(in.closers, func() { _ = f.Close() })
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			in.file, in.size = f, info.Size()
		}
	}
	if err := in.decompress(); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// cause strips the path from a file error, since Load names the file itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (in *stream) close() {
	for i := len(in.closers) - 1; i >= 0; i-- {
		in.closers[i]()
	}
}

func (in *stream) decompress() error {
	if err := in.look(); err != nil {
		return err
	}
	content, err := decompress.Open(in.Reader, in.head)
	if content == nil {
		return err
	}
	in.Reader, in.file, in.closers = content, nil, append(in.closers, func() { _ = content.Close() })
	return in.look()
}

var damaged = decompress.Damaged

// look fills head without consuming it.
func (in *stream) look() error { return in.lookAt(headBytes) }

func (in *stream) lookAt(size int) error {
	var head bytes.Buffer
	if err := roomFor("its first lines", size); err != nil {
		return err
	} else if size > headBytes {
		head.Grow(size + bytes.MinRead)
	}
	head.Grow(int(min(in.size, int64(size))) + bytes.MinRead)
	if _, err := head.ReadFrom(io.LimitReader(in.Reader, int64(size))); err != nil {
		return cause(err)
	}
	in.head, in.short = head.Bytes(), head.Len() < size
	if in.short {
		in.Reader = &head
	} else {
		in.Reader = io.MultiReader(&head, in.Reader)
	}
	return nil
}

// sample returns a copy of the whole records at the start of a text stream: at
// least 30 lines of them where the stream and the limit on a record allow.
func (in *stream) sample(whole func([]byte) int) (block, error) {
	for {
		b := block{in.head, 1}
		if !in.short {
			b.data = b.data[:whole(b.data)]
		}
		if b.data = bytes.Clone(b.data); len(b.data) > 0 && !bytes.HasSuffix(b.data, newline) {
			b.data = append(b.data, '\n')
		}
		lines := bytes.Count(b.data, newline)
		if in.short || lines >= 30 || lines >= 2 && len(b.data) >= 16<<20 {
			return b, in.checkText(b)
		}
		if len(in.head) >= maxRecordBytes {
			return b, errLongRecord(lines + 1)
		}
		if err := in.lookAt(4 * len(in.head)); err != nil {
			return b, err
		}
	}
}

// randomAccess serves the formats that are read from their end. A pipe or a
// compressed file is held in memory.
func (in *stream) randomAccess() (*io.SectionReader, error) {
	if in.file != nil {
		return io.NewSectionReader(in.file, 0, in.size), nil
	}
	all, err := in.readAll(math.MaxInt64)
	return io.NewSectionReader(bytes.NewReader(all), 0, int64(len(all))), err
}

// readAll returns the rest of the content, up to a limit, unless memory runs out.
func (in *stream) readAll(limit int64) ([]byte, error) {
	var pieces [][]byte
	for r, total := io.LimitReader(in, limit), 0; ; {
		piece, err := io.ReadAll(io.LimitReader(r, 16<<20))
		pieces, total = append(pieces, piece), total+len(piece)
		if err := cmp.Or(err, memory.CheckMachine("its unpacked content", int64(total))); err != nil {
			return nil, err
		} else if len(piece) == 0 {
			return slices.Concat(pieces...), nil
		}
	}
}

// charset returns the encoding with that name, or nil for UTF-8.
func charset(name string) (encoding.Encoding, error) {
	// Python and R spell some names with other punctuation.
	for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-"), strings.NewReplacer("-", "", "_", "").Replace(name)} {
		if e, err := htmlindex.Get(spelling); name == "" || e == unicode.UTF8 {
			return nil, nil
		} else if err == nil {
			return e, nil
		}
	}
	return nil, fmt.Errorf("unknown --encoding %q; some known names are utf-8, utf-16le, windows-1252, macintosh, shift_jis and gbk", name)
}

// fill reads until b is full, or returns io.EOF with what was left.
func (in *stream) fill(b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		var more int
		more, err = in.Read(b[n:])
		n += more
	}
	return n, err
}

var errNotText = errors.New("it is not text, or is UTF-16 with no byte-order mark, which needs --encoding utf-16le or utf-16be")

// decode turns the stream into UTF-8 whose lines end in line feeds.
func (l *loader) decode(in *stream) (err error) {
	var decoder transform.Transformer = transform.Nop
	in.fitted = l.remembered().Encoding
	if l.charset != nil {
		decoder, in.encoding = l.charset.NewDecoder(), l.Encoding
	}
	if decoder = unicode.BOMOverride(decoder); in.short { // as most files of a folder are
		in.head, _, err = transform.Bytes(decoder, in.head)
		in.Reader = bytes.NewReader(in.head)
	} else {
		in.Reader = transform.NewReader(bufio.NewReaderSize(in.Reader, 64<<10), decoder)
		err = in.look()
	}
	if err != nil {
		return err
	}
	// A stray NUL may sit in a document, but not this many.
	if start := in.head[:min(len(in.head), 4096)]; bytes.Count(start, []byte{0}) > min(len(start)/4, 8) {
		return errNotText
	}
	// Spreadsheets on macOS still offer lines that end in a lone carriage return.
	if bytes.Count(in.head, []byte{'\r'}) > 2*bytes.Count(in.head, newline) && !bytes.Contains(in.head, []byte("\r\n")) {
		in.Reader = returnsAsLineFeeds{in.Reader}
		return in.look()
	}
	return nil
}

type returnsAsLineFeeds struct{ io.Reader }

func (r returnsAsLineFeeds) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	for i, c := range b[:n] {
		if c == '\r' {
			b[i] = '\n'
		}
	}
	return n, err
}

// checkText refuses a block that did not decode.
func (in *stream) checkText(b block) error {
	if in.encoding != "" {
		if i := bytes.Index(b.data, []byte(string(utf8.RuneError))); i >= 0 {
			return b.errorAt(i, "the text cannot be decoded as %s; check --encoding", in.encoding)
		}
	}
	if utf8.Valid(b.data) {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(b.data[i:])
		if r == utf8.RuneError && size == 1 && in.fitted != "" {
			return b.errorAt(i, "byte 0x%02X is not UTF-8 text; the model's own input was read with --encoding %s, so pass that if this file is like it", b.data[i], in.fitted)
		} else if r == utf8.RuneError && size == 1 {
			return b.errorAt(i, "byte 0x%02X is not UTF-8 text; name the file's encoding with --encoding, such as windows-1252", b.data[i])
		}
		i += size
	}
}

// readLine returns the next line of a header, trimmed, or io.EOF.
func (in *stream) readLine() ([]byte, error) {
	if in.lines == nil {
		in.lines = bufio.NewReaderSize(in.Reader, 64<<10)
		in.Reader = in.lines
	}
	line, err := in.lines.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, lineError(in.line, "a header line is longer than the limit of 64 KiB")
	}
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	in.line++
	return bytes.TrimSpace(line), nil
}

// readList returns the lines of a file of words, labels or the like.
func (l *loader) readList(path string) (list []string, err error) {
	defer nameFile(&err, path)
	in, err := l.open(path)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := l.decode(in); err != nil {
		return nil, err
	}
	err = eachBlock(l, in, wholeLines, func(b block) (string, error) { return string(b.data), nil }, func(lines string) error {
		list = slices.Grow(list, strings.Count(lines, "\n")+1)
		for line := range strings.Lines(lines) {
			list = append(list, strings.Trim(line, " \r\n"))
		}
		return nil
	})
	return list, err
}

// nameFile puts a file's name before an error that has none.
func nameFile(err *error, path string) {
	if _, named := errors.AsType[fileError](*err); *err != nil && !named {
		*err = fileError{path, *err}
	}
}

type fileError struct {
	path string
	err  error
}

func (e fileError) Error() string {
	if e.path == "" {
		return e.err.Error()
	}
	return displayName(e.path) + ": " + e.err.Error()
}

func (e fileError) Unwrap() error { return e.err }

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
