package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/seawall/seawall"
)

func newClient(policy string) *seawall.Client {
	client, err := seawall.New("policy.hcl", []byte(policy), seawall.WithLogger(nil))
	if err != nil {
		panic(err)
	}
	return client
}

func ExampleBind() {
	client := newClient(`
		endpoint "price" {
			ttl { fresh = "5m" }
			fallback { value = 0 }
		}`)
	defer client.Close()

	prices, err := seawall.Bind(client, "price", func(_ context.Context, sku string) (int, error) {
		if sku == "kettle" {
			return 0, errors.New("connection refused")
		}
		return 24, nil
	})
	if err != nil {
		panic(err)
	}
	for _, sku := range []string{"teapot", "teapot", "kettle"} {
		price, info, _ := prices.Fetch(context.Background(), sku)
		fmt.Println(sku, price, info.Source, info.Cause)
	}
	_, err = prices.Get(context.Background(), "kettle", seawall.RequireFresh())
	fmt.Println(err)
	// Output:
	// teapot 24 origin <nil>
	// teapot 24 memory <nil>
	// kettle 0 fallback connection refused
	// connection refused
}

func ExampleNew_mistakes() {
	_, err := seawall.New("policy.hcl", []byte(`endpoint "price" {
  ttl { fresh = 300 }
  stael { keep = "1h" }
}`))
	fmt.Println(err)
	// Output:
	// policy.hcl:2:9: endpoint "price": ttl: fresh needs a unit: write fresh = "300s" for seconds, or use ms, m, h or d
	// policy.hcl:3:3: endpoint "price": unknown block "stael"; did you mean "stale"?
}

func ExampleEndpoint_GetMany() {
	client := newClient(`
		endpoint "square" {
			ttl { fresh = "5m" }
		}`)
	defer client.Close()

	squares, err := seawall.Bind[int, int](client, "square", nil, seawall.WithBatch(func(_ context.Context, ids []int) (map[int]int, error) {
		fmt.Println("the origin is asked for", ids)
		found := map[int]int{}
		for _, id := range ids {
			found[id] = id * id
		}
		return found, nil
	}))
	if err != nil {
		panic(err)
	}
	fmt.Println(squares.GetMany(context.Background(), []int{1, 2}))
	fmt.Println(squares.GetMany(context.Background(), []int{1, 2, 3, 4}))
	// Output:
	// the origin is asked for [1 2]
	// map[1:1 2:4] <nil>
	// the origin is asked for [3 4]
	// map[1:1 2:4 3:9 4:16] <nil>
}

// A write to a part drops the page that was built from it.
func ExampleEndpoint_Set() {
	client := newClient(`
		profile "cached" {
			ttl { fresh = "1h" }
		}
		endpoint "comment" { use = "cached" }
		endpoint "page" { use = "cached" }`)
	defer client.Close()
	ctx, rows := context.Background(), map[int]string{1: "first!"}

	comments, _ := seawall.Bind(client, "comment",
		func(_ context.Context, id int) (string, error) { return rows[id], nil },
		seawall.WithSave(func(_ context.Context, id int, text string) error {
			rows[id] = text
			return nil
		}))
	pages, _ := seawall.Bind(client, "page", func(ctx context.Context, id int) (string, error) {
		text, err := comments.Get(ctx, id)
		return strings.ToUpper(text), err
	})
	fmt.Println(pages.Get(ctx, 1))
	fmt.Println(comments.Set(ctx, 1, "edited"))
	fmt.Println(pages.Get(ctx, 1))
	// Output:
	// FIRST! <nil>
	// <nil>
	// EDITED <nil>
}

func ExampleClient_Do() {
	client := newClient(`
		endpoint "charge" {
			breaker { min_calls = 2 }
		}`)
	defer client.Close()

	for range 3 {
		err := client.Do(context.Background(), "charge", func(context.Context) error { return errors.New("bad gateway") })
		fmt.Println(errors.Is(err, seawall.ErrRefused), err)
	}
	// Output:
	// false bad gateway
	// false bad gateway
	// true seawall: endpoint "charge": refused by breaker: the origin is failing, so the breaker is open
}
