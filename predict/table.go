package predict

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// blockValues is about how many numbers one goroutine formats at a time.
const blockValues = 1 << 15

// table writes slices as CSV or JSON Lines.
type table struct {
	w      io.Writer
	model  *models.Fitted
	format Format
	// blocks hold formatted rows, and are reused.
	blocks [][]byte

	// Of the slice in hand.
	slice
	columns []models.Column
	corpus  *data.Corpus
}

func newTable(w io.Writer, model *models.Fitted, format Format) *table {
	return &table{w: w, model: model, format: format, blocks: make([][]byte, 4*parallel.Threads(0))}
}

func (t *table) write(s slice) error {
	if err := t.take(s); err != nil {
		return err
	}
	appendRow := t.appendJSON
	if t.format == CSV {
		appendRow = t.appendCSV
	}
	width := 2 + len(t.columns)
	if s.Weights != nil {
		width += s.Weights.Cols
	}
	step := blockValues/width + 1
	for start := 0; start < len(s.Best); start += step * len(t.blocks) {
		rows := min(step*len(t.blocks), len(s.Best)-start)
		parallel.Ranges(0, rows, step, func(_, lo, hi int) {
			block := t.blocks[lo/step][:0]
			for r := start + lo; r < start+hi; r++ {
				block = appendRow(block, r)
			}
			t.blocks[lo/step] = block
		})
		for _, block := range t.blocks[:(rows+step-1)/step] {
			if _, err := t.w.Write(block); err != nil {
				return err
			}
		}
	}
	return nil
}

// take makes s the slice in hand, and writes the header before the first.
func (t *table) take(s slice) (err error) {
	t.slice, t.columns = s, append(t.columns[:0], s.Columns...)
	if t.model.Summary.Words {
		if !slices.ContainsFunc(t.columns, func(c models.Column) bool { return c.Name == "tokens" }) {
			t.columns = append(t.columns, models.Column{Name: "tokens", Values: models.Lengths(s.rows)})
		}
		unknown := make([]float64, len(s.Best))
		for r, n := range s.rows.Unknown {
			unknown[r] = float64(n)
		}
		t.columns = append(t.columns, models.Column{Name: "unknown_words", Values: unknown})
	}
	if s.TokenTopics != nil {
		t.corpus, err = s.rows.Tokens()
	}
	if err == nil && s.first && t.format == CSV {
		_, err = t.w.Write(t.header())
	}
	return err
}

func (t *table) header() []byte {
	component := t.model.Summary.Component
	line := plain.AppendCell([]byte("id,"), component)
	for _, column := range t.columns {
		line = plain.AppendCell(append(line, ','), column.Name)
	}
	for k := 0; t.Weights != nil && k < t.Weights.Cols; k++ {
		line = plain.AppendCell(append(line, ','), fmt.Sprintf("%s_%d", component, k))
	}
	if t.TokenTopics != nil {
		line = append(line, ",token_topics"...)
	}
	return append(line, '\n')
}

func (t *table) appendCSV(line []byte, r int) []byte {
	if t.rows.IDs == nil {
		line = t.appendRowNumber(line, r)
	} else {
		line = plain.AppendCell(line, t.rows.IDs[r])
	}
	if line = append(line, ','); t.Best[r] >= 0 {
		line = strconv.AppendInt(line, int64(t.Best[r]), 10)
	}
	for _, column := range t.columns {
		if line = append(line, ','); column.Texts != nil {
			line = plain.AppendCell(line, column.Texts[r])
		} else {
			line = appendNumber(line, column.Values[r], "")
		}
	}
	if t.Weights != nil {
		line = appendWeights(append(line, ','), t.Weights.Row(r), "")
	}
	if t.TokenTopics != nil {
		var pairs []byte
		for i, w := range t.corpus.Doc(r) {
			pairs = append(append(append(pairs, ' '), t.model.Schema.Column(int(w))...), ':')
			pairs = strconv.AppendInt(pairs, int64(t.topicsOf(r)[i]), 10)
		}
		line = plain.AppendCell(append(line, ','), strings.TrimPrefix(string(pairs), " "))
	}
	return append(line, '\n')
}

func (t *table) appendJSON(line []byte, r int) []byte {
	if line = append(line, `{"id":`...); t.rows.IDs == nil {
		line = append(t.appendRowNumber(append(line, '"'), r), '"')
	} else {
		line = appendString(line, t.rows.IDs[r])
	}
	if line = appendKey(line, t.model.Summary.Component); t.Best[r] >= 0 {
		line = strconv.AppendInt(line, int64(t.Best[r]), 10)
	} else {
		line = append(line, "null"...)
	}
	for _, column := range t.columns {
		if line = appendKey(line, column.Name); column.Texts != nil {
			line = appendString(line, column.Texts[r])
		} else {
			line = appendNumber(line, column.Values[r], "null")
		}
	}
	if t.Weights != nil {
		line = append(appendWeights(append(line, `,"weights":[`...), t.Weights.Row(r), "null"), ']')
	}
	if t.TokenTopics != nil {
		line = appendList(appendKey(line, "words"), t.corpus.Doc(r), func(line []byte, w uint32) []byte {
			return appendString(line, t.model.Schema.Column(int(w)))
		})
		line = appendList(appendKey(line, "token_topics"), t.topicsOf(r), func(line []byte, k uint16) []byte {
			return strconv.AppendInt(line, int64(k), 10)
		})
	}
	return append(line, "}\n"...)
}

// appendRowNumber is data.Set.ID for rows with no ids, without its allocation.
func (t *table) appendRowNumber(line []byte, r int) []byte {
	return strconv.AppendInt(line, int64(t.rows.FirstRow+r+1), 10)
}

func (t *table) topicsOf(r int) []uint16 {
	return t.TokenTopics[t.corpus.Offsets[r]:t.corpus.Offsets[r+1]]
}

func appendKey(line []byte, key string) []byte {
	return append(appendString(append(line, ','), key), ':')
}

func appendList[T any](line []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	line = append(line, '[')
	for i, item := range items {
		if i > 0 {
			line = append(line, ',')
		}
		line = appendItem(line, item)
	}
	return append(line, ']')
}

// appendString appends s as a JSON string.
func appendString(line []byte, s string) []byte {
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // any string can be marshalled
			return append(line, quoted...)
		}
	}
	return append(append(append(line, '"'), s...), '"')
}
