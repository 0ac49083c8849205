package httpcache_test

import (
	"net/http"
	"os"
	"reflect"
	"testing"

	"github.com/seawall/seawall/internal/httpcache"
)

// The sample is what released programs have stored. Never write it again.
func TestAResponseOfFormat1Opens(t *testing.T) {
	want := httpcache.New(http.StatusNotFound,
		header(`Age: 7|Cache-Control: max-age=60|Etag: "1"|Link: <a>|Link: <b>|Vary: Accept-Language`),
		header("Accept-Language: de, EN"), noon)
	want.Body, want.Uncompressed = []byte("gone\x00\xff"), true
	stored, err := os.ReadFile("testdata/format1/response.bin")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := httpcache.Decode(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
	if httpcache.Shape != "http/1" {
		t.Errorf("the shape is %q, which hides the entries of format 1", httpcache.Shape)
	}
}
