package seawallotel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallotel"
)

func ExampleTrace() {
	spans := tracetest.NewSpanRecorder() // a program would use an exporter
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	client, err := seawall.New("policy.hcl", []byte(`
		endpoint "greeting" {
		  ttl { fresh = "5m" }
		}`), seawall.WithLogger(nil), seawallotel.Trace(seawallotel.WithTracerProvider(provider)))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	greetings, _ := seawall.Bind(client, "greeting", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name, nil
	})
	for range 3 { // one load and two hits
		_, _ = greetings.Get(context.Background(), "Ada")
	}

	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
		for _, attr := range span.Attributes() {
			fmt.Printf("  %s = %v\n", attr.Key, attr.Value.AsInterface())
		}
	}
	// Output:
	// seawall greeting
	//   seawall.endpoint = greeting
	//   seawall.operation = get
	//   seawall.rank = needy
	//   seawall.store_down = false
	//   seawall.outcome = value
}
