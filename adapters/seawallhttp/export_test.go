package seawallhttp

import (
	"net/http"

	"github.com/seawall/seawall/modules"
)

// Keys lists the keys in memory of the endpoint that takes req.
func Keys(t http.RoundTripper, req *http.Request) []modules.Key {
	return t.(*transport).find(req.Method, locate(req.URL.Scheme, req.URL.Host, req.URL)).Target.binding.Hottest(100)
}
