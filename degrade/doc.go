// Package degrade has the blocks that keep an endpoint answering when it has no
// fresh value: stale, fallback and cache_outage.
//
// Its exported names are for Seawall's own packages, and may change.
package degrade
