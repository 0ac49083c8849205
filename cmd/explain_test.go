package cmd

import (
	"slices"
	"testing"

	"github.com/seawall/seawall/modules"
)

// hedge is a module that the command has never heard of.
type hedge struct {
	Key modules.Secret `hcl:"key"`
}

func (*hedge) Provision(h modules.Host) error {
	h.Use(modules.OrderBreaker+1, func(next modules.Handler) modules.Handler { return next })
	return nil
}

func (*hedge) Explain() modules.Explanation {
	return modules.Explanation{Does: "Asks twice after 1h30m0s.", OriginDown: "Both calls fail."}
}

func init() {
	modules.Register("hedge", modules.Anywhere, func() modules.Module { return new(hedge) })
}

const explainedPolicy = `
store "redis" { url = "redis://:hunter2@127.0.0.1:1" }
origin "catalog" {
  timeout { after = "2s" }
  breaker {}
  hedge { key = "hunter2" }
  cache_outage { mode = "never" }
}
origin "spare" {
  concurrency { max = 3 }
}
endpoint "product" {
  origin = "catalog"
  ttl { fresh = "5m" }
  retry { enabled = false }
  stale {}
  fallback { value = [] }
}
endpoint "charge" {
  stale {}
}`

func TestExplainListsTheChainInOrderWithItsDefaults(t *testing.T) {
	path := saved(t, "p.hcl", explainedPolicy)
	execute(t, "explain", path).expect(t, exitOK,
		`endpoint "product"`, "share one load", "stale keep=1h", "ttl fresh=5m", "hedge*", "Asks twice after 1h30m.", "timeout* after=2s",
		`shared by the endpoints of origin "catalog"`, "Switched off: retry",
		"If Redis fails", "waits at most 50ms", "does not ask the origin",
		"If the origin fails", "the default value", "the last good copy", "Both calls fail.",
		`endpoint "charge"`, `origin "spare"`, "max=3", "run seawall check",
	).without(t, "hunter2")

	all := decoded[[]explanation](t, execute(t, "explain", path, "--json", "-e", "product").without(t, "hunter2"))
	var chain []string
	for _, link := range all[0].Chain {
		chain = append(chain, link.Module)
	}
	if want := []string{"fallback", "stale", "ttl", "cache_outage", "breaker", "hedge", "timeout"}; len(all) != 1 || !slices.Equal(chain, want) {
		t.Errorf("%d endpoints, and the chain %v", len(all), chain)
	}
}

func TestExplainPromisesNoStaleCopyWithoutACache(t *testing.T) {
	execute(t, "explain", saved(t, "p.hcl", explainedPolicy), "-e", "charge").
		expect(t, exitOK, "Not cached", "does nothing", "If Redis fails - Nothing changes.", "gets the error").without(t, "last good copy")
}

func TestExplainKnowsTheEndpointsNames(t *testing.T) {
	path := saved(t, "p.hcl", explainedPolicy)
	execute(t, "explain", path, "-e", "prodct").expect(t, exitCannotRun, `did you mean "product"?`)
	execute(t, "__complete", "explain", path, "--endpoint", "").expect(t, exitOK, "product charge")
}
