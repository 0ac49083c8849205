package seawallprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallprom"
)

func ExampleNewCollector() {
	client, err := seawall.New("policy.hcl", []byte(`
		endpoint "greeting" {
		  ttl { fresh = "5m" }
		}`), seawall.WithLogger(nil))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(seawallprom.NewCollector(client))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve this at /metrics

	greetings, _ := seawall.Bind(client, "greeting", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name, nil
	})
	for range 3 {
		_, _ = greetings.Get(context.Background(), "Ada")
	}

	page := httptest.NewRecorder()
	metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "seawall_answers_total") && !strings.HasSuffix(line, " 0\n") {
			fmt.Print(line)
		}
	}
	// Output:
	// seawall_answers_total{endpoint="greeting",origin="",source="memory"} 2
	// seawall_answers_total{endpoint="greeting",origin="",source="origin"} 1
}
