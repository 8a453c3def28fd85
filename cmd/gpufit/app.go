package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/gpufit/gpufit/internal/plain"
)

// app holds the common flags and the two output streams.
type app struct {
	stdout, stderr io.Writer

	resources
	json, quiet bool

	// started is set once the command line has been accepted.
	started bool

	mu sync.Mutex // guards stderr and bar
	// bar is the progress bar on show, above which notices go.
	bar io.Writer
}

// notice tells the user something on standard error.
func (a *app) notice(message string) {
	if a.quiet {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.stderr
	if a.bar != nil {
		w = a.bar
	}
	fmt.Fprintln(w, plain.Terminal(message))
}

func (a *app) showNoticesAbove(bar io.Writer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bar = bar
}

func (a *app) noticef(format string, args ...any) { a.notice(fmt.Sprintf(format, args...)) }

// closeInto closes c, and adds any failure to *err.
func closeInto(err *error, c io.Closer) { *err = errors.Join(*err, c.Close()) }

func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// print writes a command's result: object with --json, and otherwise what
// describe writes, with its tab-separated cells aligned.
func (a *app) print(object any, describe func(w io.Writer)) error {
	if a.json {
		return a.printJSON(object)
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	describe(w)
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, plain.Terminal(text.String()))
	return err
}

// count is plain.Count with commas, such as "12,000 rows".
func count[T int | int64](n T, thing string) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits + " " + plain.Agree(n, thing, thing+"s")
}

// rate spells things per second, such as "41.2 M tokens/s".
func rate(perSecond float64, things string) string {
	prefix := ""
	for _, next := range []string{"k ", "M ", "G "} {
		if perSecond >= 999.5 {
			perSecond, prefix = perSecond/1000, next
		}
	}
	return fmt.Sprintf("%.3g %s%s/s", perSecond, prefix, things)
}

// number is a float that JSON can always hold: null where it is not finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}
