package read

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/gpufit/gpufit/internal/memory"
)

const (
	// maxWorkbookBytes bounds a workbook's size when unpacked.
	maxWorkbookBytes = 4 << 30
	// A sheet or a list of strings above maxHeldXML is unpacked to a temporary file.
	maxHeldXML = 512 << 20
)

// guard turns a library's panic on a damaged file into an error.
func guard(err *error, kind string) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the %s data is damaged: %v", kind, cause)
	}
}

// sheet is one sheet of an open workbook.
type sheet struct {
	book *excelize.File
	name string
	// dates and flags mark the columns whose numbers are shown as dates, and as
	// TRUE or FALSE.
	dates, flags map[int]bool
	from1904     bool
	// scan gives the result of scanSheet.
	scan func() ([]string, error)
}

func (l *loader) readXLSX(in *stream) (_ *part, err error) {
	defer guard(&err, "workbook")
	file, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	var book *excelize.File
	archive, err := checkArchive(file)
	if err == nil {
		book, err = excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: maxHeldXML})
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as an .xlsx workbook: %w", err)
	}
	defer func() { _ = book.Close() }()
	s, rows, err := l.chooseSheet(book)
	if err != nil {
		return nil, err
	}
	// The sheet is verified while it is read. A fault in it explains more than what it led to.
	var id string
	for _, listed := range book.WorkBook.Sheets.Sheet {
		if listed.Name == s.name {
			id = listed.ID
		}
	}
	s.scan = sync.OnceValues(func() ([]string, error) { return scanSheet(l.ctx, archive, id) })
	go func() { _, _ = s.scan() }()
	p, err := l.readSheet(s, rows)
	_, fault := s.scan()
	return p, cmp.Or(fault, err)
}

// readSheet reads a sheet that starts with the given rows.
func (l *loader) readSheet(s *sheet, rows []sampleRow) (*part, error) {
	t, err := l.findTable(rows, "row")
	if err != nil {
		return nil, err
	}
	p, err := l.makePlan(t, XLSX)
	if err != nil {
		return nil, err
	}
	merged, err := s.mergedRoles(p)
	if err != nil {
		return nil, err
	}
	sink, b, cells := l.newSink(p), p.newBatch(0), make([]cell, len(t.names))
	err = s.each(true, func(row sampleRow) error {
		if row.line < t.first {
			return nil
		}
		s.spell(row)
		for c := range cells {
			text := []byte(row.cell(c))
			v, end := scanNumber(text, 0, '.')
			cells[c] = cell{text, v, end > 0 && end == len(text)}
		}
		merged.fill(cells, row.line)
		if b.addWritten(cells, row.line); b.err == nil && row.line%1024 > 0 {
			return nil
		}
		full := b
		b = p.newBatch(0)
		return cmp.Or(sink.use(full), l.mayGoOn())
	})
	if err == nil {
		err = sink.use(b)
	}
	return sink.finish(err)
}

// checkArchive verifies the sizes and checksums of a workbook's members, which
// excelize takes on trust.
func checkArchive(file *io.SectionReader) (*zip.Reader, error) {
	z, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, err
	}
	left, held := uint64(maxWorkbookBytes), file.Size()
	for _, member := range z.File {
		if member.UncompressedSize64 > left {
			return nil, fmt.Errorf("unpacked, it is over the limit of %d GiB", maxWorkbookBytes>>30)
		}
		left -= member.UncompressedSize64
		if name := strings.ToLower(member.Name); member.UncompressedSize64 <= maxHeldXML || !strings.HasPrefix(name, "xl/worksheets/sheet") && name != "xl/sharedstrings.xml" {
			held += 2 * int64(member.UncompressedSize64) // as it is, and parsed
		}
	}
	if err := memory.CheckMachine("the unpacked workbook", held); err != nil {
		return nil, err
	}
	for _, member := range z.File {
		content, err := member.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if err != nil {
			return nil, damaged("zip", err)
		}
	}
	return z, nil
}

