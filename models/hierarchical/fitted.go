package hierarchical

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nearest"
)

// fitted is the distinct training rows, with their clusters.
type fitted struct {
	*nearest.Rows
	labels []int32
	// known spares the training rows themselves a search.
	known func() catalogue
}

func newFitted(rows *nearest.Rows, labels []int32) *fitted {
	return &fitted{rows, labels, sync.OnceValue(func() catalogue {
		c := newCatalogue(rows.Points)
		for r := range labels {
			c.add(int32(r))
		}
		return c
	})}
}

// label gives each point the cluster of the nearest row, the earliest among equals.
func (f *fitted) label(ctx context.Context, backend kernels.Backend, points kernels.Points) ([]int32, error) {
	labels := make([]int32, points.Rows())
	var others []int32
	for r := range labels {
		if row, _ := f.known().find(points, int32(r)); row >= 0 {
			labels[r] = f.labels[row]
		} else {
			others = append(others, int32(r))
		}
	}
	if others == nil {
		return labels, nil
	}
	return labels, withRows(points, others, func(queries kernels.Points) error {
		found, err := f.Find(ctx, backend, queries, 1)
		if err != nil {
			return err
		}
		for i, row := range found.Rows {
			labels[others[i]] = f.labels[row]
		}
		return nil
	})
}

const labelsMember = "row_clusters"

func (f *fitted) encode(file *modelfile.File) {
	f.Encode(file)
	modelfile.Put(file, labelsMember, f.labels)
}

func decodeFitted(file *modelfile.File, clusters, cols int) (*fitted, error) {
	rows, err := nearest.Decode(file, cols)
	if err != nil {
		return nil, err
	}
	labels, err := modelfile.Get[int32](file, labelsMember, rows.Points.Rows())
	if err != nil {
		return nil, err
	}
	if slices.Min(labels) < 0 || int(slices.Max(labels)) >= clusters {
		return nil, errors.New("its rows are in clusters that it does not have")
	}
	return newFitted(rows, labels), nil
}

// Release frees what predicting has left on the backends.
func (m *Model) Release() error {
	if m.fitted == nil {
		return nil
	}
	return m.fitted.Release()
}
