package models

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// SizeSetting names the setting that is a model's number of components.
const SizeSetting = "k"

// Setting is a field with a `flag` tag, which can be set from text. It may be a
// bool, a number, a string, an encoding.TextUnmarshaler or a slice of those.
type Setting struct {
	Name, Help string
	// Choices are a string's values, where it has a fixed few.
	Choices []string
	// HidesInput, from the tag input:"hides", says that the setting leaves values out of the fit.
	HidesInput bool
	// Isolating, from the tag isolates:"a,b", are the choices that set outlying
	// rows apart before they part the large groups, and so need documents with no outliers.
	Isolating []string

	field  reflect.Value
	zeroOK bool
}

// Settings lists the settings of the struct that config points to, those of
// embedded structs included.
func Settings(config any) []Setting {
	var settings []Setting
	value := reflect.ValueOf(config).Elem()
	for _, f := range reflect.VisibleFields(value.Type()) {
		if name := f.Tag.Get("flag"); name != "" {
			list := func(tag string) []string {
				return strings.FieldsFunc(f.Tag.Get(tag), func(r rune) bool { return r == ',' })
			}
			settings = append(settings, Setting{name, f.Tag.Get("help"), list("choices"), f.Tag.Get("input") == "hides", list("isolates"), value.FieldByIndex(f.Index), f.Tag.Get("zero") == "ok"})
		}
	}
	return settings
}

// Set gives the named setting of config the value that text spells.
func Set(config any, name, text string) error {
	for _, s := range Settings(config) {
		if s.Name != name {
			continue
		}
		if err := s.Set(text); err != nil {
			return fmt.Errorf("%s cannot be %q: %w", name, text, err)
		}
		return nil
	}
	return fmt.Errorf("the model has no setting %q", name)
}

// Clone returns a shallow copy of config.
func Clone(config Config) Config {
	original := reflect.ValueOf(config).Elem()
	clone := reflect.New(original.Type())
	clone.Elem().Set(original)
	return clone.Interface().(Config)
}

// Set parses text into the field; a slice grows by its comma-separated items.
// In a configuration zero stands for the default, so it is refused here unless
// the field is tagged zero:"ok".
func (s Setting) Set(text string) error {
	if s.field.Kind() == reflect.Slice {
		for part := range strings.SplitSeq(text, ",") {
			item := reflect.New(s.field.Type().Elem()).Elem()
			if err := parseInto(item, strings.TrimSpace(part)); err != nil {
				return err
			}
			s.field.Set(reflect.Append(s.field, item))
		}
		return nil
	}
	if err := parseInto(s.field, text); err != nil {
		return err
	}
	if s.IsZero() && !s.zeroOK && s.field.Kind() != reflect.Bool {
		return errors.New("it cannot be zero or empty; leave it out for the default")
	}
	return nil
}

// IsFile reports whether the setting names a file, as a string with no choices does.
func (s Setting) IsFile() bool { return s.field.Kind() == reflect.String && len(s.Choices) == 0 }

// IsZero reports whether the field holds its zero value.
func (s Setting) IsZero() bool { return s.field.IsZero() }

// String returns the value as text, or "" for the zero value.
func (s Setting) String() string {
	if s.IsZero() {
		return ""
	}
	return fmt.Sprint(s.field.Interface())
}

// Type names the kind of value: "bool", "int", "float", "string", "list" or an array type's own name.
func (s Setting) Type() string {
	switch {
	case s.field.CanInt() || s.field.CanUint():
		return "int"
	case s.field.CanFloat():
		return "float"
	case s.field.Kind() == reflect.Slice:
		return "list"
	case s.field.Kind() == reflect.Array:
		return strings.ToLower(s.field.Type().Name())
	}
	return s.field.Kind().String()
}

func parseInto(field reflect.Value, text string) error {
	if parser, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(text))
	}
	switch {
	case field.CanInt():
		n, err := strconv.ParseInt(text, 10, field.Type().Bits())
		if err != nil {
			return errors.New("it must be a whole number")
		}
		field.SetInt(n)
	case field.CanUint():
		n, err := strconv.ParseUint(text, 10, field.Type().Bits())
		if err != nil {
			return errors.New("it must be a whole number, 0 or more")
		}
		field.SetUint(n)
	case field.CanFloat():
		x, err := strconv.ParseFloat(text, field.Type().Bits())
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return errors.New("it must be a finite number")
		}
		field.SetFloat(x)
	case field.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("it must be true or false")
		}
		field.SetBool(b)
	case field.Kind() == reflect.String:
		field.SetString(text)
	default:
		return fmt.Errorf("a %s cannot be set from text", field.Type())
	}
	return nil
}
