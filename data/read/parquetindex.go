package read

import (
	"encoding/json"
	"strconv"
)

// rangeIndex is a column of evenly spaced whole numbers that pandas had as its
// index. A Parquet file has it only in its metadata.
type rangeIndex struct {
	Kind, Name  string
	Start, Step int64
}

// findRangeIndex returns the index in pandas' metadata, or nil unless it is a
// range with a name.
func findRangeIndex(metadata string) *rangeIndex {
	var pandas struct {
		Indexes []rangeIndex `json:"index_columns"`
	}
	// Any other index is listed as a string, which fails to decode.
	if json.Unmarshal([]byte(metadata), &pandas) != nil || len(pandas.Indexes) != 1 || pandas.Indexes[0].Kind != "range" || pandas.Indexes[0].Name == "" {
		return nil
	}
	return &pandas.Indexes[0]
}

func (x *rangeIndex) at(row int) string { return strconv.FormatInt(x.Start+int64(row)*x.Step, 10) }

// addTo makes the index, if there is one, a table's last column.
func (x *rangeIndex) addTo(t *table) {
	if x == nil {
		return
	}
	for r := range t.rows {
		row := &t.rows[r]
		row.cells = append(append(row.cells, make([]string, len(t.names)-len(row.cells))...), x.at(r))
	}
	t.names = append(t.names, x.Name)
}
