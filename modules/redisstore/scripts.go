package redisstore

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/seawall/seawall/modules"
)

//go:embed lua
var luaFiles embed.FS

var (
	acquireScript    = ownScript("acquire")
	renewScript      = ownScript("renew")
	finishScript     = ownScript("finish")
	replaceScript    = ownScript("replace")
	invalidateScript = ownScript("invalidate")
	markersScript    = ownScript("markers")
)

type script struct {
	source, sha string
}

func newScript(source string) *script {
	sum := sha1.Sum([]byte(source))
	return &script{source: source, sha: hex.EncodeToString(sum[:])}
}

func ownScript(name string) *script {
	var source []byte
	for _, file := range []string{"common", name} {
		text, err := luaFiles.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return newScript(string(source))
}

// call makes a call of the script, on the server that has the first key.
func (s *script) call(keys []string, args ...any) call {
	all := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", s.sha, len(keys))
	for _, key := range keys {
		all = append(all, key)
	}
	c := call{kind: callCommand, script: s, args: append(all, args...)}
	if len(keys) > 0 {
		c.key = keys[0]
	}
	return c
}

// flatten turns a reply into strings.
func flatten(reply any) ([]string, error) {
	items, ok := reply.([]any)
	if !ok {
		items = []any{reply}
	}
	list := make([]string, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case string:
			list[i] = item
		case int64:
			list[i] = strconv.FormatInt(item, 10)
		default:
			return nil, fmt.Errorf("item %d of the script's reply is neither a string nor an integer", i+1)
		}
	}
	return list, nil
}

// parseStamp reads digits that one of our scripts has checked.
func parseStamp(digits string) modules.Stamp {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return modules.Stamp(n)
}

// millis is a TTL for Redis, to which zero means "delete" or "for ever".
func millis(d time.Duration) int64 { return max(d.Milliseconds(), 0) + 1 }
