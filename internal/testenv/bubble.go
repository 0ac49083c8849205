package testenv

import "github.com/seawall/seawall/internal/testenv/memredis"

// BubbleRedis is a Redis on synctest's clock.
type BubbleRedis = memredis.Server

// Bubble starts a [BubbleRedis].
var Bubble = memredis.Start
