package supervised

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

const (
	// MaxClasses is the most classes of a model.
	MaxClasses = 500
	// maxCodes is the most distinct whole numbers that are taken for classes unasked.
	maxCodes = 20
	// maxValue bounds a real label, so that its tables fit float32.
	maxValue = 1e30
)

// Coding says how a model reads labels.
type Coding struct {
	Response models.Response `json:"response"`
	// Classes are in the order of the model's outputs. A real response has none.
	Classes []string `json:"classes,omitempty"`
	// Separators are the characters between the classes of a list.
	Separators string `json:"separators,omitempty"`
	// DecimalComma says that a real label is spelled like 3,5.
	DecimalComma bool `json:"decimal_comma,omitempty"`
}

// Outputs returns the number of values that are predicted for a row.
func (c *Coding) Outputs() int { return max(len(c.Classes), 1) }

// String says what the labels were taken to be.
func (c *Coding) String() string {
	switch {
	case c.Response == models.RealResponse:
		return "real numbers"
	case c.Response == models.MultiLabelResponse:
		return fmt.Sprintf("lists from %d classes", len(c.Classes))
	case len(c.Classes) == 1:
		return "a single class, so there is nothing to tell apart"
	}
	return fmt.Sprintf("%d classes", len(c.Classes))
}

func (c *Coding) number(label string) (float64, bool) {
	if label = strings.Replace(label, "−", "-", 1); c.DecimalComma {
		label = strings.Replace(label, ",", ".", 1)
	}
	v, err := strconv.ParseFloat(label, 64)
	return v, err == nil && math.Abs(v) <= maxValue
}

func isBracketed(label string) bool {
	return strings.HasPrefix(label, "[") && strings.HasSuffix(label, "]")
}

// split returns the classes that a label names. A list may be as Python prints one.
func (c *Coding) split(label string) (names []string) {
	if c.Response != models.MultiLabelResponse {
		return []string{label}
	}
	separators, padding := c.Separators, " \t"
	if isBracketed(label) {
		label, separators, padding = label[1:len(label)-1], separators+",", padding+`'"`
	}
	for name := range strings.FieldsFuncSeq(label, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if name = strings.Trim(name, padding); name != "" {
			names = append(names, name)
		}
	}
	return names
}

var wholeAsReal = regexp.MustCompile(`^(-?\d+)\.0+$`)

// classKey makes 3.0 the class 3: pandas writes it so in a column with gaps.
func classKey(name string) string { return wholeAsReal.ReplaceAllString(name, "$1") }

// classWords mean "no value" among numbers, but are likely classes among words.
var classWords = []string{"none", "nat", "-", "–", "—", "."}

// survey is the distinct labels of a training set, sorted, without those that mean "no value".
type survey struct {
	labels []string
	// others are those that are no number, whichever the decimal mark.
	others []string
}

func newSurvey(labels []string, asked models.Response) (s survey) {
	seen := map[string]bool{}
	for _, label := range labels {
		seen[strings.TrimSpace(label)] = true
	}
	delete(seen, "")
	s.labels = slices.Sorted(maps.Keys(seen))
	for _, label := range s.labels {
		if _, ok := (&Coding{DecimalComma: true}).number(label); !ok && !data.IsMissing(label) {
			s.others = append(s.others, label)
		}
	}
	s.labels = slices.DeleteFunc(s.labels, func(label string) bool {
		return data.IsMissing(label) && (s.others == nil || asked != models.ClassResponse && !slices.Contains(classWords, strings.ToLower(label)))
	})
	return s
}

// find returns the first label that passes a test, or "".
func (s survey) find(test func(string) bool) string {
	if i := slices.IndexFunc(s.labels, test); i >= 0 {
		return s.labels[i]
	}
	return ""
}

func hasComma(label string) bool     { return strings.Contains(label, ",") }
func hasSeparator(label string) bool { return strings.ContainsAny(label, ";|") }

