package read

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/gpufit/gpufit/data"
)

var nan = float32(math.NaN())

// cell is one value of a table. A source that already knows it as a number
// says so, and need not spell it unless its column has a role.
type cell struct {
	text     []byte
	value    float32
	isNumber bool
}

func isMissing(s string) bool { return data.IsMissing(s) }

// numberStyle is how a table spells its numbers.
type numberStyle struct {
	point byte
	// grouped allows the other mark between thousands. It is set only where the
	// decimal mark is certain.
	grouped bool
}

// parse reads a whole cell as a finite number.
func (s numberStyle) parse(b []byte) (float32, bool) {
	v, end := scanNumber(b, 0, s.point)
	if end != len(b) {
		b = s.plain(b)
		v, end = scanNumber(b, 0, s.point)
	}
	return v, end > 0 && end == len(b) && finite(v)
}

// plain returns a number without its padding and thousands separators.
func (s numberStyle) plain(b []byte) []byte {
	b = bytes.ReplaceAll(bytes.TrimSpace(b), []byte("−"), []byte("-"))
	whole, _, _ := bytes.Cut(b, []byte{s.point})
	separators := []string{" ", "\u00a0", "\u202f", "\u2009", "'", "’"}
	if s.grouped {
		separators = append(separators, string('.'+','-s.point))
	}
	for _, separator := range separators {
		if groups := bytes.Split(whole, []byte(separator)); areThousands(groups) {
			return append(bytes.Join(groups, nil), b[len(whole):]...)
		}
	}
	return b
}

func areThousands(groups [][]byte) bool {
	first := bytes.TrimLeft(groups[0], "+-")
	if len(groups) < 2 || len(first) < 1 || len(first) > 3 || first[0] == '0' {
		return false
	}
	for _, group := range groups[1:] {
		if len(group) != 3 {
			return false
		}
	}
	return true
}

// readings parses a cell with a decimal point and with a decimal comma.
func readings(s string) (asPoint, asComma, differ bool) {
	point, asPoint := numberStyle{'.', true}.parse([]byte(s))
	comma, asComma := numberStyle{',', true}.parse([]byte(s))
	return asPoint, asComma, point != comma
}

// looksNumeric reports whether a cell is meant as a number, even one that cannot
// be fitted as it stands, such as "inf", "12%" or "$5".
func looksNumeric(s string) bool {
	if _, end := scanNumber([]byte(s), 0, '.'); end == len(s) {
		return end > 0
	}
	if len(s) > 64 {
		return false
	}
	s = strings.TrimFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) || strings.ContainsRune("%()+-−", r)
	})
	if strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") {
		return true
	}
	if s == "" || s[0]-'0' > 9 && s[0] != '.' && s[0] != ',' { // which spares a word, such as item7, the readings
		return false
	}
	asPoint, asComma, _ := readings(s)
	return asPoint || asComma
}

// chooseStyle finds the decimal mark from the given columns of a table's sample.
func (l *loader) chooseStyle(t *table, columns []int) (numberStyle, error) {
	if l.Decimal != "" {
		return numberStyle{l.Decimal[0], true}, nil
	}
	var doubt error
	for _, row := range t.rows {
		for _, c := range columns {
			s := row.cell(c)
			if !strings.ContainsAny(s, ".,") {
				continue
			}
			switch asPoint, asComma, differ := readings(s); {
			case asPoint && !asComma:
				return numberStyle{'.', true}, nil
			case asComma && !asPoint:
				return numberStyle{',', true}, nil
			// The usual mark is the comma between semicolons, and otherwise the point.
			case asPoint && differ && doubt == nil && strings.Contains(s, ",") != (t.separator == ';'):
				doubt = fmt.Errorf("%s %d, column %s: the mark in %s could be decimal or for thousands; pass --decimal . or --decimal ,",
					t.unit, row.line, quote(t.names[c]), quote(s))
			}
		}
	}
	if mark := l.remembered().Decimal; doubt != nil && (mark == "." || mark == ",") {
		return numberStyle{mark[0], true}, nil
	}
	if t.separator == ';' {
		return numberStyle{point: ','}, doubt
	}
	return numberStyle{point: '.'}, doubt
}
