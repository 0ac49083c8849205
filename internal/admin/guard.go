package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/internal/control"
)

const maxUser = 64

// headers keep a reply out of caches, frames and other sites' pages. The policy
// lets the dashboard load its own files, and never turn a string into markup.
var headers = map[string]string{
	"Cache-Control":                "no-store",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
}

var crossOrigin http.CrossOriginProtection

// admit decides whether a request may go on. A public route tells nothing and
// changes nothing, so it needs no token and may be linked to.
func (s *Server) admit(r *http.Request, public bool) error {
	s.mu.Lock()
	token := string(s.token)
	s.mu.Unlock()

	switch {
	case token == "" && !isLocal(r):
		return failf(http.StatusForbidden, "without a token, the admin API answers only this machine, directly, as localhost or a loopback address; set token in the admin block")
	case public:
		return nil
	case isCrossSite(r):
		return failf(http.StatusForbidden, "the request comes from another site's page")
	case token == "":
		return nil
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return failf(http.StatusUnauthorized, `the admin token is needed, in "Authorization: Bearer"`)
	}
	// Hashes have one length, so the time taken tells nothing of the token's.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(strings.TrimSpace(given)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		return failf(http.StatusUnauthorized, "the admin token is wrong")
	}
	return nil
}

// isLocal asks of a request that it began on this machine, and under a name that
// no stranger's DNS can point here.
func isLocal(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	// The application's own socket is likely to be behind a public proxy.
	if overSocket(r) && !isMounted(r) {
		return true
	}
	return (overSocket(r) || isLoopback(hostOf(r.RemoteAddr))) && isLoopback(hostOf(r.Host))
}

// ownListenerKey marks the requests of the admin block's listener.
type ownListenerKey struct{}

func isMounted(r *http.Request) bool { return r.Context().Value(ownListenerKey{}) == nil }

func overSocket(r *http.Request) bool {
	_, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

// isCrossSite holds reads to the standard library's rule for writes.
func isCrossSite(r *http.Request) bool {
	write := *r
	write.Method = http.MethodPost
	return crossOrigin.Check(&write) != nil
}

// actorOf names who is asking, in a form that is safe in a log and a terminal.
func actorOf(r *http.Request) control.Actor {
	var name []rune
	for _, c := range r.Header.Get(api.HeaderUser) {
		if unicode.IsPrint(c) && len(name) < maxUser {
			name = append(name, c)
		}
	}
	who := control.Actor{By: string(name), From: hostOf(r.RemoteAddr)}
	if who.By == "" {
		who.By = "someone"
	}
	if overSocket(r) {
		who.From = "socket"
	}
	return who
}
