package drill

import (
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"
)

// CacheAside is the pattern that most programs start with: GET, on a miss or an
// error load and SET, and DEL after a write. It uses go-redis's defaults.
type CacheAside struct{}

// Name implements [System].
func (CacheAside) Name() string { return "Cache-aside" }

// Start implements [System].
func (CacheAside) Start(env Env) (Instance, error) {
	return &aside{env: env, redis: redis.NewClient(&redis.Options{Addr: env.RedisAddr})}, nil
}

type aside struct {
	env   Env
	redis *redis.Client
}

func (a *aside) Get(ctx context.Context, key string) (value Value, err error) {
	if data, err := a.redis.Get(ctx, key).Bytes(); err == nil && json.Unmarshal(data, &value) == nil {
		return value, nil
	}
	if value, err = a.env.Load(ctx, key); err != nil {
		return Value{}, err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return Value{}, err
	}
	a.redis.Set(ctx, key, data, a.env.Fresh) // the caller has a value even if this fails
	return value, nil
}

func (a *aside) Invalidate(ctx context.Context, key string) error { return a.redis.Del(ctx, key).Err() }

func (a *aside) Close() error { return a.redis.Close() }
