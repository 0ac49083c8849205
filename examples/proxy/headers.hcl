# A shared cache under RFC 9111: lifetimes come from the responses alone.

endpoint "upstream" {
  http {
    match       = ["/"]
    lifetime    = "headers"
    credentials = "shared" # cached only if the response says that anyone may see it

    # A 5xx is a response like any other, and is cached if its headers say so.
    # Leave this line out to get a stale copy in its place.
    failures = []
  }

  # These only cap what the headers allow.
  ttl {
    fresh  = "365d"
    jitter = 0
  }

  stale {
    keep = "1d"
    wait = "30s"
  }

  timeout { after = "30s" }
}
