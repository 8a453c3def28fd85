package read

// Format names a kind of input.
type Format string

// The formats, as --format spells them.
const (
	Folder       Format = "folder"   // a document a file
	Lines        Format = "lines"    // a document a line
	CSV          Format = "csv"      // cells between commas, semicolons, tabs or bars
	TSV          Format = "tsv"      // cells between tabs
	Spaced       Format = "spaced"   // numbers between runs of spaces
	XLSX         Format = "xlsx"     // an Excel workbook
	JSONLines    Format = "jsonl"    // an object a line
	Parquet      Format = "parquet"  // Apache Parquet
	UCI          Format = "uci"      // UCI bag of words
	LDAC         Format = "ldac"     // LDA-C bag of words
	SVMLight     Format = "svmlight" // svmlight and libsvm
	MatrixMarket Format = "mtx"      // Matrix Market
	TenX         Format = "10x"      // a Cell Ranger folder
	NPY          Format = "npy"      // a NumPy array
	NPZ          Format = "npz"      // a SciPy sparse matrix or a NumPy archive
	Image        Format = "image"    // PNG or JPEG
	Prepared     Format = "prepared" // the output of Prepare
)

// Formats lists every format.
func Formats() []Format {
	return []Format{Folder, Lines, CSV, TSV, Spaced, XLSX, JSONLines, Parquet, UCI, LDAC, SVMLight, MatrixMarket, TenX, NPY, NPZ, Image, Prepared}
}
