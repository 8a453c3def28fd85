package wasserstein

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

func TestNamesPlaceTheBins(t *testing.T) {
	for names, want := range map[string]string{
		"2|0.5|-1e1":                        "[2 0.5 -10]",
		"0,5|1|2,125":                       "[0.5 1 2.125]",
		"500|1,000|2,000":                   "[500 1000 2000]",
		"0-999|1,000-4,999|5,000+":          "[499.5 2999.5 7000.5]",
		"(0,100]|(100,200]|(200,1e+03]":     "[50 150 600]",
		"(-Inf,100]|(100,200]|(200,Inf]":    "[50 150 250]",
		"5 stars|1 star|2.5 stars":          "[5 1 2.5]",
		"0-4|100+|15-24|25 to 99|5–14":      "[2 138 19.5 62 9.5]",
		"(-10, 0]|(-inf, -10]|(0, 2.5]":     "[-5 -15 1.25]",
		"$10k - $20k|Under $10k|$20k or up": "[15 5 25]",
		"-4--2|-2-0|0-8":                    "[-3 -1 4]",
		"day-1|day-10|day-2":                "[1 10 2]",
		"30 min|1 hour|2 hours":             "[0 1 2]",
		"2020-11|2020-12|2021-01":           "[0 1 2]",
		"pixel_0_1|pixel_0_2|pixel_1_0":     "[0 1 2]",
		"<1|1|2":                            "[0 1 2]",
		"low|medium|high":                   "[0 1 2]",
		"A|B|C":                             "[0 1 2]",
		"1|2|3|All":                         `"All" is not`,
		"Agree|Disagree|Neutral":            "alphabetical",
	} {
		columns := strings.Split(names, "|")
		got, err := positionsOf(new(Config), &data.Set{Dense: data.NewDense(1, len(columns)), Schema: data.Schema{Columns: columns}})
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%s gives %v, %v, not %s", names, got, err, want)
		}
	}
}
