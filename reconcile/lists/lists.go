// Package lists keeps the short lists of a record or a plan free of repeats, and bounded.
package lists

import "slices"

// AddOnce returns the list with an item, which it adds unless it is there.
func AddOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// KeepLast returns the last n items, or all if there are no more.
func KeepLast(list []string, n int) []string { return list[max(0, len(list)-n):] }
