// Package setup holds what a seawall.Option changes. It stands apart so that
// package seawalltest can make options that are not public.
package setup

import (
	"github.com/seawall/seawall/internal/engine"
	"github.com/seawall/seawall/internal/policy"
)

// Options configure a client.
type Options struct {
	engine.Options
	Watch bool
	Parse func(...policy.Source) (*policy.File, error)
}
