package cmd

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/stats"
)

func TestStatusShowsTheLastTenSeconds(t *testing.T) {
	t.Parallel()
	sample := func(t api.Traffic) api.Sample {
		return api.Sample{Length: time.Second, Endpoints: map[string]api.Traffic{"product": t}, Origins: map[string]api.Traffic{"catalog": t}}
	}
	limiter := stats.Module{Name: "rate_limit", Scope: modules.Scope{Origin: "catalog"}, Enabled: true}
	limiter.Metrics = []modules.Metric{{Name: modules.MetricShare, Value: 200}}
	status := api.Status{
		Instance: api.Instance{ID: "a"},
		Snapshot: stats.Snapshot{
			Endpoints: []stats.Endpoint{{Name: "product", Mode: "normal", Cached: true}, {Name: "idle", Mode: "bypass"}},
			Origins:   []stats.Origin{{Name: "catalog", Modules: []stats.Module{limiter}}},
		},
		History: slices.Concat(
			[]api.Sample{sample(api.Traffic{Error: 1e6})},
			slices.Repeat([]api.Sample{sample(api.Traffic{
				Memory: 700, Store: 100, Origin: 49, Stale: 100, Fallback: 50, Error: 1,
				Calls: 80, Failures: 20, Refused: 5, Time: 2 * time.Second,
			})}, 10)),
	}
	addr := serve(t, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(status) })
	execute(t, "status", "--addr", addr).expect(t, exitOK, "last 10s",
		"product 1000 80% 10% 5% <1% 80", "idle 0 - - - - 0 bypass", "catalog 80 200 5 25% 25ms")
}
