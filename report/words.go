package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

const (
	// relevanceSteps is the number of steps of the slider, from λ = 0 to 1.
	relevanceSteps = 20
	// The search knows the listed words and the searchWords most frequent ones.
	searchWords = 30_000
	// A word's homes are the up to maxHomes components that hold most of its
	// uses, each at least minHome of them.
	maxHomes = 6
	minHome  = 0.03
)

// words holds enough of each component's words for the page to rank them at
// every step of the slider as a ranking of the whole vocabulary would.
type words struct {
	Shown int `json:"shown"`
	Steps int `json:"steps"`
	// Terms are the words that the page knows, and ids index them. Overall is
	// each one's probability in the whole model, and Homes holds pairs of a
	// component and its percentage of the word's uses.
	Terms   []string  `json:"terms"`
	Overall []float32 `json:"overall"`
	Homes   [][]int   `json:"homes"`
	Lists   []list    `json:"lists"`
	// Views names the model's views, if it has any, and ViewOf gives each term's.
	// Probabilities are then within a view.
	Views  []string `json:"views,omitempty"`
	ViewOf []int    `json:"viewOf,omitempty"`
}

// list is some words or columns of one component, the leading one first.
type list struct {
	IDs    []int     `json:"ids"`
	Values []float32 `json:"values"`
}

// merge returns the words of both lists, the leading one first.
func (l list) merge(other list) list {
	ids, values, out := slices.Concat(l.IDs, other.IDs), slices.Concat(l.Values, other.Values), list{IDs: []int{}}
	for _, i := range eval.Top(values, len(values)) {
		out.IDs, out.Values = append(out.IDs, ids[i]), append(out.Values, values[i])
	}
	return out
}

// usage is the components as distributions over words. Negative weights count as 0.
type usage struct {
	*models.Fitted
	// bounds cut the words into views, and scales[v][k] makes component k's
	// weights sum to 1 in view v.
	bounds []int
	scales [][]float64
	// overall is the mean of the components, weighted by their shares.
	overall []float64
}

func newUsage(m *models.Fitted) *usage {
	u := &usage{Fitted: m, bounds: m.Schema.ViewBounds(), overall: make([]float64, m.Schema.Width)}
	for v := range len(u.bounds) - 1 {
		u.scales = append(u.scales, make([]float64, m.Size()))
		parallel.For(0, m.Size(), func(_, k int) {
			total := math.SmallestNonzeroFloat32
			for _, weight := range u.weights(k, v) {
				if weight > 0 {
					total += float64(weight)
				}
			}
			u.scales[v][k] = 1 / total
		})
	}
	u.eachUse(func(_, w int, use float64) { u.overall[w] += use })
	for w := range u.overall {
		u.overall[w] = max(u.overall[w], 1e-30) // for a word of components with no share
	}
	return u
}

func (u *usage) weights(k, view int) []float32 {
	return u.Components.Row(k)[u.bounds[view]:u.bounds[view+1]]
}

// eachUse visits the probability of each component with each word. Calls for
// one word come in order, on one goroutine.
func (u *usage) eachUse(visit func(k, w int, use float64)) {
	for v, scales := range u.scales {
		parallel.Ranges(0, u.bounds[v+1]-u.bounds[v], 2048, func(_, lo, hi int) {
			for k, share := range u.Summary.Shares {
				for i, weight := range u.weights(k, v)[lo:hi] {
					if weight > 0 {
						visit(k, u.bounds[v]+lo+i, share*scales[k]*float64(weight))
					}
				}
			}
		})
	}
}

// own returns a component's words in a view with their probabilities. Where more than
// shown words tie for its lowest weight they are left out: only smoothing gave
// them any.
func (u *usage) own(k, view, shown int) (columns []int, probabilities []float64) {
	weights := u.weights(k, view)
	floor, ties := weights[0], 0
	for _, weight := range weights {
		if weight < floor {
			floor, ties = weight, 0
		}
		if weight == floor {
			ties++
		}
	}
	if ties <= shown || floor < 0 {
		floor = 0
	}
	for w, weight := range weights {
		if weight > floor {
			columns, probabilities = append(columns, u.bounds[view]+w), append(probabilities, float64(weight)*u.scales[view][k])
		}
	}
	return columns, probabilities
}

