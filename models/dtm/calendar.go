package dtm

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Period is a length of time that dates are binned by.
type Period string

// The periods. Weeks start on Monday, and decades in a year that ends in 0.
const (
	Auto    Period = "auto"
	Day     Period = "day"
	Week    Period = "week"
	Month   Period = "month"
	Quarter Period = "quarter"
	Year    Period = "year"
	Decade  Period = "decade"
)

const (
	autoPeriods = 30
	maxPeriods  = 10_000
	maxSpan     = 10_000
)

// length is Span days, months or years.
type length struct {
	Unit Period `json:"unit"`
	Span int    `json:"span"`
}

var (
	lengths = map[Period]length{Day: {Day, 1}, Week: {Day, 7}, Month: {Month, 1}, Quarter: {Month, 3}, Year: {Year, 1}, Decade: {Year, 10}}
	// ladder is what Auto chooses from. The last suits any dates.
	ladder = []length{
		{Day, 1}, {Day, 7}, {Month, 1}, {Month, 3}, {Year, 1}, {Year, 2}, {Year, 5}, {Year, 10},
		{Year, 20}, {Year, 50}, {Year, 100}, {Year, 500},
	}
	layouts = map[Period]string{Day: time.DateOnly, Month: "2006-01", Year: "2006"}
	// firstMonday is before every date.
	firstMonday = time.Date(-1, time.December, 27, 0, 0, 0, 0, time.UTC)
)

func (l length) String() string {
	if l.Span == 1 {
		return "1 " + string(l.Unit)
	}
	return fmt.Sprintf("%d %ss", l.Span, l.Unit)
}

// number counts the periods before a date's.
func (l length) number(t time.Time) int {
	switch l.Unit {
	case Day:
		return int((t.Unix()-firstMonday.Unix())/(24*60*60)) / l.Span
	case Month:
		return (12*t.Year() + int(t.Month()) - 1) / l.Span
	}
	return t.Year() / l.Span
}

// parse reads a data.Set's time. A whole year or month stands for its middle.
func parse(iso string) (time.Time, error) {
	const middle = "0000-07-15"
	t, err := time.Parse(time.DateOnly, iso+middle[min(len(iso), len(middle)):])
	if err != nil {
		return t, fmt.Errorf("the time %.40q is not of the form 1999, 1999-12 or 1999-12-31", iso)
	}
	return t, nil
}

// calendar is Count periods in a row, the first of which has the number First.
type calendar struct {
	length
	First int `json:"first"`
	Count int `json:"count"`
}

// newCalendar returns the periods that cover some times.
func newCalendar(times []string, period Period, span int) (calendar, error) {
	var dates []time.Time
	finest := 0
	for _, iso := range slices.Compact(slices.Sorted(slices.Values(times))) {
		if iso == "" {
			continue
		}
		date, err := parse(iso)
		if err != nil {
			return calendar{}, err
		}
		dates, finest = append(dates, date), max(finest, len(iso))
	}
	if dates == nil {
		return calendar{}, errors.New("dtm needs the documents' dates, and none has one: name a column of years or dates with --time")
	}
	first, last := slices.MinFunc(dates, time.Time.Compare), slices.MaxFunc(dates, time.Time.Compare)
	cover := func(l length) calendar { return calendar{l, l.number(first), l.number(last) - l.number(first) + 1} }
	known := func(l length) bool { return len(layouts[l.Unit]) <= finest }
	if period == Auto {
		at := slices.IndexFunc(ladder, func(l length) bool { return known(l) && cover(l).Count <= autoPeriods })
		if at < 0 {
			return calendar{}, fmt.Errorf("the time %q is not a year", slices.Max(times))
		}
		return cover(ladder[at]), nil
	}
	c := cover(length{lengths[period].Unit, lengths[period].Span * span})
	if !known(c.length) {
		return c, fmt.Errorf("no date gives its %s, so they cannot be binned by %s: choose a longer --period", c.Unit, period)
	}
	if c.Count > maxPeriods {
		return c, fmt.Errorf("the dates from %s to %s make %d periods of %v, and the limit is %d: choose a longer --period", c.name(0), c.name(c.Count-1), c.Count, c.length, maxPeriods)
	}
	return c, nil
}

func (c calendar) valid() bool {
	return layouts[c.Unit] != "" && c.Span >= 1 && c.Span <= 10*maxSpan && c.Count >= 1 && c.Count <= maxPeriods
}

// name spells the start of period t.
func (c calendar) name(t int) string {
	units := (c.First + t) * c.Span
	start := time.Date(units, time.January, 1, 0, 0, 0, 0, time.UTC)
	switch c.Unit {
	case Day:
		start = firstMonday.AddDate(0, 0, units)
	case Month:
		start = time.Date(0, time.Month(units+1), 1, 0, 0, 0, 0, time.UTC)
	}
	return start.Format(layouts[c.Unit])
}

// place returns the period of each of so many rows: the nearest for a date
// outside the calendar, and Count for none. times may be nil.
func (c calendar) place(times []string, rows int) ([]int32, error) {
	periods := slices.Repeat([]int32{int32(c.Count)}, rows)
	for r, iso := range times {
		if iso == "" {
			continue
		}
		date, err := parse(iso)
		if err != nil {
			return nil, err
		}
		periods[r] = int32(min(max(c.number(date)-c.First, 0), c.Count-1))
	}
	return periods, nil
}
