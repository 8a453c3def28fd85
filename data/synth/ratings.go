package synth

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Tastes describes ratings of a planted rank. A zero field takes its default.
type Tastes struct {
	// The defaults are 1,000,000 ratings, with a user for every 100 and an item for every 200, and a rank of 10.
	Ratings, Users, Items, Rank int
	// Noise is the standard deviation of a rating's error, where that of its
	// planted part is about 1.2. The default is 0.3.
	Noise float64
	Seed  uint64
}

// Resolve checks the sizes and fills in the defaults.
func (t *Tastes) Resolve() error {
	t.Ratings, t.Rank, t.Noise = cmp.Or(t.Ratings, 1_000_000), cmp.Or(t.Rank, 10), cmp.Or(t.Noise, 0.3)
	t.Users, t.Items = cmp.Or(t.Users, t.Ratings/100+1), cmp.Or(t.Items, t.Ratings/200+1)
	if err := cmp.Or(within("ratings", int64(t.Ratings), maxRows), within("factors", int64(t.Rank), 1000)); err != nil {
		return err
	}
	limit := min(MaxValues/int64(t.Rank+1), maxWords)
	return cmp.Or(within("users", int64(t.Users), limit), within("items", int64(t.Items), limit))
}

// Ratings draws pairs of a user and an item, some of them repeats, and rates
// each 3 + two biases + the product of two factors + noise. Items with low
// numbers are more popular. Users are named "u0", "u1", ..., and items "i0", "i1", ...
func Ratings(t Tastes) (*data.Set, error) {
	if err := t.Resolve(); err != nil {
		return nil, err
	}
	r := random.New(t.Seed, "synthetic ratings").Rand()
	users, items := data.NewDense(t.Users, t.Rank+1), data.NewDense(t.Items, t.Rank+1)
	for _, m := range []*data.Dense{users, items} {
		for i := range m.Values {
			m.Values[i] = float32(r.NormFloat64())
		}
	}
	out := &data.Ratings{Users: numbered("u", t.Users), Items: numbered("i", t.Items)}
	scale := 1 / math.Sqrt(float64(t.Rank))
	for range t.Ratings {
		user, item := r.IntN(t.Users), int(math.Pow(r.Float64(), 1.5)*float64(t.Items))
		u, v := users.Row(user), items.Row(item)
		value := 3 + float64(u[t.Rank]+v[t.Rank])/2 + t.Noise*r.NormFloat64()
		for k := range t.Rank {
			value += scale * float64(u[k]*v[k])
		}
		out.User, out.Item, out.Values = append(out.User, uint32(user)), append(out.Item, uint32(item)), append(out.Values, float32(value))
	}
	return &data.Set{Ratings: out, Schema: data.Schema{Columns: out.Items, Width: t.Items}}, nil
}

func writeRatings(w io.Writer, r *data.Ratings) error {
	out := csv.NewWriter(w)
	err := out.Write([]string{"user", "item", "rating"})
	for row := 0; row < len(r.User) && err == nil; row++ {
		err = out.Write([]string{r.Users[r.User[row]], r.Items[r.Item[row]], strconv.FormatFloat(float64(r.Values[row]), 'g', -1, 32)})
	}
	out.Flush()
	return out.Error()
}
