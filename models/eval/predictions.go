package eval

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/internal/num"
)

// Classification says how well probabilities predict known classes. The scores
// are scikit-learn's of the same names.
type Classification struct {
	// Accuracy is the fraction of rows that are wholly right.
	Accuracy float64
	// MacroF1 is the mean F1 of the classes that occur or are predicted.
	MacroF1 float64
	// LogLoss is in nats, with no probability taken as below 1e-15.
	LogLoss float64
	Brier   float64
	// Confusion has a row for each true class.
	Confusion [][]int
	// Calibration compares probabilities, in tenths, with how often they came true.
	Calibration []Bin
}

// Bin is a group of like predictions, with their mean and that of their outcomes.
type Bin struct {
	Predicted float64 `json:"predicted"`
	Observed  float64 `json:"observed"`
	Rows      int     `json:"rows"`
}

const (
	calibrationBins  = 10
	leastProbability = 1e-15
)

type bins [calibrationBins]Bin

func (b *bins) add(i int, predicted, observed float64) {
	bin := &b[min(max(i, 0), len(b)-1)]
	bin.Rows++
	bin.Predicted += (predicted - bin.Predicted) / float64(bin.Rows)
	bin.Observed += (observed - bin.Observed) / float64(bin.Rows)
}

func (b *bins) addProbability(p, observed float64) { b.add(int(p*calibrationBins), p, observed) }

func (b *bins) used() []Bin {
	return slices.DeleteFunc(b[:], func(bin Bin) bool { return bin.Rows == 0 })
}

// Classes scores rows that have one class each. A row of truth is 1 at its class
// and 0 elsewhere. One of zeros has a class that the model lacks: such rows are
// a further, last row of Confusion, whose columns are the predicted classes.
// Brier is summed over the classes, and halved for two. Calibration is that of
// the predicted class.
func Classes(probabilities, truth [][]float64) Classification {
	classes, rows := len(truth[0]), float64(len(truth))
	c := Classification{Confusion: table(classes+1, classes)}
	var calibration bins
	predicted := make([]int, classes+1)
	for r, p := range probabilities {
		best, class, given := floats.MaxIdx(p), slices.Index(truth[r], 1), floats.Dot(p, truth[r])
		if class < 0 {
			class = classes
		}
		c.Confusion[class][best]++
		predicted[best]++
		c.Accuracy += truth[r][best]
		c.LogLoss -= math.Log(max(given, leastProbability))
		c.Brier += max(floats.Dot(p, p)-2*given+1, 0)
		calibration.addProbability(p[best], truth[r][best])
	}
	var f1 macroF1
	for class, counts := range c.Confusion {
		right, actual := 0, 0
		for best, n := range counts {
			if actual += n; best == class {
				right = n
			}
		}
		f1.add(right, actual, predicted[class])
	}
	if slices.Max(c.Confusion[classes]) == 0 {
		c.Confusion = c.Confusion[:classes]
	}
	if classes == 2 {
		c.Brier /= 2
	}
	return c.finish(rows, rows, f1, calibration)
}

// LabelOutcomes names the columns of the Confusion of ManyLabels.
var LabelOutcomes = []string{"found", "missed", "wrongly given", "rightly left out"}

// ManyLabels scores rows that have any number of classes, each 1 or 0 in truth.
// A class is predicted at a probability above a half. LogLoss, Brier and
// Calibration are over every pair of a row and a class.
func ManyLabels(probabilities, truth [][]float64) Classification {
	classes, rows := len(truth[0]), float64(len(truth))
	c := Classification{Confusion: table(classes, len(LabelOutcomes))}
	var calibration bins
	for r, row := range probabilities {
		right := 1.0
		for class, p := range row {
			y, outcome := truth[r][class], 0
			if p <= 0.5 {
				outcome++
			}
			if y == 0 {
				outcome += 2
			}
			if c.Confusion[class][outcome]++; outcome == 1 || outcome == 2 {
				right = 0
			}
			c.LogLoss -= math.Log(max(y*p+(1-y)*(1-p), leastProbability))
			c.Brier += (p - y) * (p - y)
			calibration.addProbability(p, y)
		}
		c.Accuracy += right
	}
	var f1 macroF1
	for _, n := range c.Confusion {
		f1.add(n[0], n[0]+n[1], n[0]+n[2])
	}
	return c.finish(rows, rows*float64(classes), f1, calibration)
}

// finish turns sums into means.
func (c Classification) finish(rows, cases float64, f1 macroF1, calibration bins) Classification {
	c.Accuracy, c.LogLoss, c.Brier = c.Accuracy/rows, c.LogLoss/cases, c.Brier/cases
	c.MacroF1, c.Calibration = f1.sum/max(f1.classes, 1), calibration.used()
	return c
}

type macroF1 struct{ sum, classes float64 }

func (m *macroF1) add(right, actual, predicted int) {
	if actual+predicted > 0 {
		m.sum += 2 * float64(right) / float64(actual+predicted)
		m.classes++
	}
}

func table(rows, cols int) [][]int {
	t := make([][]int, rows)
	for r := range t {
		t[r] = make([]int, cols)
	}
	return t
}

// Regression says how well values are predicted.
type Regression struct {
	RMSE, MAE float64
	// R2 is the fraction of the variance that is explained, or NaN where there is none.
	R2 float64
	// Calibration has equal groups of rows, in the order of their predictions.
	Calibration []Bin
}

// Values scores predictions of a real response.
func Values(predicted, truth []float64) Regression {
	rows, order := float64(len(truth)), num.UpTo[int](len(truth))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(predicted[a], predicted[b]) })
	var calibration bins
	for i, r := range order {
		calibration.add(i*calibrationBins/len(order), predicted[r], truth[r])
	}
	out := Regression{
		RMSE: floats.Distance(predicted, truth, 2) / math.Sqrt(rows), MAE: floats.Distance(predicted, truth, 1) / rows,
		R2: math.NaN(), Calibration: calibration.used(),
	}
	if slices.Min(truth) < slices.Max(truth) {
		out.R2 = stat.RSquaredFrom(predicted, truth, nil)
	}
	return out
}
