package supervised

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
)

func labelled(labels []string) *data.Set {
	return &data.Set{Corpus: data.NewCorpus(1, slices.Repeat([][]uint32{{0}}, len(labels))...), Labels: labels}
}

func counting(n int) (labels []string) {
	for i := range n {
		labels = append(labels, strconv.Itoa(i))
	}
	return labels
}

// readLabels returns the response, the classes and the rows' outputs as text, or the error.
func readLabels(labels []string, asked models.Response) string {
	c, err := newCoding(labelled(labels), asked)
	if err != nil {
		return err.Error()
	}
	truth, err := c.encode(labelled(labels))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %q %v", c.Response, c.Classes, truth)
}

func TestHowLabelsAreRead(t *testing.T) {
	for _, c := range []struct {
		labels []string
		asked  models.Response
		want   string
	}{
		{[]string{"b", "", "a", "NA"}, Auto, `class ["a" "b"] [[0 1] [] [1 0] []]`},
		{[]string{"EU", "NA"}, models.ClassResponse, `class ["EU" "NA"] [[1 0] [0 1]]`},
		{[]string{"+", "-", "none"}, Auto, `class ["+" "-" "none"] [[1 0 0] [0 1 0] [0 0 1]]`},
		{[]string{"10", "2.0", "2", "None"}, Auto, `class ["2" "10"] [[0 1] [1 0] [1 0] []]`},
		{[]string{"0.5", "1.5"}, Auto, `class ["0.5" "1.5"]`},
		{[]string{"Paris, Texas", "Rome"}, Auto, `class ["Paris, Texas" "Rome"]`},
		{[]string{"0.5", "-1e3", "nan", "2"}, Auto, `real [] [[0.5] [-1000] [] [2]]`},
		{counting(maxCodes), Auto, `class ["0" "1" "2"`},
		{counting(maxCodes + 1), Auto, "real"},
		{counting(maxCodes + 1), models.ClassResponse, "class"},
		{[]string{"1", "2"}, models.RealResponse, "real [] [[1] [2]]"},
		{[]string{"3,5", "1,250"}, models.RealResponse, "real [] [[3.5] [1.25]]"},
		{[]string{"a; b", "b|c, d", ";", ""}, Auto, `multilabel ["a" "b" "c, d"] [[1 1 0] [0 1 1] [0 0 0] []]`},
		{[]string{`['a', 'b']`, `["b"]`, "[]"}, Auto, `multilabel ["a" "b"] [[1 1] [0 1] [0 0]]`},
		{[]string{"1,2", "2"}, models.MultiLabelResponse, `multilabel ["1" "2"] [[1 1] [0 1]]`},

		{[]string{"", "NA"}, Auto, "no row has a label"},
		{[]string{"3,5", "4"}, Auto, `"3,5" could be a number with a decimal comma`},
		{[]string{"1,250", "4"}, models.RealResponse, `row 1: the label "1,250" is not a plain number`},
		{[]string{"1", "inf"}, models.RealResponse, `row 2: the label "inf"`},
		{append(counting(30), "c. 1990"), Auto, `most labels are numbers, but "c. 1990" is not`},
		{counting(MaxClasses + 1), models.ClassResponse, "501 classes"},
		{[]string{";"}, Auto, "0 classes"},
	} {
		if got := readLabels(c.labels, c.asked); !strings.Contains(got, c.want) {
			t.Errorf("%q as %s gives %s, not %s", c.labels, c.asked, got, c.want)
		}
	}
}

// Every class that is found is some row's, and a row of one class has exactly one.
func FuzzLabels(f *testing.F) {
	for _, seed := range []string{"a\nb\nNA", "1\n2.0\n2\n-", "a;b\n[c, 'd']\n|", "0.5\n1,5\n7"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		set := labelled(strings.Split(text, "\n"))
		c, err := newCoding(set, []models.Response{Auto, models.RealResponse, models.ClassResponse, models.MultiLabelResponse}[choice%4])
		if err != nil {
			return
		}
		must(t, c.validate())
		truth, err := c.encode(set)
		if c.Response == models.RealResponse {
			return
		}
		must(t, err)
		for j, name := range c.Classes {
			if !slices.ContainsFunc(truth, func(row []float64) bool { return row != nil && row[j] == 1 }) {
				t.Errorf("no row has the class %q", name)
			}
		}
		for r, row := range truth {
			if c.Response == models.ClassResponse && row != nil && !slices.Contains(row, 1) {
				t.Errorf("the label %q has no class", set.Labels[r])
			}
		}
	})
}
