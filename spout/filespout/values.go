package filespout

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// parser sets a value to what a field of CSV says. Its error goes on a sentence that begins with the field.
type parser func(v reflect.Value, field string) error

// parserOf returns nil for a type that has none.
func (f CSV) parserOf(typ reflect.Type) parser {
	switch zero := reflect.Zero(typ); {
	case typ == reflect.TypeFor[time.Time]():
		return trimmed(f.parseTime)
	case typ == reflect.TypeFor[time.Duration]():
		return trimmed(parseDuration)
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return parseText
	case typ.Kind() == reflect.Pointer && typ.Elem().Kind() != reflect.Pointer:
		return nullable(f.parserOf(typ.Elem()))
	case typ.Kind() == reflect.String:
		return func(v reflect.Value, field string) error { v.SetString(field); return nil }
	case typ.Kind() == reflect.Bool:
		return trimmed(parseBool)
	case zero.CanInt(), zero.CanUint():
		return trimmed(f.parseInteger)
	case zero.CanFloat():
		return trimmed(f.parseFloat)
	}
	return nil
}

// trimmed makes a parser ignore the spaces around a value, and refuse an empty one.
func trimmed(parse parser) parser {
	return func(v reflect.Value, field string) error {
		if !hasText(field) {
			return errors.New("is empty; if it may be, make the field a pointer")
		}
		return parse(v, strings.TrimSpace(field))
	}
}

func nullable(parse parser) parser {
	if parse == nil {
		return nil
	}
	return func(v reflect.Value, field string) error {
		if !hasText(field) {
			return nil
		}
		v.Set(reflect.New(v.Type().Elem()))
		return parse(v.Elem(), field)
	}
}

func parseText(v reflect.Value, field string) error {
	if err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(field)); err != nil {
		return fmt.Errorf("is refused: %w", err)
	}
	return nil
}

func parseBool(v reflect.Value, field string) error {
	b, err := strconv.ParseBool(field)
	if err != nil {
		return errors.New("is neither true nor false")
	}
	v.SetBool(b)
	return nil
}

// parseInteger takes 14.0 too, as pandas writes a column that has gaps. 14.000 might be thousands.
func (f CSV) parseInteger(v reflect.Value, field string) (err error) {
	field = strings.TrimSuffix(field, f.decimalMark()+"0")
	if v.CanInt() {
		var n int64
		n, err = strconv.ParseInt(field, 10, v.Type().Bits())
		v.SetInt(n)
	} else {
		var n uint64
		n, err = strconv.ParseUint(field, 10, v.Type().Bits())
		v.SetUint(n)
	}
	if err != nil {
		return fmt.Errorf("is not a whole number that fits %v", v.Kind())
	}
	return nil
}

func (f CSV) decimalMark() string {
	if f.DecimalComma {
		return ","
	}
	return "."
}

// parseFloat takes only decimal numbers: no NaN, infinity or separator of thousands.
func (f CSV) parseFloat(v reflect.Value, field string) error {
	n, err := strconv.ParseFloat(strings.Replace(field, f.decimalMark(), ".", 1), v.Type().Bits())
	switch signs := strings.Trim(field, "0123456789+-eE"); {
	case f.DecimalComma && signs == ".":
		return errors.New("is not a number with a decimal comma")
	case !f.DecimalComma && signs == ",":
		return errors.New("is not a number; for a decimal comma, set DecimalComma")
	case err != nil || signs != "" && signs != f.decimalMark():
		return errors.New("is not a number")
	}
	v.SetFloat(n)
	return nil
}

func parseDuration(v reflect.Value, field string) error {
	d, err := time.ParseDuration(field)
	if err != nil {
		return errors.New("is not a duration like 1m30s")
	}
	v.SetInt(int64(d))
	return nil
}

// isoLayouts can each be read in only one way.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02T15:04:05", time.DateTime,
	"2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
}

func (f CSV) parseTime(v reflect.Value, field string) error {
	layouts, zone := isoLayouts, time.UTC
	if f.TimeLayout != "" {
		layouts = []string{f.TimeLayout}
	}
	if f.Zone != nil {
		zone = f.Zone
	}
	for _, layout := range layouts {
		t, err := time.ParseInLocation(layout, field, zone)
		if err != nil {
			continue
		}
		if hasUnknownZone(t, layout, zone) {
			return fmt.Errorf("is in the zone %v, whose offset is not known; set Zone to a location that has that name", t.Location())
		}
		v.Set(reflect.ValueOf(t))
		return nil
	}
	return fmt.Errorf("is not a time like %s; for another form, set TimeLayout", layouts[0])
}

// hasUnknownZone reports whether a time was written with no offset, and with an abbreviation that zone lacks.
// [time.ParseInLocation] takes such a time for UTC.
func hasUnknownZone(t time.Time, layout string, zone *time.Location) bool {
	hasOffset := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	parsed := t.Location()
	return !hasOffset && parsed != zone && parsed != time.UTC && parsed.String() != "GMT"
}
