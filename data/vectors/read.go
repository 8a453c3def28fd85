// Package vectors reads and writes word vectors in the text format of GloVe,
// word2vec and fastText: a word and its numbers on each line, after an optional
// line that gives the count of words and the dimension. Input may be compressed
// with gzip or zstd.
package vectors

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpufit/gpufit/internal/decompress"
)

// MaxDim is the largest dimension that is read.
const MaxDim = 1 << 14

const (
	maxLineBytes = 64 * MaxDim
	blanks       = " \t"
)

var errBinary = errors.New("it is not text; save binary word2vec or fastText vectors as text, and unpack a zip, first")

// entry is one line. Its bytes are valid until the next is read.
type entry struct {
	word, numbers []byte
	dim           int
}

// parse converts the numbers into dst, which holds dim.
func (e entry) parse(dst []float32) error {
	rest := e.numbers
	for i := e.dim - 1; i >= 0; i-- {
		var field []byte
		rest, field = cutLast(rest)
		x, err := strconv.ParseFloat(string(field), 32)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("%.30q is not a finite number, in a vector of %d", field, e.dim)
		}
		dst[i] = float32(x)
	}
	return nil
}

// cutLast splits off a line's last field. Only spaces and tabs part fields, since words hold other blanks.
func cutLast(line []byte) (rest, field []byte) {
	at := len(line)
	for at > 0 && line[at-1] != ' ' && line[at-1] != '\t' {
		at--
	}
	return bytes.TrimRight(line[:at], blanks), line[at:]
}

func isNumber(field []byte) bool {
	_, err := strconv.ParseFloat(string(field), 64)
	return err == nil
}

// header reads a first line of two whole numbers.
func header(line []byte) (count, dim int, ok bool) {
	first, second := cutLast(line)
	count, err1 := strconv.Atoi(string(bytes.TrimLeft(first, blanks)))
	dim, err2 := strconv.Atoi(string(second))
	return count, dim, err1 == nil && err2 == nil && count >= 0 && dim > 0
}

// numbersColumns recognises the header that pandas writes: 0, 1, 2 and so on, after a blank or "word".
func numbersColumns(line []byte) bool {
	rest := bytes.TrimPrefix(line, []byte("word"))
	fields := bytes.Fields(rest)
	for i, field := range fields {
		if string(field) != strconv.Itoa(i) {
			return false
		}
	}
	return len(fields) > 2 && (rest[0] == ' ' || rest[0] == '\t')
}

// dimension counts the numbers that end a line, leaving one field for the word.
func dimension(line []byte) (dim int) {
	for rest, field := cutLast(line); len(rest) > 0 && isNumber(field); rest, field = cutLast(rest) {
		dim++
	}
	return dim
}

// split takes the last dim fields as numbers and the rest, which may hold spaces, as the word.
func split(line []byte, dim int) (entry, error) {
	if word, numbers, _ := bytes.Cut(line, []byte{' '}); bytes.Count(line, []byte{' '}) == dim && bytes.IndexByte(line, '\t') < 0 {
		return entry{word, numbers, dim}, nil
	}
	word := line
	for n := range dim {
		// A word that is itself a space leaves nothing before the numbers.
		if word, _ = cutLast(word); len(word) == 0 && (n < dim-1 || line[0] != ' ') {
			return entry{}, fmt.Errorf("there are %d numbers where other vectors have %d", n, dim)
		}
	}
	if rest, last := cutLast(word); len(rest) > 0 && isNumber(last) && bytes.IndexByte(last, '.') >= 0 {
		return entry{}, fmt.Errorf("there are %d numbers where other vectors have %d", dimension(line), dim)
	}
	return entry{word, line[len(word):], dim}, nil
}

// scanner follows a file's lines.
type scanner struct {
	dim, entries int
	promised     int // by the header, or -1
}

func (s *scanner) take(line []byte, use func(entry) error) error {
	if s.dim == 0 {
		if bytes.IndexByte(line, '\r') >= 0 {
			return errors.New("its lines end in a carriage return alone; save it with Unix or Windows line endings")
		}
		if numbersColumns(line) {
			return nil
		}
		count, dim, isHeader := header(line)
		if !isHeader {
			count, dim = -1, dimension(line)
		}
		if s.promised, s.dim = count, dim; dim == 0 {
			return errors.New("expected a word and its numbers, with spaces between them")
		} else if dim > MaxDim {
			return fmt.Errorf("the dimension %d is over the limit of %d", dim, MaxDim)
		} else if isHeader {
			return nil
		}
	}
	e, err := split(line, s.dim)
	if err == nil && s.entries == 0 { // whether or not its word is wanted, to refuse other formats at once
		err = e.parse(make([]float32, s.dim))
	}
	if err != nil {
		return err
	}
	s.entries++
	return use(e)
}

// eachLine passes each line of a file that is not blank to use, without its trailing blanks.
func eachLine(ctx context.Context, r io.Reader, use func(number int, line []byte) error) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, _ := buffered.Peek(decompress.HeadBytes) // an error comes again at the next read
	content, err := decompress.Open(buffered, head)
	if err != nil {
		return err
	}
	if r = buffered; content != nil {
		defer func() { _ = content.Close() }()
		r = content
	}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimRight(lines.Bytes(), blanks+"\r")
		if err := errors.Join(ctx.Err(), lines.Err()); err != nil {
			return err
		} else if len(line) == 0 {
			continue
		}
		if err := use(number, line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is longer than the limit of %d KiB", maxLineBytes>>10)
	}
	return lines.Err()
}

// scan passes each vector of a file to use, and returns how many there were.
func scan(ctx context.Context, r io.Reader, use func(entry) error) (int, error) {
	var s scanner
	err := eachLine(ctx, r, func(number int, line []byte) error {
		if err := s.take(line, use); err != nil && s.entries == 0 && (!utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0) {
			return errBinary
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		return nil
	})
	switch {
	case err != nil:
		return 0, err
	case s.entries == 0:
		return 0, errors.New("it has no word vectors")
	case s.promised >= 0 && s.promised != s.entries:
		return 0, fmt.Errorf("the header promises %d vectors, but there are %d", s.promised, s.entries)
	}
	return s.entries, nil
}
