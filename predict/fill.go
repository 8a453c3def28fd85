package predict

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// checkFill says whether a model's estimates of missing cells suit the format.
func (f Format) checkFill(model models.Model) error {
	if _, ok := model.(models.Filler); !ok {
		return fmt.Errorf("%s does not fill in cells; tensor does", model.Common().Model)
	}
	if f != CSV && f != NPY {
		return errors.New("--fill writes the missing cells as .csv, or the whole array as .npy")
	}
	return nil
}

// writeFilledArray writes a dense input with its missing cells estimated. Several views lie side by side.
func (j Job) writeFilledArray(ctx context.Context, w io.Writer, model models.Filler) error {
	x := j.Set.Dense
	if x == nil {
		return errors.New("only an array can be filled in as .npy: list the cells that are wanted with no value, and write .csv")
	}
	values, shape := slices.Clone(x.Values), []int{x.Rows, x.Cols}
	if tensors := j.Set.Schema.Tensors; len(tensors) == 1 {
		shape = append(shape[:1], tensors[0].Sizes()...)
	}
	err := model.Fill(ctx, j.Backend, j.Set, func(cell data.Cell, value float32) error {
		values[int(cell.Row)*x.Cols+int(cell.Column)] = value
		return nil
	})
	if err != nil {
		return err
	}
	return npy.Write(w, values, shape...)
}

// writeFilledCells writes a line for each missing cell: its id, its view if there
// are several, a level under each mode that the view has, and its estimate.
func (j Job) writeFilledCells(ctx context.Context, w io.Writer, model models.Filler) error {
	tensors, header := j.Set.Schema.AsTensors(j.Set.Cols()), []string{"id"}
	if len(tensors) > 1 {
		header = append(header, "view")
	}
	lead, places := len(header), make([][]int, len(tensors))
	for v, t := range tensors {
		for _, mode := range t.Modes {
			if !slices.Contains(header[lead:], mode.Name) {
				header = append(header, mode.Name)
			}
			places[v] = append(places[v], lead+slices.Index(header[lead:], mode.Name))
		}
	}
	out, cells := bufio.NewWriter(w), make([]string, len(header))
	writeLine := func(cells []string, last string) error {
		line := out.AvailableBuffer()
		for _, cell := range cells {
			line = append(plain.AppendCell(line, cell), ',')
		}
		_, err := out.Write(append(append(line, last...), '\n'))
		return err
	}
	if err := writeLine(header, "value"); err != nil {
		return err
	}
	var levels [data.MaxModes]uint32
	err := model.Fill(ctx, j.Backend, j.Set, func(cell data.Cell, value float32) error {
		v, column := 0, int(cell.Column)
		for ; column >= tensors[v].Width(); v++ {
			column -= tensors[v].Width()
		}
		t := &tensors[v]
		clear(cells)
		cells[lead-1] = t.Name
		cells[0] = j.Set.ID(int(cell.Row))
		t.Fibre(levels[:len(t.Modes)], column)
		for m, mode := range t.Modes {
			cells[places[v][m]] = mode.Level(int(levels[m]))
		}
		return writeLine(cells, strconv.FormatFloat(float64(value), 'g', -1, 32))
	})
	return errors.Join(err, out.Flush())
}
