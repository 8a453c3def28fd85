package eval_test

import (
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/models/eval"
)

// The scores are scikit-learn 1.9's.
func TestClassificationMatchesScikitLearn(t *testing.T) {
	for _, c := range []struct {
		got       eval.Classification
		scores    []float64
		confusion [][]int
		last      eval.Bin
	}{
		{
			eval.Classes([][]float64{{.7, .2, .1, 0}, {.1, .55, .35, 0}, {.3, .3, .4, 0}, {.75, .15, .1, 0}, {.05, .05, .9, 0}},
				[][]float64{{1, 0, 0, 0}, {0, 0, 1, 0}, {0, 0, 1, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}),
			[]float64{0.6, 0.4888889, 0.8650537, 0.545}, [][]int{{1, 0, 0, 0}, {1, 0, 0, 0}, {0, 1, 2, 0}, {0, 0, 0, 0}}, eval.Bin{Predicted: 0.9, Observed: 1, Rows: 1},
		},
		{
			eval.Classes([][]float64{{.8, .2}, {.1, .9}, {.4, .6}}, [][]float64{{1, 0}, {0, 1}, {1, 0}}),
			[]float64{0.6666667, 0.6666667, 0.4149316, 0.1366667}, [][]int{{1, 1}, {0, 1}}, eval.Bin{Predicted: 0.9, Observed: 1, Rows: 1},
		},
		{
			eval.ManyLabels([][]float64{{.9, .2}, {.6, .7}, {.1, .4}}, [][]float64{{1, 0}, {0, 1}, {0, 1}}),
			[]float64{0.3333333, 0.6666667, 0.4371868, 0.145}, [][]int{{1, 0, 1, 1}, {1, 1, 0, 1}}, eval.Bin{Predicted: 0.9, Observed: 1, Rows: 1},
		},
	} {
		g := c.got
		if !floats.EqualApprox([]float64{g.Accuracy, g.MacroF1, g.LogLoss, g.Brier}, c.scores, 1e-6) ||
			!reflect.DeepEqual(g.Confusion, c.confusion) || g.Calibration[len(g.Calibration)-1] != c.last {
			t.Errorf("got %+v, not %v, %v and %v", g, c.scores, c.confusion, c.last)
		}
	}
}

func TestAnUnknownClassIsAnErrorOfFiniteLoss(t *testing.T) {
	c := eval.Classes([][]float64{{1, 0}, {1, 0}}, [][]float64{{1, 0}, {0, 0}})
	if c.Accuracy != 0.5 || math.Abs(c.LogLoss-17.27) > 0.01 || !reflect.DeepEqual(c.Calibration, []eval.Bin{{Predicted: 1, Observed: 0.5, Rows: 2}}) {
		t.Errorf("got %+v", c)
	}
}

func TestRegressionMatchesScikitLearn(t *testing.T) {
	r := eval.Values([]float64{3, 2, 2}, []float64{6, 1, 2})
	if !floats.EqualApprox([]float64{r.RMSE, r.MAE, r.R2}, []float64{1.8257419, 1.3333333, 0.2857143}, 1e-6) || r.Calibration[2] != (eval.Bin{Predicted: 3, Observed: 6, Rows: 1}) {
		t.Errorf("got %+v", r)
	}
}
