package pmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Model is a fitted factorisation of ratings. Its columns are the items.
// Components holds the principal axes of the users' tastes: how much each
// item's rating rises with one standard deviation of each.
type Model struct {
	*models.Fitted
	// Tastes is users × components, in the order of Users, with unit variance.
	Tastes *data.Dense

	header
	sides [2]*posterior
	// seen lists each user's rated items in ascending order, as a document does its words.
	seen *data.Corpus
}

type header struct {
	units
	Method Method `json:"method"`
	// Noise is the variance of a standardised rating about the model's value.
	Noise float64 `json:"noise"`
}

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

// Users returns the ids of the training users.
func (m *Model) Users() []string { return m.sides[users].ids }

// rate returns the mean and the variance of the rating for a row of each side, with the mean not yet bounded.
func (m *Model) rate(user, item int) (mean, variance float64) {
	us, is := m.sides[users], m.sides[items]
	u, v, uVar, vVar := us.draws.Row(user), is.draws.Row(item), us.variances.Row(user), is.variances.Row(item)
	rank := len(uVar) - 1
	var sum, squares float64
	for at := 0; at < len(u); at += rank + 1 {
		value, spread := u[at+rank]+v[at+rank], uVar[rank]+vVar[rank]
		for k, a := range u[at : at+rank] {
			b := v[at+k]
			value += a * b
			spread += (a*a+uVar[k])*vVar[k] + b*b*uVar[k]
		}
		sum, squares = sum+float64(value), squares+float64(value)*float64(value)+float64(spread)
	}
	draws := float64(len(u) / (rank + 1))
	mean = sum / draws
	variance = max(squares/draws-mean*mean, 0) + m.Noise*float64(us.noise[user])*float64(is.noise[item])
	return m.Mean + m.Scale*mean, m.Scale * m.Scale * variance
}

// leading returns the component that adds most to a rating, or -1 where none adds anything.
func (m *Model) leading(user, item int) int32 {
	best, most := -1, float32(0)
	for k, taste := range m.Tastes.Row(user) {
		if part := taste * m.Components.Values[k*m.Components.Cols+item]; part > most {
			best, most = k, part
		}
	}
	return int32(best)
}

// Predict rates each pair, within the range of the training ratings. Except
// under MAP, "sd" is the standard deviation of the rating, noise included. An
// unknown user or item is taken as the average one, which leaves the other's
// bias, and has 0 under "known_user" or "known_item".
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, _ models.PredictOptions) (*models.Prediction, error) {
	if err := errors.Join(ctx.Err(), m.CheckColumns(set)); err != nil {
		return nil, err
	}
	r, n := set.Ratings, set.Rows()
	if len(r.Item) != n {
		return nil, errors.New("the input has users but no items to rate; name their column with --item")
	}
	p := &models.Prediction{Best: slices.Repeat([]int32{-1}, n)}
	means, spreads, known := make([]float64, n), make([]float64, n), [2][]float64{make([]float64, n), make([]float64, n)}
	parallel.Ranges(kernels.HostThreads(backend), n, 1024, func(_, lo, hi int) {
		for row := lo; row < hi; row++ {
			user, knownUser := m.sides[users].find(r.Users[r.User[row]])
			item, knownItem := m.sides[items].find(r.Items[r.Item[row]])
			mean, variance := m.rate(user, item)
			means[row], spreads[row] = min(max(mean, m.Low), m.High), math.Sqrt(variance)
			if known[users][row], known[items][row] = indicator(knownUser), indicator(knownItem); knownUser && knownItem {
				p.Best[row] = m.leading(user, item)
			}
		}
	})
	p.Columns = []models.Column{{Name: "prediction", Values: means}}
	if m.Method != MAP {
		p.Columns = append(p.Columns, models.Column{Name: "sd", Values: spreads})
	}
	p.Columns = append(p.Columns, models.Column{Name: "known_user", Values: known[users]}, models.Column{Name: "known_item", Values: known[items]})
	return p, nil
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Score returns the root mean squared and the mean absolute error of the rows
// that have a rating and, except under MAP, their mean log-density.
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	p, err := m.Predict(ctx, backend, set, models.PredictOptions{})
	if err != nil {
		return nil, err
	}
	var n, squares, sizes, logs float64
	for row, v := range set.Ratings.Values {
		if miss := float64(v) - p.Columns[0].Values[row]; !math.IsNaN(float64(v)) {
			n, squares, sizes = n+1, squares+miss*miss, sizes+math.Abs(miss)
			if sd := p.Columns[1].Values[row]; m.Method != MAP {
				logs -= math.Log(sd*math.Sqrt(2*math.Pi)) + miss*miss/(2*sd*sd)
			}
		}
	}
	if n == 0 {
		return nil, errors.New("the input has no ratings to score against; name their column with --value")
	}
	scores := []models.Score{{Name: "rmse", Value: math.Sqrt(squares / n), Minimize: true}, {Name: "mae", Value: sizes / n, Minimize: true}}
	if m.Method != MAP {
		scores = append(scores, models.Score{Name: "log_likelihood", Value: logs / n})
	}
	return scores, nil
}

