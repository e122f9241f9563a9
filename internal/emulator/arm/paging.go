package arm

import (
	"maps"
	"net/http"
	"sort"
	"strconv"
)

// page answers with one page of items, which are in rising order of key. The
// token is a key, not an offset, so that a deletion between pages skips nothing.
func page[T any](
	r *request,
	size int,
	items []T,
	key func(T) int,
	appendItem func([]byte, T) []byte,
) (response, *Error) {
	if token := r.query.Get("$skiptoken"); token != "" {
		from, err := strconv.ParseInt(token, 36, 0)
		if err != nil {
			return response{}, invalid("$skiptoken")
		}
		items = items[sort.Search(len(items), func(i int) bool { return key(items[i]) >= int(from) }):]
	}
	shown := items[:min(size, len(items))]
	body := append(make([]byte, 0, 64+len(shown)*3072), `{"value":[`...)
	for i, item := range shown {
		if i > 0 {
			body = append(body, ',')
		}
		body = appendItem(body, item)
	}
	body = append(body, ']')
	if len(items) > size {
		query := maps.Clone(r.query)
		query.Set("$skiptoken", strconv.FormatInt(int64(key(items[size])), 36))
		body = append(append(body, `,"nextLink":`...), encode(r.base+r.path+"?"+query.Encode())...)
	}
	return response{status: http.StatusOK, body: append(body, '}')}, nil
}
