// Plugin uses a module of its own, chaos, from a policy.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"

	"github.com/seawall/seawall"

	_ "github.com/seawall/seawall/examples/plugin/chaos" // registers the block
)

//go:embed policy.hcl
var policy []byte

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	client, err := seawall.New("policy.hcl", policy)
	if err != nil {
		return err
	}
	defer client.Close()

	greetings, err := seawall.Bind(client, "greeting", func(_ context.Context, name string) (string, error) {
		return "Hello, " + name, nil
	})
	if err != nil {
		return err
	}
	for _, name := range []string{"Ada", "Grace", "Ken", "Rob"} {
		text, info, err := greetings.Fetch(ctx, name)
		if err != nil {
			return err
		}
		if info.Cause != nil {
			text += fmt.Sprintf(" (%v)", info.Cause)
		}
		fmt.Printf("%-8s  %s\n", info.Source, text)
	}
	return nil
}