// relevant lists the words that are among the shown most relevant at any step.
// Relevance is that of models.Fitted.TopWords.
func relevant(columns []int, probabilities, logOverall []float64, shown int) list {
	logs, scores := make([]float64, len(columns)), make([]float64, len(columns))
	for i, p := range probabilities {
		logs[i] = math.Log(p)
	}
	var kept []int
	for step := range relevanceSteps + 1 {
		for i, w := range columns {
			scores[i] = logs[i] - float64(step)/relevanceSteps*logOverall[w]
		}
		kept = append(kept, eval.Top(scores, shown)...)
	}
	slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(probabilities[b], probabilities[a]), a-b) })
	l := list{IDs: []int{}}
	for _, i := range slices.Compact(kept) {
		l.IDs, l.Values = append(l.IDs, columns[i]), append(l.Values, float32(probabilities[i]))
	}
	return l
}

// newWords also returns each component's profile, for the map.
func newWords(m *models.Fitted, shown int) (*words, []profile) {
	u := newUsage(m)
	logOverall := make([]float64, len(u.overall))
	for w, p := range u.overall {
		logOverall[w] = math.Log(p)
	}
	out := &words{Shown: shown, Steps: relevanceSteps, Lists: make([]list, m.Size())}
	profiles := make([]profile, m.Size())
	parallel.For(0, m.Size(), func(_, k int) {
		columns, probabilities := u.own(k, 0, shown)
		out.Lists[k] = relevant(columns, probabilities, logOverall, shown)
		for v := 1; v < len(u.scales); v++ {
			more, theirs := u.own(k, v, shown)
			out.Lists[k] = out.Lists[k].merge(relevant(more, theirs, logOverall, shown))
			columns, probabilities = append(columns, more...), append(probabilities, theirs...)
		}
		profiles[k] = newProfile(columns, probabilities, 4*shown)
	})
	out.index(u)
	return out, profiles
}

// index fills in the terms, the most frequent first, and turns the lists'
// columns into ids.
func (ws *words) index(u *usage) {
	listed, byFrequency := make([]bool, len(u.overall)), make([]int, len(u.overall))
	for _, l := range ws.Lists {
		for _, w := range l.IDs {
			listed[w] = true
		}
	}
	for w := range byFrequency {
		byFrequency[w] = w
	}
	slices.SortStableFunc(byFrequency, func(a, b int) int { return cmp.Compare(u.overall[b], u.overall[a]) })
	homes, ids := u.homes(), make([]int, len(u.overall))
	for _, name := range u.Schema.ViewNames() {
		ws.Views = append(ws.Views, plain.Line(name, maxName))
	}
	for rank, w := range byFrequency {
		if rank < searchWords || listed[w] {
			ids[w] = len(ws.Terms)
			term := u.Schema.Column(w)
			if ws.Views != nil {
				v, _ := slices.BinarySearch(u.bounds[1:], w+1)
				term, ws.ViewOf = strings.TrimPrefix(term, u.Schema.Views[v].Name+":"), append(ws.ViewOf, v)
			}
			ws.Terms = append(ws.Terms, plain.Line(term, maxName))
			ws.Overall, ws.Homes = append(ws.Overall, float32(u.overall[w])), append(ws.Homes, homes[w])
		}
	}
	for _, l := range ws.Lists {
		for i, w := range l.IDs {
			l.IDs[i] = ids[w]
		}
	}
}

func (u *usage) homes() [][]int {
	components, parts := make([][]int, len(u.overall)), make([][]float64, len(u.overall))
	u.eachUse(func(k, w int, use float64) {
		if use >= minHome*u.overall[w] {
			components[w], parts[w] = append(components[w], k), append(parts[w], use/u.overall[w])
		}
	})
	homes := make([][]int, len(u.overall))
	for w := range homes {
		homes[w] = []int{}
		for _, i := range eval.Top(parts[w], maxHomes) {
			homes[w] = append(homes[w], components[w][i], int(math.Round(100*parts[w][i])))
		}
	}
	return homes
}
