package read

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// readJSON reads a record a line, or a JSON list of records.
func (l *loader) readJSON(in *stream) (*part, error) {
	unit := "line"
	if first, isList := jsonLayout(in); isList || first != nil && !json.Valid(first) && bytes.HasSuffix(first, []byte("{")) {
		unit = "record"
		in.Reader = &recordLines{decoder: json.NewDecoder(in.Reader), inList: isList}
		if err := in.look(); err != nil {
			return nil, err
		}
	}
	sample, err := in.sample(wholeLines)
	if err != nil {
		return nil, err
	}
	t, err := sampleJSON(sample, unit, l.betweenStrings())
	if err != nil {
		return nil, err
	}
	// A key that the user names may first appear further down.
	sampled := len(t.names)
	for _, name := range append([]string{l.ID, l.Label, l.Time, l.Text}, l.namedCovariates()...) {
		if !in.short && name != "" && findColumn(t.names, name) < 0 && !isFile(name) && !strings.Contains(name, ",") {
			t.names = append(t.names, name)
		}
	}
	named := len(t.names)
	for v, name := range l.viewNames() {
		if !in.short && findColumn(t.names, name) < 0 && (l.Like == nil || !l.Like.Views[v].Schema.Numbered) {
			t.names = append(t.names, name)
		}
	}
	if l.Like == nil { // A model's views may be absent.
		named = len(t.names)
	}
	p, err := l.makePlan(t, JSONLines)
	if err != nil && len(t.rows) == 1 && slices.ContainsFunc(t.names, func(name string) bool { return strings.Contains(name, "[1]") }) {
		return nil, errors.New(`it is one object with the rows inside it; save a record a line, as pandas does with orient="records", lines=True, or jq -c '.data[]'`)
	} else if err != nil {
		return nil, err
	}
	keys, sink := &jsonKeys{plan: p, between: l.betweenStrings(), places: positions(t.names), seen: make([]bool, len(t.names))}, l.newSink(p)
	if err := eachBlock(l, in, wholeLines, keys.parse, sink.use); err != nil {
		return nil, err
	}
	if c := slices.Index(keys.seen[sampled:named], false); c >= 0 {
		return nil, fmt.Errorf("no record has the key %s; the first ones have %s", quote(t.names[sampled+c]), listOf(t.names[:sampled], 20))
	}
	if keys.late != "" && p.numeric != nil {
		l.notice("keys that the first rows lack, such as %s, are not used", quote(keys.late))
	}
	return sink.finish(nil)
}

// jsonLayout returns the first line of a stream, and whether the stream is one
// list of all the records.
func jsonLayout(in *stream) (first []byte, isList bool) {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(in.head), newline)
	first = bytes.TrimSpace(first)
	return first, bytes.HasPrefix(first, []byte("[")) && (len(rest) == 0 || !json.Valid(first))
}

// recordLines rewrites a list of records, or indented ones, as a record a line.
type recordLines struct {
	decoder *json.Decoder
	inList  bool
	records int
	out     bytes.Buffer
}

func (r *recordLines) Read(b []byte) (int, error) {
	if r.out.Len() == 0 {
		if err := r.next(); errors.Is(err, io.EOF) && !r.inList {
			return 0, io.EOF
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, fmt.Errorf("the JSON ends early, after %d records: the file is truncated", r.records)
		} else if err != nil {
			return 0, fmt.Errorf("record %d: %w", r.records+1, err)
		}
	}
	return r.out.Read(b)
}

func (r *recordLines) next() error {
	if r.inList && r.decoder.InputOffset() == 0 {
		if _, err := r.decoder.Token(); err != nil {
			return err
		}
	}
	if r.inList && !r.decoder.More() {
		if _, err := r.decoder.Token(); err != nil {
			return err
		}
		r.inList = false
	}
	var record json.RawMessage
	if err := r.decoder.Decode(&record); err != nil {
		return err
	}
	r.records++
	err := json.Compact(&r.out, record)
	r.out.WriteByte('\n')
	return err
}

