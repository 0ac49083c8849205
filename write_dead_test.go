package seawall_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules"
)

func worklistOf(t testing.TB, c *seawall.Client) modules.Worklist {
	t.Helper()
	list, ok := modules.Find[modules.Worklist](c.Runtime().Policy().Endpoints[0].Modules)
	if !ok {
		t.Fatal("the endpoint has no worklist")
	}
	return list
}

func deadLetters(t testing.TB, c *seawall.Client, want int) []modules.Item {
	t.Helper()
	items, err := worklistOf(t, c).Items(t.Context(), 100)
	if err != nil || len(items) != want {
		t.Fatalf("got dead letters %+v and error %v, want %d", items, err, want)
	}
	return items
}

func TestPromise8AWriteThatFailsForGoodWaitsForAnOperator(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		rows.rows["a/\xff"] = "0"
		a := f.writer(rows, anHour, writeBehind())
		rows.fail(errRejected)
		for _, key := range []string{"a/\xff", "b", "c", "d"} {
			a.put(t, key, "1")
		}
		a.read("a/\xff").is(t, "1", seawall.SourceStore)
		time.Sleep(2 * time.Second)
		items, list := deadLetters(t, a.client, 4), worklistOf(t, a.client)
		equal(t, "the first", items[0].Title+": "+items[0].Detail, `key "a/\xff": the price is negative`)
		equal(t, "trouble", blockOf(t, a.client, "write").Trouble, "Dead letters to retry or discard: 4.")
		equal(t, "log lines", a.logs.count("failed for good"), 1)
		a.read("a/\xff").is(t, "0", seawall.SourceOrigin)

		rows.fail(nil)
		must(t, list.Act(t.Context(), items[0].ID, "retry"))
		equal(t, "a read after the retry", a.read("a/\xff").value, "1")
		must(t, list.Act(t.Context(), items[1].ID, "discard"))
		wantErr(t, list.Act(t.Context(), items[1].ID, "retry"), seawall.ErrNotFound)
		wantErr(t, list.Act(t.Context(), "junk", "retry"), seawall.ErrNotFound)
		wantText(t, list.Act(t.Context(), items[2].ID, "burn"), `no action "burn"`)
		a.put(t, "c", "2")
		deadLetters(t, a.client, 1)
		must(t, list.Act(t.Context(), "all", "retry"))
		time.Sleep(2 * time.Second)
		equal(t, "saves", rows.history(), "a/\xff=1 d=1 c=2")
		equal(t, "state", blockOf(t, a.client, "write").State, "empty")
	})
}

func TestAFailingWriteBacksOffUpToItsAttemptsAndHoldsUpNoOther(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		a := f.writer(rows, writeBehind("max_attempts = 4"))
		rows.onSave(func(_ context.Context, key, _ string) error {
			if key == "bad" {
				panic("boom")
			}
			return nil
		})
		a.put(t, "bad", "1")
		time.Sleep(3 * time.Second)
		equal(t, "state", blockOf(t, a.client, "write").State, "stalled")
		a.put(t, "good", "1")
		time.Sleep(4 * time.Second)
		equal(t, "saves", rows.history(), "good=1")
		deadLetters(t, a.client, 0)
		time.Sleep(2 * time.Second)
		deadLetters(t, a.client, 1)
		_, tries := rows.counts()
		equal(t, "tries", tries, 4+1)
	})
}

func TestAWriteOfAnotherTypeIsNeverGuessedAt(t *testing.T) {
	type (
		older struct{ Price int }
		newer struct{ Price, Stock int }
	)
	inFleet(t, func(t *testing.T, f *fleet) {
		policy := endpoint(writeBehind("max_attempts = 2", `drain = "0s"`))
		a := f.start(policy)
		ep := bind[string, older](t, a.client, "e", nil, seawall.WithSave(func(context.Context, string, older) error { return errDown }))
		must(t, ep.Set(t.Context(), "k", older{3}))
		wantText(t, a.client.Close(), "1 keys have writes")

		b, rows := f.start(policy), newRowStore()
		bind[string, newer](t, b.client, "e", nil, seawall.WithSave(func(ctx context.Context, key string, v newer) error {
			return rows.save(ctx, key, fmt.Sprint(v))
		}))
		time.Sleep(5 * time.Second)
		item := deadLetters(t, b.client, 1)[0]
		equal(t, "actions", fmt.Sprint(item.Actions), "[retry discard convert]")
		must(t, worklistOf(t, b.client).Act(t.Context(), item.ID, "convert"))
		time.Sleep(time.Second)
		equal(t, "saves", rows.history(), "k={3 0}")
	})
}