// Tables lists each item's and each user's bias, which is how far their ratings
// with an average partner lie above the average pair's, and each user's tastes.
func (m *Model) Tables() []models.Table {
	ids := [2][]string{m.Users(), m.sides[items].ids}
	usual, _ := m.rate(len(ids[users]), len(ids[items]))
	byItem := models.Table{Name: "items", Title: "Items", Header: []string{"item", "bias", "ratings"}, Names: ids[items], Values: data.NewDense(len(ids[items]), 2)}
	for item := range ids[items] {
		mean, _ := m.rate(len(ids[users]), item)
		byItem.Values.Row(item)[0] = float32(mean - usual)
	}
	for _, item := range m.seen.Words {
		byItem.Values.Row(int(item))[1]++
	}
	byUser := models.Table{Name: "users", Title: "Users and their tastes", Private: true, Header: []string{"user", "bias", "ratings"}, Names: ids[users], Values: data.NewDense(len(ids[users]), 2+m.Size())}
	for k := range m.Size() {
		byUser.Header = append(byUser.Header, fmt.Sprintf("%s_%d", m.Summary.Component, k))
	}
	for user := range ids[users] {
		mean, _ := m.rate(user, len(ids[items]))
		copy(byUser.Values.Row(user), append([]float32{float32(mean - usual), float32(len(m.seen.Doc(user)))}, m.Tastes.Row(user)...))
	}
	return []models.Table{byItem, byUser}
}

// Encode stores the users, both sides' posteriors and which pairs were rated.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON("ratings", m.header)
	f.PutJSON("users", m.Users())
	modelfile.PutDense(f, "tastes", m.Tastes)
	modelfile.Put(f, "seen_offsets", m.seen.Offsets)
	modelfile.Put(f, "seen_items", m.seen.Words)
	for which, p := range m.sides {
		p.encode(f, sideNames[which])
	}
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	m, ids := &Model{Fitted: fitted, seen: data.NewCorpus(fitted.Schema.Width)}, [2][]string{items: fitted.Schema.Columns}
	if err := cmp.Or(f.GetJSON("ratings", &m.header), f.GetJSON("users", &ids[users])); err != nil {
		return nil, err
	}
	var errs [5]error
	m.Tastes, errs[0] = modelfile.GetDense(f, "tastes", len(ids[users]), m.Size())
	m.seen.Offsets, errs[1] = modelfile.Get[int64](f, "seen_offsets", len(ids[users])+1)
	m.seen.Words, errs[2] = modelfile.Get[uint32](f, "seen_items", -1)
	for which := range m.sides {
		m.sides[which], errs[3+which] = decodePosterior(f, sideNames[which], ids[which], m.Size()+1)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if m.Schema.Ratings == nil || !slices.Contains(methods, m.Method) || !(m.Scale > 0 && m.Noise > 0) || m.sides[users].draws.Cols != m.sides[items].draws.Cols {
		return nil, errors.New("its method, its units or its numbers of draws are not those of a model of ratings")
	}
	return models.Erase(m, m.seen.Validate())
}
