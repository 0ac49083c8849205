package httprule

import (
	"strings"
	"testing"
)

func tableOf(t testing.TB, patterns ...string) *Table[string] {
	t.Helper()
	var table Table[string]
	for _, text := range patterns {
		r := defaults()
		if err := r.compile([]string{text}, []string{""}); err != nil {
			t.Fatal(err)
		}
		if err := table.Add(r, text); err != nil {
			t.Fatal(err)
		}
	}
	return &table
}

func TestTheMostSpecificPatternWins(t *testing.T) {
	table := tableOf(t,
		"/files/", "GET /files/{path...}", "GET /files/{$}",
		"GET /p/{id}", "GET /p/{id}.json", "GET /p/new", "POST /p/{id}:cancel", "/p/{id}",
		"GET /compare/{base}...{head}", "GET /a%20b",
		"api.test/", "api.test:8443/", "*.api.test/", "*.eu.api.test:443/", "[::1]:81/",
	)
	for _, c := range []struct{ method, host, path, want, name, value string }{
		{"GET", "x:80", "/p/7", "GET /p/{id}", "id", "7"},
		{"HEAD", "x:80", "/p/7", "GET /p/{id}", "id", "7"},
		{"PUT", "x:80", "/p/7", "/p/{id}", "id", "7"},
		{"GET", "x:80", "/p/a%2Fb", "GET /p/{id}", "id", "a/b"},
		{"GET", "x:80", "/p/1.2.json", "GET /p/{id}.json", "id", "1.2"},
		{"GET", "x:80", "/p/.json", "GET /p/{id}", "id", ".json"},
		{"GET", "x:80", "/p/new", "GET /p/new", "", ""},
		{"POST", "x:80", "/p/7:cancel", "POST /p/{id}:cancel", "id", "7"},
		{"GET", "x:80", "/compare/v1.0...main", "GET /compare/{base}...{head}", "base", "v1.0"},
		{"GET", "x:80", "/compare/v1.0...main", "GET /compare/{base}...{head}", "head", "main"},
		{"GET", "x:80", "/compare/...main", "", "", ""},
		{"GET", "x:80", "/a%20b", "GET /a%20b", "", ""},
		{"GET", "x:80", "/files/", "GET /files/{$}", "", ""},
		{"GET", "x:80", "/files/a/b%20c", "GET /files/{path...}", "path", "a/b c"},
		{"PUT", "x:80", "/files/a", "/files/", "", ""},
		{"GET", "x:80", "/files", "", "", ""},
		{"GET", "x:80", "/p/", "", "", ""},
		{"GET", "x:80", "/p/7/more", "", "", ""},
		{"GET", "api.test:443", "/p/7", "api.test/", "", ""},
		{"GET", "api.test:8443", "/", "api.test:8443/", "", ""},
		{"GET", "a.eu.api.test:443", "/", "*.eu.api.test:443/", "", ""},
		{"GET", "a.eu.api.test:80", "/", "*.api.test/", "", ""},
		{"GET", "notapi.test:80", "/", "", "", ""},
		{"GET", "[::1]:81", "/", "[::1]:81/", "", ""},
	} {
		var got, value string
		if m := table.Find(c.method, c.host, c.path); m != nil {
			got = m.Target
			value, _ = m.Value(c.path, c.name)
		}
		if got != c.want || value != c.value {
			t.Errorf("%s %s%s matched %q with %q, want %q with %q", c.method, c.host, c.path, got, value, c.want, c.value)
		}
	}
}

func TestAPatternThatIsTakenIsReported(t *testing.T) {
	table, r := tableOf(t, "GET /p/{id}"), defaults()
	if err := r.compile([]string{"GET /p/{name}"}, []string{""}); err != nil {
		t.Fatal(err)
	}
	if err := table.Add(r, "later"); err == nil || table.Find("GET", "x:80", "/p/1").Target == "later" {
		t.Errorf("the later pattern was accepted: %v", err)
	}
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	match := func(text string) Rule { return Rule{Match: []string{text}} }
	for want, r := range map[string]Rule{
		"in capitals":         match("get /p"),
		"is not of the form":  match("GET products"),
		"the scheme":          match("GET https://example.com/p"),
		"the query":           match("GET /p?id={id}"),
		"bad wildcard":        match("/{rest...}/p"),
		"twice":               match("/{id}/{id}"),
		"text between":        match("/{a}{b}"),
		"spell a wildcard":    match("/p/*"),
		"needs a host":        {Hosts: []string{"https://example.com"}},
		"not a header's name": {KeyHeaders: []string{"X-Tenant: a"}},
		"only at its end":     {IgnoreQuery: Names{"*_id"}},
		"from 400 to 599":     {Failures: &[]int{200}},
	} {
		if err := r.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("GET a.test:80/p/{id}.{ext}/{rest...}", "p/1.json/x")
	f.Fuzz(func(t *testing.T, text, path string) {
		p, err := parsePattern(text)
		if err != nil {
			return
		}
		m := tableOf(t, text).Find(p.method, "a.test:80", "/"+path)
		for _, s := range p.segments {
			for _, name := range s.names {
				if m == nil {
					return
				}
				if value, ok := m.Value("/"+path, name); !ok || value == "" {
					t.Errorf("{%s} has no value in a path that matched", name)
				}
			}
		}
	})
}
