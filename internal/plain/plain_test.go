package plain

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestCellDefusesFormulasAndNothingElse(t *testing.T) {
	for _, s := range []string{"=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "\ufeff=1", "＝1", "-", "-1e", "-1.2.3", "-e5", "-inf"} {
		if got := Cell(s); got != "'"+s {
			t.Errorf("Cell(%q) = %q", s, got)
		}
	}
	for _, s := range []string{"", " ", "-5", "+49", "-0.5", "-1E-3", "1234567890123456789", "-1234567890123456789", "007", "a=b", "é"} {
		if got := Cell(s); got != s {
			t.Errorf("Cell(%q) = %q", s, got)
		}
	}
}

func TestAppendCellIsReadBackByACSVReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringOf(rapid.RuneFrom([]rune("a1=-,;\" \t\né"))).Draw(t, "text")
		row, err := csv.NewReader(bytes.NewReader(append(AppendCell(nil, s), ",x\n"...))).Read()
		if err != nil || len(row) != 2 || row[0] != Cell(s) {
			t.Fatalf("%q came back as %q, %v", s, row, err)
		}
	})
}

func TestTerminalWriter(t *testing.T) {
	var screen strings.Builder
	if n, err := (TerminalWriter{&screen}).Write([]byte("a\x1b,b\n")); n != 5 || err != nil || screen.String() != "a�,b\n" {
		t.Errorf("got %q, %d, %v", screen.String(), n, err)
	}
}

func TestLine(t *testing.T) {
	if got, want := Line(" a\r\n\x1b[2Jb \u202ec\x9b  d ", 0), "a �[2Jb �c� d"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Line("héllo wörld", 7), "héllo w…"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		if line := Line(rapid.String().Draw(t, "text"), 20); strings.ContainsFunc(line, unicode.IsControl) || len([]rune(line)) > 21 {
			t.Fatalf("got %q", line)
		}
	})
}
