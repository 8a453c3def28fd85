package main

import (
	"fmt"
	"strings"
	"testing"
)

// writeYears writes a file that dates the rows of notes.csv, and returns its name.
func (s *shell) writeYears() string {
	var years strings.Builder
	for row := range strings.Count(s.read("notes.csv"), "\n") - 1 {
		fmt.Fprintln(&years, 2000+row%4)
	}
	s.write("years.txt", years.String())
	return "years.txt"
}

func TestDriftingWordsAreShownByPeriod(t *testing.T) {
	s := newShell(t)
	s.write("posts.csv", "text,date\n"+strings.Repeat("horse horse cart road,01/02/2020\ntruck truck fuel road,01/05/2020\n", 20))
	const fit = "fit dtm posts.csv -k 1 --iters 20 --max-df 1.0 --period month -o m"
	s.fails(1, fit, "--time")
	s.fails(1, fit+" --time date", "ambiguous")
	s.ok(fit + " --time date --date-order dmy")
	shown := strings.Join(strings.Fields(s.ok("show m --top 1")), " ")
	s.contains(shown, "2 empty", "2020-02 100.0% horse", "(no documents)", "2020-05 100.0% truck")
	s.contains(s.ok("show m --periods 2"), "2 of 4 periods")
	s.contains(s.ok("predict m posts.csv"), ",period,", ",2020-05,")
}
