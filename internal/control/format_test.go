package control

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/seawall/seawall/internal/admin/api"
)

// The sample is what released programs have stored. Never write it again.
func TestALedgerOfFormat1Opens(t *testing.T) {
	at := func(seconds stamp) stamp { return (1_700_000_000 + seconds) * 1e6 }
	const a, b = "aaaaaaaaaa", "bbbbbbbbbb"
	want := []record{
		{Actor: Actor{"alice", "socket"}, version: version{at(0), a}},
		{
			slot:  slot{Target: api.Target{Kind: "endpoint", Name: "*", Module: "ttl"}},
			Actor: Actor{"alice", "192.0.2.1"}, version: version{at(1), a},
		},
		{
			slot: slot{api.Target{Kind: "origin", Name: "catalog", Module: "breaker"}, "force"}, Value: json.RawMessage(`"open"`),
			Actor: Actor{"bob", "192.0.2.2"}, version: version{at(2), b}, Until: at(902), Lasts: 15 * time.Minute,
		},
		{
			slot: slot{api.Target{Kind: "endpoint", Name: "product", Module: "ttl"}, "jitter"}, Value: json.RawMessage("null"),
			Actor: Actor{By: "bob"}, version: version{at(3), b},
		},
		{
			slot: slot{api.Target{Kind: "store"}, "enabled"}, Value: json.RawMessage("false"),
			Actor: Actor{By: "bob"}, version: version{at(4), b},
		},
	}
	stored, err := os.ReadFile("testdata/format1/ledger.json")
	if err != nil {
		t.Fatal(err)
	}
	l := decodeLedger(string(stored))
	if got := l.sorted(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	// Released programs read what this one writes, too.
	if text, err := l.encode(); err != nil || text != strings.TrimSpace(string(stored)) {
		t.Errorf("it is written back as %s, %v", text, err)
	}
	if ledgerKey != "ledger:1" || changedMessage != "overrides" {
		t.Errorf("the key %q or the message %q is not that of format 1", ledgerKey, changedMessage)
	}
}
