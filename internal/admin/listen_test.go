package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/seawall/seawall/internal/policy"
)

// Check opens nothing, so no address here is used.
func TestCheckKeepsTheAPIPrivate(t *testing.T) {
	for _, c := range []struct{ listen, token, mistake string }{
		{"127.0.0.1:2020", "", ""},
		{"[::1]:2020", "", ""},
		{"localhost:0", "", ""},
		{"unix:/run/app.sock", "", ""},
		{"", "", ""},
		{":2020", "t", ""},
		{":2020", "", "needs a token"},
		{"0.0.0.0:2020", "", "needs a token"},
		{"[::]:2020", "", "needs a token"},
		{"localhost.example:2020", "", "needs a token"},
		{"2020", "t", "a host and a port"},
		{"http://127.0.0.1:2020", "t", "a host and a port"},
		{"127.0.0.1:99999", "t", "a host and a port"},
		{"unix:", "", "path of a file"},
		{"unix:@abstract", "", "path of a file"},
	} {
		file, err := policy.Parse(policy.Source{Name: "p.hcl", Data: fmt.Appendf(nil, "admin {\nlisten = %q\ntoken = %q\n}", c.listen, c.token)})
		if err != nil {
			t.Fatal(err)
		}
		p, err := file.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		err = Check(p)
		if (err == nil) != (c.mistake == "") || err != nil && (!strings.HasPrefix(err.Error(), "p.hcl:2:") || !strings.Contains(err.Error(), c.mistake)) {
			t.Errorf("listen %q, token %q: got %v, want %q", c.listen, c.token, err, c.mistake)
		}
	}
}