// guess is the rule of --response auto.
func (s survey) guess(decimalComma bool) (models.Response, error) {
	numbers, keys := Coding{DecimalComma: true}, map[string]bool{}
	for _, label := range s.labels {
		keys[classKey(label)] = true
	}
	isFraction := func(label string) bool { v, _ := numbers.number(label); return v != math.Trunc(v) }
	switch comma := s.find(hasComma); {
	case s.find(hasSeparator) != "" || s.find(func(label string) bool { return !isBracketed(label) }) == "":
		return models.MultiLabelResponse, nil
	case s.others == nil && comma != "" && !decimalComma:
		return "", fmt.Errorf("the label %s could be a number with a decimal comma, or a list: pass --response real, multilabel or class", quote(comma))
	case s.others == nil && len(keys) > 2 && (len(keys) > maxCodes || s.find(isFraction) != ""):
		return models.RealResponse, nil
	case len(keys) > maxCodes && 10*len(s.others) <= len(keys):
		return "", fmt.Errorf("most labels are numbers, but %s is not: correct it, or pass --response class", quote(s.others[0]))
	}
	return models.ClassResponse, nil
}

var thousands = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)

// newCoding decides how to read a training set's labels.
func newCoding(set *data.Set, asked models.Response) (c Coding, err error) {
	s, decimalComma := newSurvey(set.Labels, asked), set.Schema.Given.Decimal == ","
	if len(s.labels) == 0 {
		return c, errors.New("no row has a label: name their column or file with --label")
	}
	if c.Response = asked; asked == Auto {
		if c.Response, err = s.guess(decimalComma); err != nil {
			return c, err
		}
	}
	switch c.Response {
	case models.RealResponse:
		c.DecimalComma = decimalComma || s.find(func(label string) bool { return hasComma(label) && !thousands.MatchString(label) }) != ""
		return c, nil
	case models.MultiLabelResponse:
		if c.Separators = ";|"; s.find(hasSeparator) == "" {
			c.Separators += ","
		}
	}
	return c, c.findClasses(s.labels)
}

// findClasses lists the classes of some labels: numbers by their value, and then words.
func (c *Coding) findClasses(labels []string) error {
	names := map[string]string{}
	for _, label := range labels {
		for _, name := range c.split(label) {
			names[classKey(name)] = cmp.Or(names[classKey(name)], name)
		}
	}
	if len(names) < 1 || len(names) > MaxClasses {
		return fmt.Errorf("the labels name %d classes, and a model takes 1 to %d: check that --label is the right column", len(names), MaxClasses)
	}
	rank := func(name string) float64 {
		if v, ok := c.number(name); ok {
			return v
		}
		return math.Inf(1)
	}
	c.Classes = slices.SortedFunc(maps.Values(names), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return nil
}

// encode returns each row's outputs: its value, or 1 for its classes and 0 for
// the others. A row with no label has nil. Rows of one label share their memory.
func (c *Coding) encode(set *data.Set) ([][]float64, error) {
	places, known := map[string]int{}, map[string][]float64{}
	for i, name := range c.Classes {
		places[classKey(name)] = i
	}
	truth := make([][]float64, set.Rows())
	for r, label := range set.Labels {
		row, ok := known[label]
		if !ok {
			if row, ok = c.encodeOne(strings.TrimSpace(label), places); !ok {
				return nil, fmt.Errorf("row %s: the label %s is not a plain number, such as 1250.5, of size up to %g", plain.Line(set.ID(r), 40), quote(label), maxValue)
			}
			known[label] = row
		}
		truth[r] = row
	}
	return truth, nil
}

func (c *Coding) encodeOne(label string, places map[string]int) (row []float64, ok bool) {
	if _, isClass := places[label]; !isClass && data.IsMissing(label) {
		return nil, true
	}
	row = make([]float64, c.Outputs())
	if c.Response == models.RealResponse {
		row[0], ok = c.number(label)
		return row, ok
	}
	for _, name := range c.split(label) {
		if i, ok := places[classKey(name)]; ok {
			row[i] = 1
		}
	}
	return row, true
}

func (c *Coding) validate() error {
	listed := c.Response == models.ClassResponse || c.Response == models.MultiLabelResponse
	if !listed && c.Response != models.RealResponse || listed != (len(c.Classes) > 0) || len(c.Classes) > MaxClasses {
		return errors.New("its response does not match its classes")
	}
	return nil
}

func quote(label string) string { return strconv.Quote(plain.Line(label, 40)) }
