package seawallhttp

import (
	"bytes"
	"net/http"

	"github.com/seawall/seawall/internal/httpcache"
	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/modules/httprule"
)

// mayShare reports whether a reply's head lets it answer other callers.
func (x *exchange) mayShare(got *reply) bool {
	storable := isData(got.held.Status)
	if x.byHeaders() {
		storable = got.held.Storable()
	}
	return x.shared && storable && x.impersonal(got)
}

// isData lists the statuses that a policy's lifetime applies to.
func isData(status int) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent,
		http.StatusMultipleChoices, http.StatusMovedPermanently, http.StatusPermanentRedirect:
		return true
	}
	return isNotFound(status)
}

func isNotFound(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// impersonal reports whether everyone with this request's key may see a reply.
func (x *exchange) impersonal(got *reply) bool {
	mode, d := x.rule.Credentials, &got.held.Directives
	switch {
	case got.held.Personal():
		return false
	case mode == httprule.CredentialsIgnore:
		return !d.Private
	case got.Request != nil && !bytes.Equal(x.credentialsOf(got.Request), x.credentials):
		x.warnOnce.Do(func() {
			x.runtime.Logger().Warn("credentials are added inside seawallhttp.Transport, so only public responses are cached; "+
				`add them outside it, or set credentials = "ignore" if there is only one user`, "scope", x.binding.Scope().String())
		})
	case x.keyedByUser():
		return !d.Private || mode == httprule.CredentialsPrivate
	case len(x.credentials) == 0:
		return !d.Private
	}
	return !d.Private && d.ForAnyUser()
}

// limitLifetime reports whether any lifetime is left to the response.
func (x *exchange) limitLifetime(attempt modules.Attempt, r *httpcache.Response) bool {
	if x.byHeaders() {
		attempt.FreshFor(max(r.Lifetime-r.Age, 0))
	}
	if isNotFound(r.Status) && (x.notFound > 0 || !x.byHeaders()) {
		attempt.FreshFor(x.notFound)
		attempt.KeepFor(0)
		return x.cached && x.notFound > 0
	}
	return x.cached
}

// supersedes reports whether a reply that cannot be stored shows the old copy to
// be out of date, which would otherwise go on being served as stale.
func (x *exchange) supersedes(got *reply) bool {
	switch status := got.StatusCode; status {
	case http.StatusNotModified:
		return false
	case http.StatusUnauthorized, http.StatusForbidden:
		return x.keyedByUser()
	default:
		return status < http.StatusBadRequest || isNotFound(status)
	}
}

// showable is what other callers may see of a failure, or nil.
func (x *exchange) showable(got *reply) *httpcache.Response {
	if x.shared && got.whole && x.impersonal(got) {
		return got.held
	}
	return nil
}
