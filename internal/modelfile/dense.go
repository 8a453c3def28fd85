package modelfile

import "github.com/gpufit/gpufit/data"

// PutDense stores a copy of a matrix.
func PutDense(f *File, name string, m *data.Dense) { Put(f, name, m.Values, m.Rows, m.Cols) }

// GetDense returns a copy of a matrix of the given shape, in which -1 matches any length.
func GetDense(f *File, name string, rows, cols int) (*data.Dense, error) {
	values, err := Get[float32](f, name, rows, cols)
	if err != nil {
		return nil, err
	}
	shape := f.Shape(name)
	return &data.Dense{Rows: shape[0], Cols: shape[1], Values: values}, nil
}

// GetFinite is GetDense for a matrix that may hold no infinity.
func GetFinite(f *File, name string, rows, cols int) (*data.Dense, error) {
	m, err := GetDense(f, name, rows, cols)
	if err != nil {
		return nil, err
	}
	return m, m.Validate()
}
