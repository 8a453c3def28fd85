package models

import (
	"context"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// Recommender is a model of ratings. Its Predict gives the columns
// "prediction", "sd" where it has an uncertainty, "known_user" and "known_item".
type Recommender interface {
	// Recommend returns pairs: for each user in turn, up to n items that they did
	// not rate in training, the best first.
	Recommend(ctx context.Context, backend kernels.Backend, users []string, n int) (*data.Set, error)
}
