package dtm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/models"
)

func TestCalendars(t *testing.T) {
	for _, c := range []struct {
		times  string
		period Period
		span   int
		want   string
	}{
		{"1790 2021", Auto, 1, "24 of 10 years from 1790"},
		{"1999", Auto, 1, "1 of 1 year from 1999"},
		{"0000 9999", Auto, 1, "20 of 500 years from 0000"},
		{"2020-01 2020-03", Auto, 1, "3 of 1 month from 2020-01"},
		{"2020-01-01 2020-03-01", Auto, 1, "9 of 7 days from 2019-12-30"},
		{"2020-02-28 2020-03-01", Day, 1, "3 of 1 day from 2020-02-28"},
		{"2020-05-09 2021", Quarter, 1, "6 of 3 months from 2020-04"},
		{"2021-01-03 2021-01-04", Week, 1, "2 of 7 days from 2020-12-28"},
		{"2021-01-04 2021-01-10", Week, 1, "1 of 7 days from 2021-01-04"},
		{"2020-01-31 2020-02-01", Month, 1, "2 of 1 month from 2020-01"},
		{"2020-03-31 2020-04-01", Quarter, 1, "2 of 3 months from 2020-01"},
		{"1999-12-31 2000-01-01", Decade, 1, "2 of 10 years from 1990"},
		{"1990 1999", Decade, 1, "1 of 10 years from 1990"},
		{"2020-01 2020-03", Week, 1, "no date gives its day"},
		{"1993 2000", Year, 4, "3 of 4 years from 1992"},
		{"1993 2000", Month, 1, "no date gives its month"},
		{"1900-01-01 2000-01-01", Day, 1, "36525 periods"},
		{"", Auto, 1, "--time"},
		{"1999-13", Auto, 1, "not of the form"},
	} {
		cal, err := newCalendar(strings.Split(c.times, " "), c.period, c.span)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%d of %v from %s", cal.Count, cal.length, cal.name(0))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q by %s gives %q, not %q", c.times, c.period, got, c.want)
		}
	}
}

func TestADateLiesBetweenItsPeriodsNameAndTheNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := make([]string, 3)
		for i := range times {
			times[i] = time.Date(1960, 1, rapid.IntRange(0, 9000).Draw(t, "day"), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		}
		c, err := newCalendar(times, rapid.SampledFrom([]Period{Day, Week, Month, Quarter, Year, Decade}).Draw(t, "period"), rapid.IntRange(1, 5).Draw(t, "span"))
		if err != nil {
			t.Fatal(err)
		}
		periods, err := c.place(append(times, "1066", "2525-01", ""), 6)
		if err != nil || !slices.Equal(periods[3:], []int32{0, int32(c.Count - 1), int32(c.Count)}) {
			t.Fatalf("the periods are %v: %v", periods, err)
		}
		for i, iso := range times {
			if from, to := c.name(int(periods[i])), c.name(int(periods[i])+1); iso < from || iso >= to {
				t.Fatalf("%s is in the period from %s to %s", iso, from, to)
			}
		}
	})
}

func TestEveryPeriodIsAcceptedAndInTheHelp(t *testing.T) {
	var cfg Config
	settings := models.Settings(&cfg)
	flag := settings[slices.IndexFunc(settings, func(s models.Setting) bool { return s.Name == "period" })]
	for period := range lengths {
		if err := cmp.Or(flag.Set(string(period)), cfg.Resolve()); err != nil || cfg.Period != period || !strings.Contains(flag.Help, string(period)) {
			t.Errorf("--period %s gives %s and the error %v; its help is %q", period, cfg.Period, err, flag.Help)
		}
	}
}
