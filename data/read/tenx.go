package read

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var errNotTenX = errors.New("a 10x folder needs matrix.mtx, features.tsv or genes.tsv, and barcodes.tsv, plain or gzipped")

// tenXFiles returns a 10x matrix with its features and barcodes, if path is one.
// The three names may share a prefix, as GEO's do.
func tenXFiles(path string) []string {
	prefix, ok := strings.CutSuffix(strings.TrimSuffix(path, ".gz"), "matrix.mtx")
	if !ok {
		return nil
	}
	files := []string{path}
	for _, names := range [][]string{{"features.tsv.gz", "features.tsv", "genes.tsv.gz", "genes.tsv"}, {"barcodes.tsv.gz", "barcodes.tsv"}} {
		i := slices.IndexFunc(names, func(name string) bool { return isFile(prefix + name) })
		if i < 0 {
			return nil
		}
		files = append(files, prefix+names[i])
	}
	if path == prefix+"matrix.mtx.gz" && isFile(prefix+"matrix.mtx") {
		files[0] = prefix + "matrix.mtx" // an unpacked copy is the same matrix
	}
	return files
}

// readTenX reads a Cell Ranger matrix, with a row for each cell.
func (l *loader) readTenX(folder input) (*part, error) {
	features, err := l.readList(folder.files[1])
	if err != nil {
		return nil, err
	}
	barcodes, err := l.readList(folder.files[2])
	if err != nil {
		return nil, err
	}
	isBlank := func(line string) bool { return line == "" }
	features, barcodes = slices.DeleteFunc(features, isBlank), slices.DeleteFunc(barcodes, isBlank)
	p, err := l.readCells(folder.files[0], int64(len(features)), int64(len(barcodes)))
	if err != nil {
		return nil, err
	}
	p.ids = barcodes
	if l.several { // barcodes recur between samples
		sample := strings.TrimRight(filepath.ToSlash(folder.path[:strings.LastIndex(folder.path, "matrix.mtx")]), "/_.-")
		for i, barcode := range barcodes {
			barcodes[i] = sample + "/" + barcode
		}
	}
	if err := l.nameFeatures(p, features); err != nil {
		return nil, err
	}
	l.notice("%d cells and %d features", p.rows, p.cols)
	return p, nil
}

func (l *loader) readCells(path string, features, barcodes int64) (*part, error) {
	in, err := l.open(path)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := l.decode(in); err != nil {
		return nil, err
	}
	h, err := readMarketHeader(in)
	if err != nil {
		return nil, err
	}
	if h.transpose = h.rows == features && h.cols == barcodes; !h.transpose && (h.rows != barcodes || h.cols != features) {
		return nil, fmt.Errorf("the matrix is %d×%d, but there are %d features and %d barcodes", h.rows, h.cols, features, barcodes)
	}
	p, err := l.readMarketBody(in, h)
	if err != nil {
		return nil, err
	}
	return p, l.makeSparse(p)
}

// nameFeatures names the columns by their genes, with the id added where a name
// recurs, and keeps those of the wanted type.
func (l *loader) nameFeatures(p *part, features []string) error {
	const usual = "Gene Expression"
	wanted, uses := cmp.Or(l.FeatureType, usual), map[string]int{}
	var ids, kinds, others []string
	for _, line := range features {
		fields := append(strings.Split(line, "\t"), "", "")
		name, kind := cmp.Or(fields[1], fields[0]), cmp.Or(fields[2], usual)
		p.columns, ids, kinds = append(p.columns, name), append(ids, fields[0]), append(kinds, kind)
		uses[name]++
		if !strings.EqualFold(kind, wanted) && !slices.Contains(others, kind) {
			others = append(others, kind)
		}
	}
	for c, name := range p.columns {
		if uses[name] > 1 {
			p.columns[c] = name + "_" + ids[c]
		}
	}
	if others == nil || wanted == "all" || l.Like != nil && l.FeatureType == "" {
		return nil
	}
	var names []string
	places := dropAll(p.cols)
	for c, kind := range kinds {
		if strings.EqualFold(kind, wanted) {
			places[c], names = int32(len(names)), append(names, p.columns[c])
		}
	}
	if names == nil {
		return fmt.Errorf("no feature has the type %s; --feature-type can be \"all\", %s", quote(wanted), listOf(others, 10))
	}
	l.notice("kept the %s features and left out %s; see --feature-type", quote(wanted), listOf(others, 10))
	p.columns, p.cols = names, len(names)
	return l.repack(p, 1, places)
}
