package httpcache

import (
	"net/http"
	"strings"
	"time"
)

// Directives are those of a request's or a response's Cache-Control. The forms
// of no-cache and private that name fields count as the plain ones.
type Directives struct {
	NoStore, NoCache, Private, Public               bool
	MustRevalidate, ProxyRevalidate, MustUnderstand bool
	OnlyIfCached                                    bool

	MaxAge, SharedMaxAge, MinFresh, MaxStale Seconds
	StaleWhileRevalidate, StaleIfError       Seconds
}

// Seconds is the argument of a directive that may be absent.
type Seconds struct {
	time.Duration
	Set bool
}

// take keeps the first argument it is given. A bad one counts as zero, so that
// a response whose lifetime cannot be read is stale (RFC 9111, 4.2.1).
func (s *Seconds) take(argument string) {
	if !s.Set {
		s.Duration, _ = seconds(strings.Trim(argument, `"`))
		s.Set = true
	}
}

// ParseDirectives reads Cache-Control, and ignores what it does not know.
func ParseDirectives(h http.Header) Directives {
	var d Directives
	for member := range members(h["Cache-Control"]) {
		d.restrict(member)
		name, argument, hasArgument := strings.Cut(member, "=")
		switch strings.ToLower(name) {
		case "public":
			d.Public = true
		case "must-revalidate":
			d.MustRevalidate = true
		case "proxy-revalidate":
			d.ProxyRevalidate = true
		case "must-understand":
			d.MustUnderstand = true
		case "only-if-cached":
			d.OnlyIfCached = true
		case "max-age":
			d.MaxAge.take(argument)
		case "s-maxage":
			d.SharedMaxAge.take(argument)
		case "min-fresh":
			d.MinFresh.take(argument)
		case "max-stale":
			d.MaxStale.take(argument)
			if !hasArgument {
				d.MaxStale.Duration = maxSeconds * time.Second
			}
		case "stale-while-revalidate":
			d.StaleWhileRevalidate.take(argument)
		case "stale-if-error":
			d.StaleIfError.take(argument)
		}
	}
	return d
}

// restrict takes the directives that forbid sharing even where a semicolon or a
// space stands for the comma, as in "max-age=0; private". To miss one is a leak.
func (d *Directives) restrict(member string) {
	unquoted, _, _ := strings.Cut(member, `"`)
	for word := range strings.FieldsFuncSeq(unquoted, func(r rune) bool { return r == ';' || r == ' ' || r == '\t' }) {
		name, _, _ := strings.Cut(word, "=")
		d.NoStore = d.NoStore || strings.EqualFold(name, "no-store")
		d.NoCache = d.NoCache || strings.EqualFold(name, "no-cache")
		d.Private = d.Private || strings.EqualFold(name, "private")
	}
}

// ForAnyUser reports whether the response to a request with credentials may be
// given to others (RFC 9111, 3.5).
func (d *Directives) ForAnyUser() bool { return d.Public || d.MustRevalidate || d.SharedMaxAge.Set }
