package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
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
	s.fails(1, "fit dtm notes.csv -o m", "--time")
	s.ok(fit + " --date-order dmy")
	s.contains(s.ok("show m"), "2020-05")
	s.fails(1, fit+" --time date", "ambiguous")
	s.contains(s.ok(fit+" --time date --date-order dmy --memory 8G --topic-memory 3"), "3 tokens of a topic")
	shown := strings.Join(strings.Fields(s.ok("show m --top 1")), " ")
	s.contains(shown, "2 empty", "2020-02 100.0% horse", "(no documents)", "2020-05 100.0% truck")
	s.contains(s.ok("show m --periods 2"), "2 of 4 periods")
	s.contains(s.ok("predict m posts.csv"), ",period,", ",2020-05,")
	s.ok("export m posts.csv --to csv -o tables")
	s.contains(s.read("tables/by_time.csv"), "\n2020-02,20,1", "\n2020-05,20,1")
}

func TestNoCommandHidesACommonFlag(t *testing.T) {
	root := new(app).rootCommand()
	for commands := slices.Clone(root.Commands()); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		root.PersistentFlags().VisitAll(func(common *pflag.Flag) {
			if own := commands[0].Flags().Lookup(common.Name); own != nil && own != common {
				t.Errorf("%s has a --%s of its own", commands[0].CommandPath(), common.Name)
			}
		})
	}
}
