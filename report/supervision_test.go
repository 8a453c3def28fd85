package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/models/supervised"
)

// drawsPredictions opens a classifier's page with a held-out input, and a regression's with none.
func (b *browser) drawsPredictions(t *testing.T) {
	set := documents(t)
	for r := range set.Labels {
		set.Labels[r] = markup[r%2]
	}
	b.run("classes", fitSpec(t, supervised.MedLDASpec, set, 3), Options{Input: set.Slice(0, 20), Backend: cpu.New(0)}, func(*testing.T) {
		b.expect(`texts("#confusion td").reduce((sum, n) => sum + Number(n), 0)`, 20)
		b.expect(`texts("#class-topics .classes > div > b").sort()`, strings.Join([]string{min(markup[0], markup[1]), max(markup[0], markup[1])}, ","))
		b.expect(`document.querySelectorAll("#calibration .diagonal, #calibration .curve").length`, 2)
	})
	for r := range set.Labels {
		set.Labels[r] = fmt.Sprint(float64(r%7) / 2)
	}
	b.run("values", fitSpec(t, supervised.SLDASpec, set, 3), Options{}, func(*testing.T) {
		b.expect(`texts("#calibration dt")`, "rmse,mae,r2")
		b.expect(`document.querySelectorAll("#class-topics, #confusion, #labels").length`, 1)
	})
}
