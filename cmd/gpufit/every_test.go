package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

// inputFor writes a small input that a model takes. It returns the model's name
// with the flags for its side data, and the arguments that name the input.
func (s *shell) inputFor(spec models.Spec) (model, input string) {
	model, input = spec.Name, "notes.csv"
	if generated, ok := map[models.Input][2]string{
		models.Numbers:  {"points.npy", "--rows 300 --cols 4"},
		models.Ratings:  {"ratings.csv", "--ratings 2000"},
		models.Rankings: {"rankings.csv", "--rows 200 --items 6"},
	}[spec.Input]; ok {
		input = generated[0]
		s.ok(fmt.Sprintf("bench %s %s -k 3 --write %s", model, generated[1], input))
	}
	return s.withSide(spec, input)
}

// withSide is inputFor for an input that exists.
func (s *shell) withSide(spec models.Spec, input string) (model, inputs string) {
	model = spec.Name
	if spec.Side.Has(models.SideTimes) {
		model += " --time " + s.writeYears()
	}
	if spec.Side.Has(models.SideLinks) {
		model += " --links " + s.writeLinks()
	}
	if spec.Side.Has(models.SideViews) {
		input = "one=" + input + " other=" + input
	}
	return model, input
}

// table reads a CSV file by the names of its columns.
func (s *shell) table(name string) (rows []map[string]string) {
	lines, err := csv.NewReader(strings.NewReader(s.read(name))).ReadAll()
	s.must(err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for c, cell := range line {
			row[lines[0][c]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// checkNumbering holds show, report and export to the components of the model
// file m, in its order. p.csv has predict's rows.
func (s *shell) checkNumbering(input string) {
	model, err := catalog.Load(s.path("m"))
	s.must(err)
	summary := model.Common().Summary
	noun := summary.Component

	var show shownModel
	if s.must(json.Unmarshal([]byte(s.ok("show m --json")), &show)); show.Model != model.Common().Model {
		s.Errorf("show names the model %q", show.Model)
	}
	const tables = "tables/"
	s.must(os.RemoveAll(s.path(tables)))
	s.ok("export m " + input + " -o " + tables)
	exported, typical := s.table(tables+"summary.csv"), s.table(tables+"typical.csv")
	s.ok("report m -o r.html")
	var page struct {
		Shares  []float64
		Typical [][]struct{ ID string }
	}
	embedded := regexp.MustCompile(`(?s)<script[^>]*type="application/json"[^>]*>(.*?)</script>`).FindStringSubmatch(s.read("r.html"))
	if embedded == nil {
		s.Fatal("the page holds no data")
	}
	s.must(json.Unmarshal([]byte(embedded[1]), &page))

	for k, share := range summary.Shares {
		number := strconv.Itoa(k)
		if c := show.Components[k]; c.Index != k || c.Share != share || exported[k][noun] != number ||
			exported[k]["share"] != strconv.FormatFloat(share, 'g', -1, 64) || page.Shares[k] != summary.Scree()[k] {
			s.Errorf("%s %d has the share %v; show gives %v, export %v and report %v", noun, k, share, c.Share, exported[k], page.Shares[k])
		}
		if len(summary.Typical[k]) == 0 {
			continue
		}
		want := summary.Typical[k][0].ID
		at := slices.IndexFunc(typical, func(row map[string]string) bool { return row[noun] == number })
		if got := []string{show.Components[k].Typical[0].ID, typical[at]["id"], page.Typical[k][0].ID}; !slices.Equal(got, []string{want, want, want}) {
			s.Errorf("the most typical row of %s %d is %s; show, export and report give %q", noun, k, want, got)
		}
	}
	if s.read(tables+"rows.csv") != s.read("p.csv") {
		s.Error("export's rows differ from predict's")
	}
}

// checkEmptyRow predicts notes.csv with one text replaced by words that no model
// knows. It must keep its row, with no leading component in the second column.
func (s *shell) checkEmptyRow(input string) {
	s.write("gap.csv", regexp.MustCompile(`(?m)^(n002,\w+,).*$`).ReplaceAllString(s.read("notes.csv"), "${1}zzz qqq"))
	s.ok("predict m " + strings.ReplaceAll(input, "notes.csv", "gap.csv") + " -o gap-rows.csv")
	rows, before := s.table("gap-rows.csv"), s.table("p.csv")
	if len(rows) != len(before) || fmt.Sprint(rows[2:]) != fmt.Sprint(before[2:]) {
		s.Fatal("the rows after an empty one have moved or changed")
	}
	if row := rows[1]; row["id"] != "n002" || row["tokens"] != "0" || row[strings.Split(s.read("p.csv"), ",")[1]] != "" || row["unknown_words"] == "0" {
		s.Errorf("a text of unknown words gives %v", row)
	}
}
