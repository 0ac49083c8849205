package admin

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed dashboard
var dashboard embed.FS

// mediaTypes does not ask the system, where .js may be plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// page uses relative addresses, so that it works under any prefix, which then
// has to end in a slash.
func (*Server) page(r *request) (any, error) {
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	if last := asked[strings.LastIndexByte(asked, '/')+1:]; last != "" {
		return document{status: http.StatusFound, header: map[string]string{"Location": "./" + last + "/"}}, nil
	}
	return file("index.html")
}

func (*Server) asset(r *request) (any, error) { return file(r.values["{file}"]) }

func file(name string) (any, error) {
	body, err := dashboard.ReadFile("dashboard/" + name)
	if err != nil {
		return nil, failf(http.StatusNotFound, "the dashboard has no such file")
	}
	return document{http.StatusOK, map[string]string{"Content-Type": mediaTypes[path.Ext(name)]}, body}, nil
}
