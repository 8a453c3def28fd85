package models

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// Recommender is a model of ratings. Its Predict gives the columns
// "prediction", "sd" where it has an uncertainty, "known_user" and "known_item".
type Recommender interface {
	// Users returns the ids of the training users.
	Users() []string
	// Recommend returns pairs: for each user in turn, up to n items that they did
	// not rate in training, the best first.
	Recommend(ctx context.Context, backend kernels.Backend, users []string, n int) (*data.Set, error)
}

// CountUnknown returns how many of a set's rows have a user or an item that a model of ratings lacks.
func CountUnknown(model Model, set *data.Set) (rows int) {
	recommender, ok := model.(Recommender)
	r := set.Ratings
	if !ok || r == nil {
		return 0
	}
	users, items := among(r.Users, recommender.Users()), among(r.Items, model.Common().Schema.Columns)
	for row, user := range r.User {
		if !users[user] || r.Item != nil && !items[r.Item[row]] {
			rows++
		}
	}
	return rows
}

// among reports, for each id, whether it is a known one.
func among(ids, known []string) []bool {
	has := make(map[string]bool, len(known))
	for _, id := range known {
		has[id] = true
	}
	found := make([]bool, len(ids))
	for i, id := range ids {
		found[i] = has[id]
	}
	return found
}
