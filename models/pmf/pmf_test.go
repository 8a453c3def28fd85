package pmf_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/read"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/realdata"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/pmf"
)

var (
	backend = cpu.New(0)
	methods = []pmf.Method{pmf.MAP, pmf.VB, pmf.Gibbs, pmf.Sparse, pmf.Robust}
)

func given[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func fit(tb testing.TB, set *data.Set, cfg pmf.Config) *pmf.Model {
	tb.Helper()
	return given(pmf.Fit(tb.Context(), backend, set, cfg))(tb)
}

func rmse(t *testing.T, m *pmf.Model, set *data.Set) float64 {
	return models.ScoreOf(given(m.Score(t.Context(), backend, set))(t), "rmse")
}

func columns(t *testing.T, m *pmf.Model, set *data.Set) map[string][]float64 {
	named := map[string][]float64{}
	for _, c := range given(m.Predict(t.Context(), backend, set, models.PredictOptions{}))(t).Columns {
		named[c.Name] = c.Values
	}
	return named
}

// split holds out every tenth row, from the given one.
func split(set *data.Set, first int) (training, held *data.Set) {
	var rows [2][]int
	for r := range set.Rows() {
		if r%10 == first {
			rows[1] = append(rows[1], r)
		} else {
			rows[0] = append(rows[0], r)
		}
	}
	return set.Pick(rows[0]), set.Pick(rows[1])
}

func movieLens(tb testing.TB) *data.Set {
	return given(read.Load(tb.Context(), []string{realdata.Path(tb, "movielens/ratings.csv.gz")}, read.Options{Want: read.WantRatings}))(tb)
}

// biasesAlone returns the RMSE of ridge-regularised biases, fitted by plain alternation.
func biasesAlone(training, held *data.Ratings) float64 {
	mean := 0.0
	for _, v := range training.Values {
		mean += float64(v) / float64(len(training.Values))
	}
	biases, places := [2][]float64{make([]float64, len(training.Users)), make([]float64, len(training.Items))}, [2][]uint32{training.User, training.Item}
	for round := range 40 {
		side := round % 2
		sums, counts := make([]float64, len(biases[side])), make([]float64, len(biases[side]))
		for r, v := range training.Values {
			sums[places[side][r]] += float64(v) - mean - biases[1-side][places[1-side][r]]
			counts[places[side][r]]++
		}
		for i, sum := range sums {
			biases[side][i] = sum / (counts[i] + 5)
		}
	}
	squares := 0.0
	for r, v := range held.Values {
		squares += math.Pow(float64(v)-mean-biases[0][held.User[r]]-biases[1][held.Item[r]], 2)
	}
	return math.Sqrt(squares / float64(len(held.Values)))
}

func TestMovieLens(t *testing.T) {
	training, held := split(movieLens(t), 9)
	baseline := biasesAlone(training.Ratings, held.Ratings)
	if math.Abs(baseline-0.886) > 0.001 {
		t.Fatalf("biases alone give an RMSE of %.4f", baseline)
	}
	// Far more factors than the data support must do no harm.
	for _, cfg := range []pmf.Config{{Method: pmf.MAP}, {Method: pmf.VB}, {Method: pmf.Gibbs}, {Method: pmf.Sparse}, {Method: pmf.Robust}, {Method: pmf.MAP, Rank: 30}} {
		got, limit := rmse(t, fit(t, training, cfg), held), map[bool]float64{true: 0.86, false: baseline - 0.005}[cfg.Method == pmf.Gibbs]
		if t.Logf("%s at rank %d: RMSE %.4f", cfg.Method, cfg.Rank, got); !(got <= limit) {
			t.Errorf("want at most %.4f", limit)
		}
	}
}

func planted(t *testing.T, rank int) *data.Set {
	return given(synth.Ratings(synth.Tastes{Ratings: 24_000, Users: 400, Items: 300, Rank: rank, Seed: uint64(rank)}))(t)
}

func TestSparseRecoversAPlantedRank(t *testing.T) {
	for _, rank := range []int{1, 4, 7} {
		for _, noise := range []float64{0.02, 0.1, 0.8} {
			set := given(synth.Ratings(synth.Tastes{Ratings: 20_000, Users: 300, Items: 200, Rank: rank, Noise: noise}))(t)
			if got := fit(t, set, pmf.Config{Rank: 14, Method: pmf.Sparse}).Size(); got != rank {
				t.Errorf("found %d factors of %d, under noise of %g", got, rank, noise)
			}
		}
	}
}

func TestRobustBeatsMAPUnderOutliers(t *testing.T) {
	for name, c := range map[string]struct {
		spoiled func(r *data.Ratings, row int) bool
		ratio   float64
	}{
		"erratic users and items": {func(r *data.Ratings, row int) bool { return r.User[row]%10 == 0 || r.Item[row]%15 == 0 }, 0.7},
		"scattered outliers":      {func(_ *data.Ratings, row int) bool { return row%50 == 0 }, 0.95},
	} {
		training, held := split(planted(t, 3), 0)
		noise := rand.New(rand.NewPCG(1, 2))
		for row := range training.Rows() {
			if c.spoiled(training.Ratings, row) {
				training.Ratings.Values[row] += 5 * float32(noise.NormFloat64())
			}
		}
		robust, plain := rmse(t, fit(t, training, pmf.Config{Rank: 3, Method: pmf.Robust}), held), rmse(t, fit(t, training, pmf.Config{Rank: 3, Method: pmf.MAP}), held)
		if t.Logf("%s: RMSE %.3f, and %.3f by map", name, robust, plain); !(robust < c.ratio*plain) {
			t.Errorf("%s: robust is not clearly better", name)
		}
	}
}

// On data from the model, errors in units of the predicted deviation have a variance of 1.
func TestPlantedRatingsAndTheirUncertainty(t *testing.T) {
	training, held := split(planted(t, 4), 0)
	for _, method := range methods {
		m := fit(t, training, pmf.Config{Rank: 4, Method: method})
		got := columns(t, m, held)
		// The penalty of map shrinks strong factors along with the noise.
		if e := rmse(t, m, held); !(e < map[bool]float64{true: 0.4, false: 0.35}[method == pmf.MAP]) {
			t.Errorf("%s: the RMSE is %.3f, for noise of 0.3", method, e)
		}
		squares := 0.0
		for row, sd := range got["sd"] {
			squares += math.Pow((float64(held.Ratings.Values[row])-got["prediction"][row])/sd, 2) / float64(held.Rows())
		}
		if (method == pmf.MAP) != (got["sd"] == nil) || method != pmf.MAP && !(math.Abs(squares-1) < 0.12) {
			t.Errorf("%s: the standardised errors have a variance of %.3f", method, squares)
		}
		for points, i := m.Summary.Curve.Points, 1; method != pmf.Gibbs && i < len(points); i++ {
			if points[i].Objective < points[i-1].Objective-1e-5 {
				t.Errorf("%s: the objective fell from %v to %v", method, points[i-1], points[i])
			}
		}
	}
}

func TestAnUnknownIDLeavesTheOthersBias(t *testing.T) {
	for _, method := range methods {
		cfg := pmf.Config{Rank: 2, Method: method}
		cfg.Iterations = 30
		m := fit(t, planted(t, 2), cfg)
		item, user := m.Tables()[0], m.Tables()[1]
		got := columns(t, m, data.NewRatings([]string{"?", user.Names[0], "?", user.Names[0]}, []string{"?", "?", item.Names[0], item.Names[0]}, nil))
		p, userBias, itemBias := got["prediction"], float64(user.Values.Values[0]), float64(item.Values.Values[0])
		if !slices.Equal(got["known_user"], []float64{0, 1, 0, 1}) || !slices.Equal(got["known_item"], []float64{0, 0, 1, 1}) {
			t.Errorf("%s: the marks are %v", method, got)
		}
		if math.Abs(p[0]-3) > 0.15 || math.Abs(p[1]-p[0]-userBias) > 1e-5 || math.Abs(p[2]-p[0]-itemBias) > 1e-5 {
			t.Errorf("%s: the predictions are %v, for biases of %g and %g", method, p, userBias, itemBias)
		}
		// The exported parts add up to the prediction; for a sampler, nearly.
		sum := p[0] + userBias + itemBias + float64(m.Tastes.Row(0)[0]*m.Components.Row(0)[0]+m.Tastes.Row(0)[1]*m.Components.Row(1)[0])
		if math.Abs(sum-p[3]) > map[bool]float64{true: 0.02, false: 1e-4}[method == pmf.Gibbs] {
			t.Errorf("%s: the parts give %g, and the prediction is %g", method, sum, p[3])
		}
		if sd := got["sd"]; sd != nil && !(sd[3] < 0.4 && sd[0] > 1) {
			t.Errorf("%s: the deviations are %v", method, sd)
		}
	}
}

func TestRecommendationsAreTheBestUnseenItems(t *testing.T) {
	set := given(synth.Ratings(synth.Tastes{Ratings: 2000, Users: 60, Items: 50, Rank: 2}))(t)
	cfg := pmf.Config{Rank: 2, Method: pmf.Gibbs}
	cfg.Iterations = 20
	m, r := fit(t, set, cfg), set.Ratings
	for _, user := range []string{"u0", "u7", "stranger"} {
		unseen := slices.Clone(m.Schema.Columns)
		for row := range r.User {
			if r.Users[r.User[row]] == user {
				unseen = slices.DeleteFunc(unseen, func(item string) bool { return item == r.Items[r.Item[row]] })
			}
		}
		want := columns(t, m, data.NewRatings(slices.Repeat([]string{user}, len(unseen)), unseen, nil))["prediction"]
		slices.Sort(want)
		slices.Reverse(want)
		for _, n := range []int{5, 1000} {
			if got := columns(t, m, given(m.Recommend(t.Context(), backend, []string{user}, n))(t))["prediction"]; !slices.Equal(got, want[:min(n, len(want))]) {
				t.Errorf("the top %d of %s are rated %v; want %v", n, user, got, want)
			}
		}
	}
}

func TestRepeatedPairsCountOnceWithTheirMean(t *testing.T) {
	var notices []string
	var cfg pmf.Config
	cfg.Notice = func(s string) { notices = append(notices, s) }
	once := data.NewRatings(strings.Fields("a a b b"), strings.Fields("x y x y"), []float32{2, 5, 1, 4})
	twice := data.NewRatings(strings.Fields("a a b b a"), strings.Fields("x y x y x"), []float32{1, 5, 1, 4, 3})
	if a, b := columns(t, fit(t, once, cfg), once), columns(t, fit(t, twice, cfg), once); !slices.Equal(a["prediction"], b["prediction"]) || len(notices) != 1 {
		t.Errorf("got %v and %v, with the notices %q", a, b, notices)
	}
}

func BenchmarkMovieLens(b *testing.B) {
	set := movieLens(b)
	for _, method := range methods {
		b.Run(string(method), func(b *testing.B) {
			for b.Loop() {
				fit(b, set, pmf.Config{Method: method})
			}
		})
	}
}
