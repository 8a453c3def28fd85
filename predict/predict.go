// Package predict writes a model's results for a whole input, one row for each
// input row and in order, as CSV, JSON Lines, a NumPy array or a picture.
package predict

import (
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"path/filepath"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// Format is a kind of output, named as its files' extension.
type Format string

// The formats. For ratings, a line is a user, an item and the model's own
// columns, and an array is the float64 predictions.
const (
	// CSV has the columns id, the leading component, the model's own columns,
	// tokens and unknown_words for text, and then one weight for each component.
	CSV Format = "csv"
	// JSONLines has the same fields, with the weights as one array.
	JSONLines Format = "jsonl"
	// NPY is the rows × components float32 weights or, for a model that only
	// assigns, each row's int32 component.
	NPY Format = "npy"
	// PNG is a picture with each pixel in its component's colour.
	PNG Format = "png"
)

// FormatOf returns the format that a file's extension names.
func FormatOf(path string) (Format, error) {
	switch format := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); format {
	case CSV, JSONLines, NPY, PNG:
		return format, nil
	}
	return "", fmt.Errorf("the name %s must end in .csv, .jsonl, .npy or .png", path)
}

// Job is a model, an input and what to find out about it.
type Job struct {
	Backend kernels.Backend
	Model   models.Model
	// Set has the model's columns; read it with the model's schema.
	Set     *data.Set
	Options models.PredictOptions
	// Progress, unless nil, is told the number of rows predicted so far.
	Progress func(rows int)
}

// Check says whether a model's results with these options suit the format. It
// needs no input.
func (f Format) Check(model models.Model, opts models.PredictOptions) error {
	if opts.Iterations < 0 {
		return fmt.Errorf("the number of inference passes must be positive, not %d", opts.Iterations)
	}
	if m := model.Common(); opts.TokenTopics && m.Summary.Component != "topic" {
		return fmt.Errorf("%s is not a topic model, so tokens have no topics", m.Model)
	}
	if opts.TokenTopics && f != CSV && f != JSONLines {
		return fmt.Errorf("a .%s file cannot hold tokens' topics: use .csv or .jsonl", f)
	}
	if opts.Fill {
		if err := f.checkFill(model); err != nil {
			return err
		}
	}
	if err := checkTop(model, opts.Top); err != nil {
		return err
	}
	if _, ok := model.(models.Painter); f == PNG && !ok {
		return fmt.Errorf("%s cannot draw a picture", model.Common().Model)
	}
	return nil
}

// Save writes to a file in the format that its extension names. A failure
// leaves the previous file whole.
func (j Job) Save(ctx context.Context, path string) error {
	format, err := FormatOf(path)
	if err != nil {
		return err
	}
	if err := j.check(format); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return j.write(ctx, w, format) })
}

// Write writes to w. The memory it takes does not grow with the number of rows,
// except for a picture.
func (j Job) Write(ctx context.Context, w io.Writer, format Format) error {
	if err := j.check(format); err != nil {
		return err
	}
	return j.write(ctx, w, format)
}

func (j Job) check(format Format) error {
	if err := format.Check(j.Model, j.Options); err != nil {
		return err
	}
	if format == NPY && j.lists() {
		return errors.New("a .npy file cannot hold lists of items or words: use .csv or .jsonl")
	}
	if format == PNG && j.Set.Image == nil {
		return errors.New("a .png can only be made of an input that is one picture")
	}
	return j.Model.Common().CheckInput(j.Set)
}

func (j Job) write(ctx context.Context, w io.Writer, format Format) error {
	if model, ok := j.Model.(models.Filler); ok && j.Options.Fill {
		if format == NPY {
			return j.writeFilledArray(ctx, w, model)
		}
		return j.writeFilledCells(ctx, w, model)
	}
	if model, ok := j.Model.(models.Recommender); ok {
		return j.writeRatings(ctx, w, format, model)
	}
	switch format {
	case CSV, JSONLines:
		return j.withLinks().each(ctx, newTable(w, j.Model.Common(), format).write)
	case NPY:
		return j.each(ctx, func(s slice) error { return writeArray(w, s, j.Set.Rows()) })
	case PNG:
		return j.paint(ctx, w)
	}
	return fmt.Errorf("there is no format %q", format)
}

// slice is some consecutive rows with their results.
type slice struct {
	*models.Prediction
	rows  *data.Set
	first bool
}

// each hands every slice to write, which runs while the next is predicted.
func (j Job) each(ctx context.Context, write func(slice) error) error {
	written, done := make(chan error, 1), 0
	written <- nil
	err := models.PredictSlices(ctx, j.Backend, j.Model, j.Set, j.Options, func(rows *data.Set, p *models.Prediction) error {
		if err := <-written; err != nil {
			written <- nil
			return err
		}
		s := slice{p, rows, done == 0}
		go func() { written <- write(s) }()
		if done += rows.Rows(); j.Progress != nil {
			j.Progress(done)
		}
		return nil
	})
	return errors.Join(err, <-written)
}

func writeArray(w io.Writer, s slice, rows int) error {
	var err error
	if s.Weights == nil {
		if s.first {
			err = npy.WriteHeader[int32](w, rows)
		}
		return errors.Join(err, npy.WriteValues(w, s.Best))
	}
	if s.first {
		err = npy.WriteHeader[float32](w, rows, s.Weights.Cols)
	}
	return errors.Join(err, npy.WriteValues(w, s.Weights.Values))
}

func (j Job) paint(ctx context.Context, w io.Writer) error {
	best, err := models.Assign(ctx, j.Backend, j.Model, j.Set)
	if err != nil {
		return err
	}
	picture, err := j.Model.(models.Painter).Paint(best, *j.Set.Image)
	if err != nil {
		return err
	}
	return png.Encode(w, picture)
}
