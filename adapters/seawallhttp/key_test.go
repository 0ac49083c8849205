package seawallhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/seawall/seawall/adapters/seawallhttp"
)

func TestATokenInTheQueryKeepsUsersApart(t *testing.T) {
	settings := `key_query = ["page"]` + "\n" + `ignore_query = ["signature"]`
	simulate(t, endpoint(settings, cached), func(r *rig) {
		r.serve(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.WriteString(w, req.FormValue("access_token"))
		})
		for i, user := range []string{"ann", "bob", "", "ann"} {
			r.get(fmt.Sprintf("/p/1?page=1&access_token=%s&signature=%d&from=%[2]d", user, i)).is(200, user)
		}
		r.wantCalls(3)
	})
}

// Releases that share a Redis must agree on these, or one misses the other's
// invalidations.
func TestKeysKeepTheirSpelling(t *testing.T) {
	simulate(t, endpoint(`key_query = ["page", "q*"]`, cached), func(r *rig) {
		r.answer(200, "", "Vary: Accept")
		r.get("/p/1")
		r.get("/p/1", "Accept: text/csv")
		r.do("HEAD", "/p/1")
		r.get("/p/1?q=a&page=2", "Authorization: b")
		var got []string
		for _, k := range seawallhttp.Keys(r.http.Transport, r.request("GET", "/p/1", nil)) {
			got = append(got, k.Key)
		}
		slices.Sort(got)
		want := []string{
			"HEAD:http://shop.test/p/1",
			"http://shop.test/p/1",
			"http://shop.test/p/1#vary:59f8b173aae14bc90a41273195aa8737",
			"http://shop.test/p/1?page=2#8f7afa0f4715297d576a39be38b2826e",
		}
		if !slices.Equal(got, want) {
			r.t.Errorf("got %q, want %q", got, want)
		}
	})
}
