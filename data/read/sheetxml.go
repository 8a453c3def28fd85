package read

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// scanSheet verifies a sheet's XML, and returns its merged ranges, such as "A2:A5".
// excelize ends a sheet at the first fault without a word, and finds merged
// cells only by holding the whole sheet and comparing every two ranges.
func scanSheet(ctx context.Context, archive *zip.Reader, id string) (ranges []string, _ error) {
	content, err := openSheet(archive, id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	decoder := xml.NewDecoder(content)
	decoder.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		e, err := htmlindex.Get(name)
		if err != nil {
			return nil, err
		}
		return e.NewDecoder().Reader(r), nil
	}
	for ctx.Err() == nil {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return ranges, nil
		} else if err != nil {
			return nil, fmt.Errorf("the sheet is damaged, and a spreadsheet program may repair it: %w", err)
		}
		if element, ok := token.(xml.StartElement); ok && element.Name.Local == "mergeCell" {
			for _, attribute := range element.Attr {
				if attribute.Name.Local == "ref" {
					ranges = append(ranges, attribute.Value)
				}
			}
		}
	}
	return nil, ctx.Err()
}

// openSheet opens the member that the workbook's relationships give for an id.
func openSheet(archive *zip.Reader, id string) (io.ReadCloser, error) {
	name := func(member *zip.File) string {
		return strings.ToLower(path.Join("/", strings.ReplaceAll(member.Name, `\`, "/")))
	}
	for _, member := range archive.File {
		folder, list := path.Split(name(member))
		if !strings.HasPrefix(list, "workbook") || path.Base(folder) != "_rels" {
			continue
		}
		content, err := member.Open()
		if err != nil {
			return nil, err
		}
		var relations struct {
			Relationship []struct {
				ID     string `xml:"Id,attr"`
				Target string `xml:",attr"`
			}
		}
		if err := errors.Join(xml.NewDecoder(content).Decode(&relations), content.Close()); err != nil {
			return nil, damaged("workbook", err)
		}
		for _, r := range relations.Relationship {
			target := strings.ToLower(strings.ReplaceAll(r.Target, `\`, "/"))
			if !path.IsAbs(target) {
				target = path.Join(folder, "..", target)
			}
			if i := slices.IndexFunc(archive.File, func(m *zip.File) bool { return name(m) == path.Clean(target) }); r.ID == id && i >= 0 {
				return archive.File[i].Open()
			}
		}
	}
	return nil, damaged("workbook", fmt.Errorf("its sheet: %w", fs.ErrNotExist))
}
