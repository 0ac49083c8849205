package write

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/seawall/seawall/modules"
)

// EventDeadLetter says that writes have failed for good.
const EventDeadLetter modules.EventKind = "dead_letter"

const (
	// untimedSave limits a save on an endpoint without a timeout block.
	untimedSave = time.Minute
	firstRetry  = time.Second
	lastRetry   = time.Minute
	maxReason   = 500
)

// The verdicts on a claimed record, as settle.lua takes them.
const (
	verdictSaved   = "saved"
	verdictUntried = "untried"
	verdictFailed  = "failed"
	verdictDead    = "dead"
)

// round is one claim and the saves that follow it, all at once.
type round struct {
	q       *queue
	token   string
	closing bool

	// answered says that the claim worked, and so that the next three are set.
	answered      bool
	claimed, left int
	next          time.Duration

	mu sync.Mutex
	// done counts the records that need no other try, and includes dead.
	done, dead, refused int
	retryAfter          time.Duration
	// err is the latest failure or refusal, and fatal the latest that was for good.
	err, fatal error
}

// round claims and saves up to size records. Closing is the server's time when
// Close began, or 0.
func (q *queue) round(size int, closing int64) *round {
	r := &round{q: q, token: rand.Text(), closing: closing != 0, next: modules.Forever}
	defer r.publish()
	asked := time.Now()
	own, _, err := q.run(q.ctx, claimScript, r.token, strconv.Itoa(size), micros(q.Lease), micros(q.Flush), strconv.FormatInt(closing, 10))
	if r.err = err; err != nil {
		return r
	}
	if next := number(own[0]); next >= 0 {
		r.next = time.Duration(next) * time.Microsecond
	}
	r.answered, r.left, r.claimed = true, int(number(own[1])), len(own[2:])/3
	if r.claimed == 0 {
		return r
	}

	ctx, cancel := context.WithCancel(q.ctx)
	var saves, renewal sync.WaitGroup
	var ids []string
	for item := range slices.Chunk(own[2:], 3) {
		ids = append(ids, item[0])
		saves.Go(func() { r.deliver(ctx, item[0], item[1], int(number(item[2]))) })
	}
	renewal.Go(func() { r.hold(ctx, cancel, ids, asked) })
	saves.Wait()
	cancel()
	renewal.Wait()
	r.next = 0 // what the saves put back is news
	return r
}

// hold renews the claims, and ends the saves before another instance can take
// their keys.
func (r *round) hold(ctx context.Context, cancel func(), ids []string, asked time.Time) {
	q := r.q
	lapse := time.AfterFunc(q.Lease-time.Since(asked), cancel)
	defer lapse.Stop()
	args := append([]string{r.token, micros(q.Lease)}, ids...)
	for sleep(ctx, q.Lease/4); ctx.Err() == nil; sleep(ctx, q.Lease/4) {
		asked = time.Now()
		if _, _, err := q.run(ctx, renewScript, args...); err == nil {
			lapse.Reset(q.Lease - time.Since(asked))
		}
	}
}

// deliver saves one record and settles its claim.
func (r *round) deliver(ctx context.Context, id, record string, tries int) {
	q := r.q
	res := q.attempt(ctx, id, record)
	verdict, pause, reason := r.judge(res, tries), time.Duration(0), ""
	switch verdict {
	case verdictFailed:
		pause = max(min(firstRetry<<min(tries, 10), lastRetry), min(modules.RetryDelay(res.Err), time.Hour))
	case verdictDead:
		reason = res.Err.Error()
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	}

	// If this fails, the claim runs out and the record is delivered again.
	ctx = context.WithoutCancel(ctx)
	own, _, err := q.run(ctx, settleScript, r.token, id, micros(q.Flush), strconv.Itoa(q.threshold), verdict, micros(pause), reason)
	died := err == nil && own[0] == verdictDead
	if died {
		q.invalidate(ctx, id) // readers may have cached the value while it waited
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch res.Outcome {
	case modules.OutcomeValue:
		q.saved.Add(1)
	case modules.OutcomeRefused:
		r.refused++
		r.retryAfter = max(r.retryAfter, modules.RetryDelay(res.Err))
	case modules.OutcomeCanceled:
	default:
		q.failed.Add(1)
	}
	switch {
	case err != nil:
		r.err = err
	case died:
		r.done, r.dead, r.fatal = r.done+1, r.dead+1, res.Err
	case verdict == verdictSaved:
		r.done++
	default:
		r.err = res.Err
	}
}

func (r *round) judge(res modules.Result, tries int) string {
	switch {
	case res.Outcome == modules.OutcomeValue:
		return verdictSaved
	case res.Outcome == modules.OutcomePermanent, res.Outcome == modules.OutcomeNotFound:
		return verdictDead
	// Close tries again without the pauses, which must not use the attempts up.
	case res.Outcome != modules.OutcomeFailed, r.closing:
		return verdictUntried
	case r.q.MaxAttempts > 0 && tries+1 >= r.q.MaxAttempts:
		return verdictDead
	}
	return verdictFailed
}

// attempt saves a record through the first binding that can read it.
func (q *queue) attempt(ctx context.Context, id, record string) (res modules.Result) {
	// A panic in the application's middleware or classifier would end each
	// instance in turn, as it claimed the record.
	defer func() {
		if p := recover(); p != nil {
			res = modules.Fail(modules.OutcomeFailed, fmt.Errorf("panic: %v", p))
			q.host.Logger().Error("recovered from a panic", "error", res.Err, "stack", string(debug.Stack()))
		}
	}()
	if q.untimed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, untimedSave, modules.ErrTimeout)
		defer cancel()
	}
	for _, b := range q.savers() {
		ctx, call, err := b.Restore(ctx, keyOf(id))
		if err != nil {
			err = errShape // the key was read back before it was queued
		} else {
			call.Load = delivery{q.saver(b)}
			res, err = q.save(ctx, b, call, record)
		}
		switch {
		case errors.Is(err, errShape), errors.Is(err, errFormat):
			res = modules.Fail(modules.OutcomeFailed, err)
		case err != nil:
			return modules.Fail(modules.OutcomePermanent, err)
		case !errors.Is(res.Err, modules.ErrClosed): // as is a binding whose Bind failed
			return res
		}
	}
	return res
}

// delivery is the loader of the drainer's own calls, which are not queued again.
type delivery struct{ modules.Loader }

func delivering(call *modules.Call) bool {
	_, ok := call.Load.(delivery)
	return ok
}

// invalidate drops a key's cached copies. The engine sees to one that is pending.
func (q *queue) invalidate(ctx context.Context, id string) {
	for _, b := range q.savers() {
		ctx, call, _ := b.Restore(ctx, keyOf(id)) // an invalidation needs only the spelling
		if err := b.Invalidate(ctx, call.Key); !errors.Is(err, modules.ErrClosed) {
			return
		}
	}
}

// publish tells the operator how the round went.
func (r *round) publish() {
	q := r.q
	switch {
	case r.done > 0, r.answered && q.waiting.Load() == 0:
		q.trouble.Store(nil)
	case r.err != nil && (r.refused == 0 || r.retryAfter == 0 || r.retryAfter >= longestPause):
		q.trouble.Store(&r.err) // a short wait for the ceiling is none
	}
	if r.answered {
		q.leftovers.Store(q.waiting.Load()+q.dead.Load() > 0)
	}
	if r.dead > 0 {
		q.host.Emit(modules.Event{Kind: EventDeadLetter, Trouble: true,
			Detail: fmt.Sprintf("the %s of %d keys failed for good: %v", q.noun, r.dead, r.fatal)})
	}
}
