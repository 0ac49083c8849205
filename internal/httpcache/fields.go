package httpcache

import (
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxSeconds stands for every greater number of seconds (RFC 9111, 1.2.2).
const maxSeconds = 1 << 31

// members yields the trimmed members of a comma-separated field. A comma inside
// quotes separates nothing, but a quote that never closes hides nothing.
func members(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for quotes := true; line != ""; {
				var end int
				if quotes {
					end, quotes = memberEnd(line)
				}
				if !quotes {
					end = len(line)
					if comma := strings.IndexByte(line, ','); comma >= 0 {
						end = comma
					}
				}
				if m := strings.Trim(line[:end], " \t"); m != "" && !yield(m) {
					return
				}
				line = line[min(end+1, len(line)):]
			}
		}
	}
}

func memberEnd(line string) (end int, closed bool) {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return i, true
		}
	}
	return len(line), !quoted
}

// Canonical copies a header with each name in its one spelling, which a handler
// that writes to the map need not use. A name without lines stays, as nil.
func Canonical(header http.Header) http.Header {
	h := make(http.Header, len(header))
	for name, lines := range header {
		name = http.CanonicalHeaderKey(name)
		h[name] = append(h[name], lines...)
	}
	return h
}

// number parses digits alone. A number above limit gives limit.
func number(text string, limit int64) (int64, bool) {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return 0, false
	}
	n, _ := strconv.ParseInt(text, 10, 64) // saturates, which is what we want
	return min(n, limit), true
}

func seconds(text string) (time.Duration, bool) {
	n, ok := number(text, maxSeconds)
	return time.Duration(n) * time.Second, ok
}

// date parses a field that holds a date. Only GMT is valid (RFC 9111, 4.2).
func date(h http.Header, name string) (time.Time, bool) {
	text := h.Get(name)
	if text == "" {
		return time.Time{}, false
	}
	// A cache should not mind the case, and time.Parse minds it only in "GMT".
	t, err := http.ParseTime(strings.ToUpper(text))
	zone, _ := t.Zone()
	return t, err == nil && (zone == "GMT" || zone == "UTC")
}

// Values returns a request field's lines. Unlike [http.Header.Values] it finds
// a name that was put into the map in any spelling, as the origin will.
func Values(h http.Header, name string) []string {
	var found []string
	for key, lines := range h {
		switch {
		case len(key) != len(name) || !strings.EqualFold(key, name):
		case found == nil:
			found = lines
		default:
			found = append(found[:len(found):len(found)], lines...)
		}
	}
	return found
}

// Throttled reports whether a response says that a quota is spent: a 429, or a
// 403 with one of the headers that APIs use to say so.
func Throttled(status int, h http.Header) bool {
	return status == http.StatusTooManyRequests ||
		status == http.StatusForbidden && (quotaSpent(h) || h.Get("Retry-After") != "")
}

func quotaSpent(h http.Header) bool { return quota(h, "Remaining") == "0" }

func quota(h http.Header, field string) string {
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-", "X-Rate-Limit-"} {
		if value := h.Get(prefix + field); value != "" {
			return value
		}
	}
	return ""
}

// RetryAfter returns how long a response asks to be left alone, or zero. A
// moment in time is taken on the origin's clock, if the response has a Date.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	return bounded(retryAfter(h, now))
}

// bounded keeps a difference of dates to what later sums cannot overflow.
func bounded(d time.Duration) time.Duration { return min(max(d, 0), maxSeconds*time.Second) }

func retryAfter(h http.Header, now time.Time) time.Duration {
	if sent, ok := date(h, "Date"); ok {
		now = sent
	}
	if d, ok := seconds(h.Get("Retry-After")); ok {
		return d
	}
	if t, ok := date(h, "Retry-After"); ok {
		return t.Sub(now)
	}
	reset, ok := number(quota(h, "Reset"), 1<<50)
	switch {
	case !ok || !quotaSpent(h):
		return 0
	case reset > 1e12: // no API waits for thirty years, so these are Unix times
		return time.UnixMilli(reset).Sub(now)
	case reset > 1e9:
		return time.Unix(reset, 0).Sub(now)
	}
	return time.Duration(reset) * time.Second
}
