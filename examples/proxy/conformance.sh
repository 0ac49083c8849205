#!/usr/bin/env bash
# Runs http-cache-tests through the proxy, on loopback, and fails unless the
# score beats the best published ones. It needs Go, Node.js and npm.
# With -v it also lists the tests that did not pass.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
driver=
finish() {
  if [ -n "$driver" ]; then kill "$driver" 2>/dev/null && wait "$driver" || true; fi
  rm -rf "$work"
}
trap finish EXIT

(cd "$here" && go build -o "$work/proxy" .)
npm install --prefix "$work" --ignore-scripts --no-audit --no-fund --loglevel=error http-cache-tests@0.4.5

suite=$work/node_modules/http-cache-tests
cp "$here/conformance.mjs" "$suite"
cd "$suite"
node --no-warnings conformance.mjs "$work/proxy" "$here/headers.hcl" "$@" &
driver=$!
status=0
wait "$driver" || status=$?
driver=
exit "$status"
