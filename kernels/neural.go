package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// MaxBatch is the most rows in a mini-batch.
const MaxBatch = 1 << 14

// NeuralBackend runs the layers of neural networks on mini-batches of counts.
type NeuralBackend interface {
	// OpenNeural uploads counts, which must be valid, not negative and left
	// unchanged. A batch holds up to capacity rows of them.
	OpenNeural(counts *data.Sparse, capacity int) (NeuralRun, error)
}

// NeuralRun keeps weights, activations and gradients on its backend. Only
// Download waits for the work, so a failure may come back from a later call.
type NeuralRun interface {
	// NewTensor returns a row-major matrix of the values, which it may use in
	// place, or of zeros where they are nil. It lasts until Close.
	NewTensor(shape Shape, values []float32) (Tensor, error)
	// NewLayer returns a layer for inputs of the given shapes.
	NewLayer(spec LayerSpec, inputs []Shape) (Layer, error)

	// SetOrder lists the rows that batches are cut from, at most as many as the counts have.
	SetOrder(rows []int32) error
	// Select sets the batch that the layers work on.
	Select(batch Batch) error
	// Draw fills normals by NormalDraw and masks by MaskDraw. The backends share
	// their draws, so that their fits part by rounding alone.
	Draw(normals, masks Tensor, keep float32, key random.Key) error
	// Update makes one step of Adam.
	Update(step Adam) error
	Close() error
}

// Shape is the size of a tensor.
type Shape struct{ Rows, Cols int }

// Size returns the number of values.
func (s Shape) Size() int { return s.Rows * s.Cols }

// Validate checks a shape, and that values is nil or of that size.
func (s Shape) Validate(values []float32) error {
	if s.Rows < 1 || s.Cols < 1 || s.Rows > math.MaxInt64/8/s.Cols || values != nil && len(values) != s.Size() {
		return fmt.Errorf("a tensor of %d × %d cannot be made from %d values", s.Rows, s.Cols, len(values))
	}
	return nil
}

// Tensor is a row-major matrix on a backend.
type Tensor interface {
	Shape() Shape
	// View returns the values from offset on as a tensor that shares them. Like
	// a Go slice, it panics if they are out of range.
	View(offset int, shape Shape) Tensor
	// Memory returns the values where the host can reach them, and otherwise
	// their address on the device.
	Memory() (host []float32, device uintptr)
	// Upload, Download and CopyFrom move as many values as the tensor has.
	Upload(from []float32) error
	Download(to []float32) error
	CopyFrom(from Tensor) error
}

// CheckMove checks the length of the other side of an Upload, a Download or a CopyFrom.
func CheckMove(t Tensor, length int) error {
	if length != t.Shape().Size() {
		return fmt.Errorf("%d values do not fit a tensor of %v", length, t.Shape())
	}
	return nil
}

// Batch is the rows at places [Start, Start+Rows) of the order. A tensor with a
// row for each of them has the run's capacity, and its other rows mean nothing.
type Batch struct {
	Start, Rows int
	// Training normalises by the batch's own moments, and moves the running
	// moments towards them by the fraction Momentum. Otherwise the running moments
	// are used, and a row's result depends on that row alone.
	Training bool
	Momentum float32
	// DivergenceWeight multiplies LatentLayer's KL divergence.
	DivergenceWeight float32
}

// Validate checks the batch against the length of the order and the run's capacity.
func (b Batch) Validate(order, capacity int) error {
	if b.Start < 0 || b.Rows < 1 || b.Rows > capacity || b.Start > order-b.Rows {
		return fmt.Errorf("a batch of %d rows from place %d is outside an order of %d or a capacity of %d", b.Rows, b.Start, order, capacity)
	}
	return nil
}

// ValidateNeural checks the arguments of OpenNeural, but for the counts' values.
func ValidateNeural(counts *data.Sparse, capacity int) error {
	if counts.Rows() < 1 || counts.Rows() > math.MaxInt32 || counts.Cols < 1 || counts.Cols > math.MaxInt32 {
		return fmt.Errorf("a network cannot take %d rows of %d columns", counts.Rows(), counts.Cols)
	}
	if capacity < 1 || capacity > MaxBatch {
		return fmt.Errorf("a batch must have from 1 to %d rows, not %d", MaxBatch, capacity)
	}
	return nil
}

// ValidateOrder checks the argument of SetOrder.
func ValidateOrder(order []int32, rows int) error {
	if len(order) > rows {
		return fmt.Errorf("an order of %d is longer than the %d rows", len(order), rows)
	}
	for _, r := range order {
		if r < 0 || int(r) >= rows {
			return fmt.Errorf("the order has row %d of %d", r, rows)
		}
	}
	return nil
}

// NormalDraw returns a key's standard normal draw number i.
func NormalDraw(key random.Key, i int) float32 {
	return float32(math.Sqrt2 * math.Erfinv((float64(key.At(int64(i+2))>>41)+0.5)/(1<<22)-1))
}

// MaskDraw returns a key's dropout mask number i: 1/keep at probability keep, and otherwise 0.
func MaskDraw(key random.Key, i int, keep float32) float32 {
	if uint32(uint16(key.At(1).At(int64(i/4))>>(i%4*16))) < uint32(keep*(1<<16)) {
		return 1 / keep
	}
	return 0
}

// The constants of Adam (Kingma and Ba 2015).
const (
	AdamFirstDecay  = 0.9
	AdamSecondDecay = 0.999
	AdamEpsilon     = 1e-8
)

// Adam is one update of Weights, and of the moments First and Second.
type Adam struct {
	Weights, Gradient, First, Second Tensor
	// Mask, unless nil, multiplies Gradient, which may be changed by it. A weight
	// whose gradient has always been 0 does not move.
	Mask Tensor
	Rate float64
	// Step counts from 1.
	Step int
}

// Tensors checks the step, and lists its tensors in the order of the fields.
func (a Adam) Tensors() ([]Tensor, error) {
	all := []Tensor{a.Weights, a.Gradient, a.First, a.Second}
	if a.Mask != nil {
		all = append(all, a.Mask)
	}
	for _, t := range all {
		if t == nil || t.Shape() != a.Weights.Shape() || a.Step < 1 {
			return nil, errors.New("an update needs tensors of one shape, and a step from 1")
		}
	}
	return all, nil
}

// Corrected returns the numbers with which the update, bias corrections included,
// is w −= rate·m / (√v + epsilon).
func (a Adam) Corrected() (rate, epsilon float32) {
	root := math.Sqrt(1 - math.Pow(AdamSecondDecay, float64(a.Step)))
	return float32(a.Rate * root / (1 - math.Pow(AdamFirstDecay, float64(a.Step)))), float32(AdamEpsilon * root)
}
