package eval

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// The expected values are from scikit-learn 1.9 (contingency_matrix,
// mutual_info_score, normalized_mutual_info_score) and SciPy's
// linear_sum_assignment, on the same rows.
func TestLabelsAgreeWithScikitLearn(t *testing.T) {
	for _, c := range []struct {
		rows, clusters, classes int
		want                    Agreement
	}{
		{1000, 7, 4, Agreement{0.744, 0.428, 0.8445478007123527, 0.317865568736405}},
		{500, 3, 11, Agreement{0.71, 0.71, 1.1672279133534118, 0.48370458270859246}},
		{5000, 40, 40, Agreement{0.6744, 0.6744, 1.6499644817681607, 0.5507137307238544}},
		{2, 1, 1, Agreement{1, 1, 0, 1}},
	} {
		clusters, labels := make([]int32, c.rows), make([]string, c.rows)
		for i := range clusters {
			k := (i*i/3 + i/7) % c.clusters
			class := k*3 + 1
			if i%3 == 0 {
				class = i * 7 / 5
			}
			clusters[i], labels[i] = int32(k), strconv.Itoa(class%c.classes)
		}
		got, err := Labels(clusters, labels)
		gap := math.Abs(got.Purity-c.want.Purity) + math.Abs(got.MatchedPurity-c.want.MatchedPurity) +
			math.Abs(got.ConditionalEntropy-c.want.ConditionalEntropy) + math.Abs(got.NMI-c.want.NMI)
		if err != nil || !(gap < 1e-12) {
			t.Errorf("got %+v, %v; want %+v", got, err, c.want)
		}
	}
}

func TestLabelsSkipUnlabelledRowsAndKeepUnassignedOnes(t *testing.T) {
	got, err := Labels([]int32{0, 0, 0, -1, -1}, []string{"a", "a", "", "a", "b"})
	if err != nil || got.Purity != 0.75 {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, labels := range [][]string{{""}, {"a", "b"}} {
		if _, err := Labels([]int32{0}, labels); err == nil {
			t.Errorf("the labels %q were accepted for one row", labels)
		}
	}
}

// bestByEnumeration tries every matching of rows to the columns not in used.
func bestByEnumeration(rows [][]Edge, used uint) float64 {
	if len(rows) == 0 {
		return 0
	}
	best := bestByEnumeration(rows[1:], used)
	for _, e := range rows[0] {
		if bit := uint(1) << e.Column; used&bit == 0 {
			best = max(best, e.Gain+bestByEnumeration(rows[1:], used|bit))
		}
	}
	return best
}

func TestMatchIsOptimal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, columns := make([][]Edge, rapid.IntRange(0, 7).Draw(t, "rows")), rapid.IntRange(0, 7).Draw(t, "columns")
		for r := range rows {
			for c := range columns {
				if gain := rapid.IntRange(0, 9).Draw(t, "gain"); gain > 0 {
					rows[r] = append(rows[r], Edge{c, float64(gain) / 7})
				}
			}
		}
		partners, total := Match(rows, columns)
		if want := bestByEnumeration(rows, 0); !(math.Abs(total-want) < 1e-9) {
			t.Fatalf("the total is %g, and the best is %g", total, want)
		}
		taken := map[int]bool{}
		for _, c := range partners {
			if c >= 0 && taken[c] {
				t.Fatalf("column %d is used twice in %v", c, partners)
			}
			taken[c] = true
		}
	})
}
