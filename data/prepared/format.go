// Package prepared stores a data set in a file that opens without parsing: its
// arrays are mapped into memory as they lie on disk.
//
// The file is a header, aligned sections, a JSON directory of the sections and
// a footer. docs/files.md describes it.
package prepared

import (
	"hash/crc32"
	"strconv"

	"github.com/gpufit/gpufit/data"
)

// Magic starts and ends every prepared corpus.
const Magic = "\x89GPUFITC"

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

const (
	headerSize = len(Magic) + 8     // Magic, the version
	footerSize = 8 + 4 + len(Magic) // the directory's size and checksum, Magic
	alignment  = 64
)

// The sections. A list of strings is two: its text, and name+endsSuffix.
const (
	tokensSection  = "tokens"
	offsetsSection = "offsets"
	indexSection   = "index"
	valuesSection  = "values"
	weightsSection = "weights"
	unknownSection = "unknown"
	endsSuffix     = ".ends"
)

// directory describes the set and says where its sections lie.
type directory struct {
	Rows   int         `json:"rows"`
	Schema data.Schema `json:"schema"`
	Image  *data.Image `json:"image,omitempty"`
	// Covariates are in the sections that covariateSection names.
	Covariates []data.CovariateColumn `json:"covariates,omitempty"`
	Sections   map[string]section     `json:"sections"`
}

type section struct {
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	CRC    uint32 `json:"crc32c"`
}

func covariateSection(i int) string { return "covariate " + strconv.Itoa(i) }

// stringLists returns the lists of strings in set that a file stores.
func stringLists(set *data.Set) map[string]*[]string {
	return map[string]*[]string{"vocabulary": &set.Schema.Columns, "ids": &set.IDs, "labels": &set.Labels, "times": &set.Times}
}

func checksum(crc uint32, b []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), b)
}
