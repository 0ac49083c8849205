package control

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/seawall/seawall/internal/admin/api"
)

func drawRecords(t *rapid.T) []record {
	targets := rapid.SampledFrom([]api.Target{
		{}, {Kind: "store"}, {Kind: "endpoint", Name: "a"}, {Kind: "endpoint", Name: "*"},
		{Kind: "endpoint", Name: "a", Module: "ttl"}, {Kind: "endpoint", Name: "*", Module: "ttl"}, {Kind: "origin", Name: "a", Module: "ttl"},
	})
	records := make([]record, rapid.IntRange(0, 20).Draw(t, "records"))
	for i := range records {
		r := &records[i]
		r.Target = targets.Draw(t, "target")
		r.version = version{stamp(rapid.IntRange(1, 6).Draw(t, "at")), fmt.Sprint(i)}
		if r.Target.Kind != "" && rapid.Bool().Draw(t, "sets") {
			r.Setting, r.Value = rapid.SampledFrom([]string{"x", "y"}).Draw(t, "setting"), json.RawMessage("null")
		}
	}
	return records
}

func TestLedgersAgreeWhateverTheOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		// The model replays the changes in the order of their versions.
		var want []record
		for _, r := range slices.SortedFunc(slices.Values(records), oldestFirst) {
			want = slices.DeleteFunc(want, func(old record) bool {
				named := old.Target
				if r.Target.Name == "*" {
					named.Name = "*"
				}
				return old.slot == r.slot || r.isRemoval() && (r.Target.Kind == "" || r.Target == named)
			})
			if !r.isRemoval() {
				want = append(want, r)
			}
		}

		var instances [3]ledger
		for _, r := range rapid.Permutation(records).Draw(t, "order") {
			l := &instances[rapid.IntRange(0, 2).Draw(t, "instance")]
			*l = l.with(r)
		}
		var stored ledger
		for _, l := range instances {
			text, err := l.with(stored.sorted()...).encode()
			if err != nil {
				t.Fatal(err)
			}
			stored = decodeLedger(text)
		}
		if got := liveIn(0, stored); !slices.EqualFunc(got, want, func(a, b record) bool { return oldestFirst(a, b) == 0 }) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for _, l := range instances {
			if n := l.with(stored.sorted()...).missingFrom(stored); n > 0 {
				t.Fatalf("an instance would write %d records again", n)
			}
		}
	})
}

func TestAFullLedgerForgetsWhatEndedFirst(t *testing.T) {
	named := func(at int, setting string) record {
		r := record{slot: slot{api.Target{Kind: "endpoint", Name: fmt.Sprint(at)}, setting}, version: version{At: stamp(at)}}
		r.By = strings.Repeat("x", 1000)
		return r
	}
	lasting, expired := named(1, "mode"), named(2, "mode")
	expired.Until = 3
	records := []record{lasting, expired}
	for at := 3; at <= 1000; at++ {
		records = append(records, named(at, ""))
	}
	l := ledger{}.with(records...)
	if size := sizeOf(l.sorted()); size > maxLedgerBytes || !l.has(lasting) || l.has(expired) || !l.has(records[999]) {
		t.Errorf("%d bytes; lasting %v, expired %v, newest removal %v", size, l.has(lasting), l.has(expired), l.has(records[999]))
	}
}
