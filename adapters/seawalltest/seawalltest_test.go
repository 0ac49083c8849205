package seawalltest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawalltest"
)

// Neither the variable nor the file exists, and the address would be refused.
const policy = `
locals { token = file("/no/such/secret") }
store "redis" { url = env("SEAWALLTEST_NO_SUCH_URL") }
store "redis" "queue" { url = env("SEAWALLTEST_NO_SUCH_URL") }
admin {
  listen = "not an address"
  token  = local.token
}
origin "db" {}
endpoint "name" {
  origin = "db"
  ttl { fresh = "1h" }
  stale { keep = "1h" }
  cache_outage { mode = "never" }
  fallback { value = "someone" }
}`

// each runs a test on the real clock and on synctest's. Its read spells an answer.
func each(t *testing.T, test func(t *testing.T, c *seawalltest.Client, read func(id int, want string))) {
	run := func(t *testing.T) {
		c := seawalltest.New(t, policy)
		names, err := seawall.Bind(c.Client, "name", func(_ context.Context, id int) (string, error) { return fmt.Sprint("user", id), nil })
		if err != nil {
			t.Fatal(err)
		}
		test(t, c, func(id int, want string) {
			t.Helper()
			name, info, err := names.Fetch(t.Context(), id)
			if got := fmt.Sprint(name, " ", info.Source, " ", info.Cause); err != nil || !strings.HasPrefix(got, want) {
				t.Errorf("got %q and error %v, want %q", got, err, want)
			}
		})
	}
	t.Run("real clock", run)
	t.Run("synctest", func(t *testing.T) { synctest.Test(t, run) })
}

func TestACacheOutage(t *testing.T) {
	each(t, func(t *testing.T, c *seawalltest.Client, read func(int, string)) {
		read(1, "user1 origin <nil>")
		c.CacheDown()
		read(1, "user1 memory <nil>")
		read(2, `someone fallback seawall: endpoint "name": refused by cache_outage`)
		if err := c.InvalidateTags(t.Context(), "any"); !errors.Is(err, seawall.ErrPending) {
			t.Errorf("got %v, want a pending invalidation", err)
		}
		c.CacheUp()
		read(2, "user2 origin <nil>")
	})
}

func TestAFailingOrigin(t *testing.T) {
	each(t, func(_ *testing.T, c *seawalltest.Client, read func(int, string)) {
		read(1, "user1 origin <nil>")
		c.Expire()
		c.FailOrigin("db", errors.New("boom"))
		read(1, "user1 memory boom")
		read(2, "someone fallback boom")
		c.FailOrigin("db", nil)
		read(1, "user1 origin <nil>")
	})
}

func TestAForcedBreakerAndOtherOverrides(t *testing.T) {
	each(t, func(_ *testing.T, c *seawalltest.Client, read func(int, string)) {
		c.OpenBreaker("db")
		read(1, `someone fallback seawall: endpoint "name": refused by breaker`)
		c.Override("name", "fallback", `{"value": "nobody"}`)
		read(1, "nobody fallback")
		c.Reset()
		read(1, "user1 origin <nil>")
		c.Override("name", "", `{"mode": "bypass"}`)
		read(1, "user1 origin <nil>")
	})
}

// spy keeps a fatal message instead of failing.
type spy struct {
	testing.TB
	said chan string
}

func (s spy) Fatal(args ...any)                 { s.said <- fmt.Sprint(args...); runtime.Goexit() }
func (s spy) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func TestAMistakeFailsTheTestAndSaysWhy(t *testing.T) {
	for want, mistake := range map[string]func(testing.TB){
		`did you mean "name"`: func(t testing.TB) { seawalltest.New(t, policy).OpenBreaker("names") },
		"no store block":      func(t testing.TB) { seawalltest.New(t, "").CacheDown() },
		"fresh":               func(t testing.TB) { seawalltest.New(t, policy).Override("name", "ttl", `{"fresh": 5}`) },
		"missing.hcl":         func(t testing.TB) { seawalltest.Open(t, "missing.hcl") },
	} {
		s := spy{t, make(chan string, 1)}
		go func() {
			defer close(s.said)
			mistake(s)
		}()
		if said := <-s.said; !strings.Contains(said, want) {
			t.Errorf("the test was told %q, want %q in it", said, want)
		}
	}
}

func TestTheSamplePolicyOpens(t *testing.T) {
	if c := seawalltest.Open(t, "../../policy.hcl"); c.AdminAddr() != "" || !c.Stats().Store.Up {
		t.Errorf("admin is at %q, and the store is %+v", c.AdminAddr(), c.Stats().Store)
	}
}
