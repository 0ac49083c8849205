package admin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/stats"
)

// A remedy is a command that may help. Only this advice knows blocks by name:
// one that it does not know can still be switched off.
type remedy struct{ command, effect string }

var plainWord = regexp.MustCompile(`^[\w./:=@-]+$`)

// command spells a line that a POSIX shell passes on word for word.
func command(words ...string) string {
	line := "seawall"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}

// try is an override that ends by itself, in case it does not help.
func try(t api.Target, setting, effect string) remedy {
	return remedy{command(slices.Concat([]string{"set"}, strings.Fields(t.String()), []string{setting, "--for", "15m"})...), effect}
}

func undo(o api.Override, effect string) remedy {
	return remedy{command(append([]string{"unset"}, strings.Fields(o.Target.String())...)...), effect}
}

func holdOpen(breaker api.Target, effect string) remedy { return try(breaker, "force=open", effect) }

// onPolicy is a command that reads the policy's files, if there are any.
func (d *diagnosis) onPolicy(verb, effect string) remedy {
	if d.Policy.Path == "" {
		return remedy{}
	}
	return remedy{command(verb, d.Policy.Path), effect}
}

// loosen lets more through a block that refuses calls.
func (d *diagnosis) loosen(b stats.Module) remedy {
	target := targetOf(b.Scope, b.Name)
	setting := map[string]string{"rate_limit": "limit", "concurrency": "max"}[b.Name]
	var limit int64
	switch {
	case b.Name == "breaker": // it has closed again
		return remedy{}
	case json.Unmarshal(b.Settings[setting], &limit) == nil && limit > 0:
		return try(target, fmt.Sprintf("%s=%d", setting, limit+(limit+1)/2), "Lets half as many again through. Do it only if the origin has room.")
	}
	return try(target, "enabled=false", "Leaves it to the other guards. Do it only if the origin has room.")
}

// resume undoes the override that keeps an endpoint from its origin.
func (d *diagnosis) resume(e *stats.Endpoint) remedy {
	if o, ok := d.override(api.Target{Kind: "endpoint", Name: e.Name}, "mode"); ok && e.Mode != "normal" {
		return undo(o, "Puts it back in the mode that the policy's file gives.")
	}
	return remedy{}
}

// soften finds an endpoint something better to answer with than an error.
func (d *diagnosis) soften(e *stats.Endpoint) remedy {
	if r := d.resume(e); r.command != "" {
		return r
	}
	for _, name := range []string{"stale", "fallback"} {
		target := api.Target{Kind: "endpoint", Name: e.Name, Module: name}
		i := slices.IndexFunc(e.Modules, func(b stats.Module) bool { return b.Name == name })
		switch o, overridden := d.override(target, "enabled"); {
		case i >= 0 && !e.Modules[i].Enabled && overridden:
			return undo(o, "Switches "+name+" back on.")
		case i < 0 && name == "stale" && e.Cached:
			return try(target, "keep=1h", "Keeps old copies to answer with. It helps only keys that load from now on.")
		}
	}
	return remedy{}
}
