package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/examples/shop/internal/standin"
)

// serve runs one instance until ctx ends. The policy reads REDIS_URL.
func serve(ctx context.Context, policy, addr string, out io.Writer) (err error) {
	catalog := standin.StartCatalog(nil)
	defer catalog.Close()
	db, err := standin.OpenDatabase(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()

	// The client closes before the database, so that it can finish its writes.
	client, err := seawall.Open(policy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	shop, err := newShop(client, db.DB, catalog.URL)
	if err != nil {
		return err
	}
	// Take no visitor before the front page is warm.
	if err := client.Ready(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "The shop is at http://%s\n", listener.Addr())

	server := &http.Server{Handler: shop, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
