package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTheProxyCachesAsTheHeadersSay(t *testing.T) {
	var calls atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		w.Header().Set("Cache-Control", strings.TrimPrefix(r.URL.Path, "/"))
		_, _ = io.WriteString(w, "hello")
	}))
	defer upstream.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(ctx, []string{"--policy", "headers.hcl", "--listen", "127.0.0.1:0", "--upstream", upstream.URL}, stdout)
		stdout.CloseWithError(err)
		ended <- err
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	expect := func(path string, status int, upstreamCalls int32) {
		t.Helper()
		resp, err := http.Get(strings.Fields(line)[2] + path)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != status || calls.Load() != upstreamCalls {
			t.Errorf("%s: got %d after %d calls, want %d after %d", path, resp.StatusCode, calls.Load(), status, upstreamCalls)
		}
	}

	expect("/max-age=600", http.StatusOK, 1)
	expect("/max-age=600", http.StatusOK, 1)
	expect("/max-age=0", http.StatusOK, 2)
	expect("/max-age=0", http.StatusOK, 3)
	expect("/no-cache", http.StatusOK, 4)
	upstream.Close()
	expect("/max-age=0", http.StatusOK, 4)
	expect("/no-cache", http.StatusBadGateway, 4)

	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestMissingFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"--upstream": {"--policy", "headers.hcl", "--upstream", "localhost:3000"},
		"--policy":   {"--upstream", "http://127.0.0.1:3000"},
	} {
		if err := run(t.Context(), args, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
