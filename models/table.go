package models

import "github.com/gpufit/gpufit/data"

// Tabulator is a model with results beyond its components, such as covariances
// or covariates' effects. The report shows its tables, and export writes them.
type Tabulator interface {
	Tables() []Table
}

// Table is a matrix with named rows and columns.
type Table struct {
	// Name is the stem of a file's name, such as "variances".
	Name string
	// Title says what the values are.
	Title string
	// Header says what the rows are, and then names each column.
	Header []string
	// Names has one entry for each row.
	Names  []string
	Values *data.Dense
	// Private keeps a table about people out of the report, which is made to be shared.
	Private bool
}

// Tables returns a model's own tables, if it has any.
func Tables(model Model) []Table {
	if t, ok := model.(Tabulator); ok {
		return t.Tables()
	}
	return nil
}
