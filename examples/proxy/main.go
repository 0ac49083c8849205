// Proxy is a reverse proxy that guards and caches one upstream server.
//
//	go run ./examples/proxy --policy examples/proxy/headers.hcl \
//		--listen 127.0.0.1:8080 --upstream http://127.0.0.1:3000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallhttp"
	"github.com/seawall/seawall/modules"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "proxy:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("proxy", flag.ExitOnError)
	policy := flags.String("policy", "", "the policy `file`")
	listen := flags.String("listen", "127.0.0.1:8080", "the `address` to listen on")
	target := flags.String("upstream", "", "the `URL` of the server to stand in front of")
	if err := flags.Parse(args); err != nil {
		return err
	}
	upstream, err := url.Parse(*target)
	if err != nil || upstream.Host == "" || upstream.Scheme != "http" && upstream.Scheme != "https" {
		return errors.New("--upstream needs a URL such as http://127.0.0.1:3000")
	}
	if *policy == "" {
		return errors.New("--policy needs a file, such as examples/proxy/headers.hcl")
	}

	logger := hclog.New(&hclog.LoggerOptions{Name: "proxy"})
	client, err := seawall.Open(*policy, seawall.WithLogger(logger))
	if err != nil {
		return err
	}
	defer client.Close()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "listening on http://%s\n", listener.Addr())

	server := &http.Server{Handler: newProxy(client, upstream), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}

func newProxy(client *seawall.Client, upstream *url.URL) http.Handler {
	base := &http.Transport{
		DisableCompression:  true, // encodings are between the visitor and the upstream
		MaxIdleConnsPerHost: 100,
		IdleConnTimeout:     90 * time.Second,
	}
	return &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport:    seawallhttp.Transport(client, base),
		ErrorHandler: explain,
	}
}

// explain answers when there is no response, no stale copy and no fallback.
func explain(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	switch {
	case errors.Is(err, seawall.ErrRefused):
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil(modules.RetryDelay(err).Seconds())), 1)))
	case errors.Is(err, context.DeadlineExceeded):
		status = http.StatusGatewayTimeout
	}
	http.Error(w, http.StatusText(status), status)
}
