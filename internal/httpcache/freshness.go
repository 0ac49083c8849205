package httpcache

import (
	"net/http"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

// maxHeuristic bounds a lifetime that is guessed from Last-Modified.
const maxHeuristic = 24 * time.Hour

// initialAge follows RFC 9111, 4.2.3. The response's delay is left out, since
// the engine counts from the start of the load.
func initialAge(h http.Header, now time.Time) time.Duration {
	var age time.Duration
	for first := range members(h["Age"]) {
		age, _ = seconds(first) // a bad one is ignored
		break
	}
	sent, _ := date(h, "Date")
	return bounded(max(age, now.Truncate(time.Second).Sub(sent)))
}

// lifetime follows RFC 9111, 4.2.1 and 4.2.2, for a shared cache.
func (r *Response) lifetime() (lifetime time.Duration, explicit bool) {
	sent, _ := date(r.Header, "Date")
	switch d := &r.Directives; {
	case d.SharedMaxAge.Set:
		lifetime, explicit = d.SharedMaxAge.Duration, true
	case d.MaxAge.Set:
		lifetime, explicit = d.MaxAge.Duration, true
	case r.Header["Expires"] != nil:
		explicit = true // and a bad date is in the past
		if expires, ok := date(r.Header, "Expires"); ok {
			lifetime = expires.Sub(sent)
		}
	case d.Public || cacheableByDefault(r.Status):
		if modified, ok := date(r.Header, "Last-Modified"); ok {
			lifetime = min(sent.Sub(modified)/10, maxHeuristic)
		}
	}
	if r.Directives.NoCache {
		return 0, explicit
	}
	return bounded(lifetime), explicit
}

// cacheableByDefault lists the statuses of RFC 9110, 15.1.
func cacheableByDefault(status int) bool {
	return slices.Contains([]int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}, status)
}

// Personal reports whether r is for its own caller alone, whatever its status.
// It leaves private to the caller, who knows whose cache this is.
func (r *Response) Personal() bool {
	d := &r.Directives
	return d.NoStore && !d.MustUnderstand ||
		d.MustUnderstand && http.StatusText(r.Status) == "" ||
		r.Header["Set-Cookie"] != nil ||
		slices.Contains(r.vary, "*")
}

// Storable reports whether r's status and lifetime let a cache store it (RFC
// 9111, 3).
func (r *Response) Storable() bool {
	switch r.Status {
	case http.StatusPartialContent, http.StatusNotModified,
		http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		return false // these answer the request's own range or conditions
	}
	return r.Status >= http.StatusOK && (r.explicit || r.Directives.Public || cacheableByDefault(r.Status))
}

// Silent reports whether r says nothing of its lifetime, which a cache may then
// choose (RFC 9111, 4.2.2).
func (r *Response) Silent() bool { return !r.explicit && !r.Directives.NoCache }

// Reusable reports whether r, just arrived, may answer a request that waited
// for it, with no word from the origin.
func (r *Response) Reusable() bool {
	return r.Lifetime > r.Age || r.staleUse(r.Age-r.Lifetime) == modules.UseAtOnce
}

// Use says what r is good for at an age, to a request with the given
// directives. The policy's verdict is the most that a fresh response gets.
func (r *Response) Use(age time.Duration, request *Directives, verdict modules.Use) modules.Use {
	left := r.Lifetime - age
	switch {
	case !request.Accept(age, left):
		return modules.UseNever
	case left > 0:
		return verdict
	case r.forbidsStale():
		return modules.UseNever
	case request.MaxStale.Set && -left <= request.MaxStale.Duration && !r.Directives.SharedMaxAge.Set:
		return modules.UseFresh
	case request.MaxAge.Set || request.MaxStale.Set:
		return modules.UseNever // it has said how much staleness it takes
	}
	use := r.staleUse(-left)
	if use == modules.UseNever && request.StaleIfError.Set && -left <= request.StaleIfError.Duration {
		return modules.UseStale
	}
	return use
}

// Accept reports whether a request takes a copy of an age, with so much of its
// freshness left (RFC 9111, 5.2.1).
func (d *Directives) Accept(age, left time.Duration) bool {
	return !d.NoCache &&
		(!d.MaxAge.Set || age < d.MaxAge.Duration) &&
		(!d.MinFresh.Set || left >= d.MinFresh.Duration)
}

func (r *Response) forbidsStale() bool {
	d := &r.Directives
	return d.NoCache || d.MustRevalidate || d.ProxyRevalidate
}

// staleUse follows RFC 5861. Where the response is silent the policy's stale
// block decides, as the agreement that RFC 9111, 4.2.4 allows for.
func (r *Response) staleUse(staleFor time.Duration) modules.Use {
	switch d := &r.Directives; {
	case r.forbidsStale():
		return modules.UseNever
	case staleFor < d.StaleWhileRevalidate.Duration:
		return modules.UseAtOnce
	case staleFor < d.StaleIfError.Duration:
		return modules.UseStale
	case d.StaleIfError.Set || d.SharedMaxAge.Set:
		return modules.UseNever
	}
	return modules.UseStale
}
