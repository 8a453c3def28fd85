package read

import (
	"bytes"
	"fmt"
	"math"
)

// pairRows is a block of an LDA-C or svmlight file: a row a line, each a first
// field and then id:value pairs.
type pairRows struct {
	*chunk
	rows   int
	labels []string
	// low and high bound the ids, and highLine is where the highest first occurs.
	low, high int64
	highLine  int
}

// readPairs reads a file whose lines parseLine parses.
func (l *loader) readPairs(in *stream, parseLine func(r *pairRows, line []byte, number int) error) (*part, error) {
	p := &part{open: true, lowest: math.MaxInt64}
	parse := func(b block) (r *pairRows, err error) {
		r = &pairRows{low: math.MaxInt64, high: -1}
		_, err = pack(func(c *chunk) error {
			r.chunk = c
			number := b.line
			for line := range bytes.Lines(b.data) {
				if line = bytes.TrimRight(line, "\r\n"); skipBlanks(line, 0) < len(line) {
					if err := parseLine(r, line, number); err != nil {
						return err
					}
				}
				number++
			}
			return nil
		})
		return r, err
	}
	err := eachBlock(l, in, wholeLines, parse, func(r *pairRows) error {
		r.base = p.rows
		p.rows += r.rows
		p.labels = append(p.labels, r.labels...)
		if p.lowest = min(p.lowest, r.low); int(r.high) >= p.cols {
			p.cols, p.widestLine = int(r.high)+1, r.highLine
		}
		return l.keep(p, r.chunk)
	})
	if err == nil {
		err = checkShape(int64(p.rows), int64(p.cols), p.entries+int64(p.rows))
	}
	return p, err
}

// addRow adds the pairs in line[i:] as a row, and returns how many there were.
func (r *pairRows) addRow(line []byte, i, number int) (pairs int64, err error) {
	for i = skipBlanks(line, i); i < len(line); pairs++ {
		id, colon := scanIndex(line, i)
		value, end := scanNumber(line, colon+1, '.')
		if colon == i || end == colon+1 || line[colon] != ':' || !finite(value) || end < len(line) && line[end] > ' ' {
			return 0, lineError(number, "expected id:value, found %s", quoteWord(line, i))
		}
		if id > r.high {
			if id >= maxSide {
				return 0, lineError(number, "id %d is over the limit of %d", id, maxSide-1)
			}
			r.high, r.highLine = id, number
		}
		r.low = min(r.low, id)
		r.add(uint32(r.rows), uint32(id), value)
		i = skipBlanks(line, end)
	}
	if r.odd != nil && r.oddLine == 0 {
		r.oddLine = number
	}
	r.rows++
	return pairs, nil
}

// readLDAC reads lines that give a number of distinct words and then that many
// id:count pairs, with ids from 0.
func (l *loader) readLDAC(in *stream) (*part, error) {
	p, err := l.readPairs(in, func(r *pairRows, line []byte, number int) error {
		start := skipBlanks(line, 0)
		promised, end := scanIndex(line, start)
		if end == start || end < len(line) && line[end] > ' ' {
			return lineError(number, "expected the number of distinct words, found %s", quoteWord(line, start))
		}
		pairs, err := r.addRow(line, end, number)
		if err == nil && pairs != promised {
			return lineError(number, "the line promises %d words but has %d: it is truncated, or the format is svmlight", promised, pairs)
		}
		return err
	})
	p.words = true
	return p, err
}

// readSVMLight reads lines of a label, an optional qid:N, index:value pairs and
// an optional comment.
func (l *loader) readSVMLight(in *stream) (*part, error) {
	return l.readPairs(in, func(r *pairRows, line []byte, number int) error {
		line, _, _ = bytes.Cut(line, []byte{'#'})
		i := skipBlanks(line, 0)
		if i == len(line) {
			return nil
		}
		label := firstWord(line[i:])
		if bytes.IndexByte(label, ':') >= 0 {
			label = nil // a multi-label row may have none
		}
		if i = skipBlanks(line, i+len(label)); bytes.HasPrefix(line[i:], []byte("qid:")) {
			i += len(firstWord(line[i:]))
		}
		r.labels = appendLabel(r.labels, label)
		_, err := r.addRow(line, i, number)
		return err
	})
}

func firstWord(b []byte) []byte {
	if n := bytes.IndexAny(b, " \t\r\n"); n >= 0 {
		return b[:n]
	}
	return b
}

// settleFirstIndex decides whether the svmlight inputs count their columns from
// 0, as scikit-learn does, or from 1, as other tools do.
func (l *loader) settleFirstIndex() error {
	var files []*part
	lowest, width := int64(math.MaxInt64), 0
	for _, p := range l.parts {
		if p.format == SVMLight {
			files, lowest, width = append(files, p), min(lowest, p.lowest), max(width, p.cols)
		}
	}
	if files == nil {
		return nil
	}
	first := 1
	switch {
	case l.FirstIndex == "1" && lowest == 0:
		return fmt.Errorf("%s: --first-index is 1, but id 0 is used", displayName(files[0].path))
	case l.FirstIndex != "":
		first = int(l.FirstIndex[0] - '0')
	case l.Like != nil && l.Like.Format == string(SVMLight):
		first = l.Like.FirstIndex
	case lowest == 0:
		first = 0
	case width <= len(l.vocab), l.vocab == nil && l.Like != nil && width <= max(l.Like.Width, l.Like.InputWidth):
		return fmt.Errorf("%s: its ids could start at 0, as scikit-learn writes them, or at 1; pass --first-index", displayName(files[0].path))
	}
	for _, p := range files {
		p.shift, p.cols = uint32(first), max(p.cols-first, 0)
	}
	if l.Like == nil {
		l.set.Schema.FirstIndex = first
	}
	return nil
}