// chooseSheet returns the sheet to read and its first rows.
func (l *loader) chooseSheet(book *excelize.File) (*sheet, []sampleRow, error) {
	names := book.GetSheetList()
	if l.Sheet != "" && findColumn(names, l.Sheet) < 0 {
		return nil, nil, fmt.Errorf("it has no sheet %s; its sheets are %s", quote(l.Sheet), listOf(names, 20))
	}
	wanted := l.Sheet
	if before := l.remembered().Sheet; wanted == "" && findColumn(names, before) >= 0 {
		wanted = before
	}
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return nil, nil, err
	}
	var best *sheet
	var bestRows []sampleRow
	for _, name := range names {
		if visible, _ := book.GetSheetVisible(name); wanted == "" && !visible || wanted != "" && !sameName(name, wanted) {
			continue
		}
		s := &sheet{book, name, map[int]bool{}, map[int]bool{}, properties.Date1904 != nil && *properties.Date1904, nil}
		rows, err := s.sample()
		if err != nil {
			return nil, nil, err
		}
		// A cover sheet is small beside the table that it introduces.
		if filledCells(rows) > 4*filledCells(bestRows) {
			best, bestRows = s, rows
		}
		if filledCells(bestRows) > 200 {
			break
		}
	}
	if best == nil {
		return nil, nil, errors.New("it is empty")
	}
	if l.Sheet == "" && len(names) > 1 {
		l.notice("reading the sheet %s, of %s; see --sheet", quote(best.name), listOf(names, 10))
	}
	return best, bestRows, nil
}

func filledCells(rows []sampleRow) (n int) {
	for _, row := range rows {
		n += row.extent()
	}
	return n
}

var errEnough = errors.New("enough rows")

// each visits the sheet's rows, with their values as stored or as shown.
func (s *sheet) each(stored bool, visit func(sampleRow) error) error {
	rows, err := s.book.Rows(s.name)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: stored})
		if err == nil {
			err = visit(sampleRow{cells, line})
		}
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Error()
}

var shownAsDate = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d[-/.]\d\d?[-/.]\d\d(\d\d)?\b|^\d\d?/\d{2,4}$|^\d{4}[-/]\d|\d:\d\d|\d[年月]|(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`)
})

// sample returns the first rows, all as wide as the widest, and finds the
// columns that are stored as numbers but shown as something else.
func (s *sheet) sample() (rows []sampleRow, err error) {
	width := 0
	err = s.each(true, func(row sampleRow) error {
		if width = max(width, len(row.cells)); len(row.cells) > 0 {
			rows = append(rows, row)
		}
		if len(rows) == sampleRows || len(rows) > 60 && len(rows)*width > 20*sampleRows {
			return errEnough
		}
		return nil
	})
	rest := rows
	err = cmp.Or(err, s.each(false, func(shown sampleRow) error {
		if len(rest) == 0 {
			return errEnough
		} else if rest[0].line != shown.line {
			return nil
		}
		for c, stored := range rest[0].cells {
			if text := shown.cell(c); text != stored && looksNumeric(stored) {
				s.flags[c] = s.flags[c] || text == "TRUE" || text == "FALSE"
				s.dates[c] = s.dates[c] || !looksNumeric(text) && shownAsDate().MatchString(text)
			}
		}
		rest = rest[1:]
		return nil
	}))
	for i := range rows {
		s.spell(rows[i])
		rows[i].cells = append(rows[i].cells, make([]string, width-len(rows[i].cells))...)
	}
	return rows, err
}

// spell rewrites a row's dates and truth values as text.
func (s *sheet) spell(row sampleRow) {
	for c, stored := range row.cells {
		if !s.dates[c] && !s.flags[c] {
			continue
		}
		x, err := strconv.ParseFloat(stored, 64)
		if err != nil {
			continue
		}
		if s.flags[c] {
			row.cells[c] = strings.ToUpper(strconv.FormatBool(x != 0))
		} else if t, err := excelize.ExcelDateToTime(x, s.from1904); err == nil {
			row.cells[c] = spellTime(t)
		}
	}
}

// spellTime writes a time as a date alone if it is midnight.
func spellTime(t time.Time) string {
	return strings.TrimSuffix(t.Format("2006-01-02 15:04:05.999999999"), " 00:00:00")
}
