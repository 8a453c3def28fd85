package plain

import "strconv"

// Agree returns the words that go with the number n: one, such as "is", or else many.
func Agree[T int | int64](n T, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Count spells a number of things, such as "1 row" or "12 rows".
func Count[T int | int64](n T, thing string) string {
	return strconv.FormatInt(int64(n), 10) + " " + Agree(n, thing, thing+"s")
}
