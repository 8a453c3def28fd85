package read

import (
	"bytes"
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

// readPairs reads a file whose lines parseLine parses, and returns its lowest id.
func (l *loader) readPairs(in *stream, parseLine func(r *pairRows, line []byte, number int) error) (p *part, low int64, err error) {
	p, low = &part{open: true}, math.MaxInt64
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
	err = eachBlock(l, in, wholeLines, parse, func(r *pairRows) error {
		r.base = p.rows
		p.rows += r.rows
		p.labels = append(p.labels, r.labels...)
		if low = min(low, r.low); int(r.high) >= p.cols {
			p.cols, p.widestLine = int(r.high)+1, r.highLine
		}
		return l.keep(p, r.chunk)
	})
	if err == nil {
		err = checkShape(int64(p.rows), int64(p.cols), p.entries+int64(p.rows))
	}
	return p, low, err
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
	r.rows++
	return pairs, nil
}

// readLDAC reads lines that give a number of distinct words and then that many
// id:count pairs, with ids from 0.
func (l *loader) readLDAC(in *stream) (*part, error) {
	p, _, err := l.readPairs(in, func(r *pairRows, line []byte, number int) error {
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