// keyName is the column of a flattened key. A record that is just a string has none.
func keyName(name []byte) string {
	if len(name) == 0 {
		return "text"
	}
	return view(name)
}

// maxSampleCells bounds the rows times the distinct keys of a JSON sample.
const maxSampleCells = 1 << 22

func sampleJSON(sample block, unit string, between byte) (*table, error) {
	t, places := &table{unit: unit}, map[string]int{}
	var row sampleRow
	s := jsonScanner{between: between, visit: func(name []byte, c cell) {
		place, ok := places[keyName(name)]
		if !ok && isUsualName(keyName(name)) {
			place = findColumn(t.names, keyName(name))
			ok = place >= 0
		}
		if !ok {
			place, t.names = len(t.names), append(t.names, strings.Clone(keyName(name)))
			places[t.names[place]] = place
		}
		row.cells = append(row.cells, make([]string, max(place+1-len(row.cells), 0))...)
		row.cells[place] = view(c.text)
	}}
	number := 0
	for line := range bytes.Lines(sample.data) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		row = sampleRow{line: number}
		if err := s.record(line); err != nil {
			return nil, fmt.Errorf("%s %d: %w", unit, number, err)
		}
		if t.rows = append(t.rows, row); len(t.rows) == sampleRows || len(t.rows)*len(t.names) > maxSampleCells {
			break
		}
	}
	if len(t.names) == 0 {
		return nil, errors.New("its first records are empty")
	}
	if len(t.rows) == 1 && len(t.names) > 2 && strings.HasSuffix(t.names[0], ".0") && strings.HasSuffix(t.names[1], ".1") {
		return nil, errors.New(`it is one object of columns; save a record a line, as pandas does with orient="records", lines=True`)
	}
	return t, nil
}

// jsonKeys parses blocks, and notes which keys they had.
type jsonKeys struct {
	plan    *plan
	places  map[string]int32
	between byte

	mutex sync.Mutex
	seen  []bool
	// late is the least of the keys with numbers that are no column.
	late string
}

func (k *jsonKeys) parse(b block) (*batch, error) {
	names := k.plan.names
	out := k.plan.newBatch(min(bytes.Count(b.data, newline), len(b.data)/len(names)))
	cells, seen, next, late := make([]cell, len(names)), make([]bool, len(names)), 0, ""
	s := jsonScanner{between: k.between, visit: func(name []byte, c cell) {
		// Keys nearly always come in the same order.
		if key := keyName(name); next >= len(names) || names[next] != key {
			place, ok := k.places[key]
			if next = int(place); !ok {
				next = k.inOtherCase(key)
			}
			if next < 0 {
				if next = 0; c.isNumber && (late == "" || key < late) {
					late = strings.Clone(key)
				}
				return
			}
		}
		cells[next], seen[next] = c, true
		next++
	}}
	if c := k.plan.role[roleLabel]; c >= 0 {
		s.labels = names[c]
	}
	number := b.line - 1
	for line := range bytes.Lines(b.data) {
		if number++; skipBlanks(line, 0) == len(line)-1 {
			continue
		}
		clear(cells)
		next = 0
		if err := s.record(line); err != nil {
			out.err = fmt.Errorf("%s %d: %w", k.plan.unit, number, err)
		}
		if out.add(cells, number); out.err != nil {
			break
		}
	}
	k.note(seen, late)
	return out, nil
}

// inOtherCase returns the text or role column that key names in another letter case, or -1.
func (k *jsonKeys) inOtherCase(key string) int {
	for _, columns := range [][]int{k.plan.text, k.plan.role[:], k.plan.covariates} {
		for _, c := range columns {
			if c >= 0 && strings.EqualFold(k.plan.names[c], key) {
				return c
			}
		}
	}
	return -1
}

func (k *jsonKeys) note(seen []bool, late string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for c := range seen {
		k.seen[c] = k.seen[c] || seen[c]
	}
	if late != "" && (k.late == "" || late < k.late) {
		k.late = late
	}
}
