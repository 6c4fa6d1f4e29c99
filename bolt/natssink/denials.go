package natssink

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// denials gathers the subjects that the server's permissions have refused. Such a publish returns no
// error: the client hears of it later, and tells its error handler on another goroutine.
type denials struct {
	mu       sync.Mutex
	subjects map[string]error
	latest   error
}

// listen is a client's option.
func (d *denials) listen(o *nats.Options) error {
	users := o.AsyncErrorCB
	o.AsyncErrorCB = func(nc *nats.Conn, s *nats.Subscription, err error) {
		d.note(err)
		if users != nil {
			users(nc, s, err)
		}
	}
	return nil
}

func (d *denials) note(err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = err
	_, quoted, _ := strings.Cut(err.Error(), "Publish to ")
	quoted, _ = strconv.QuotedPrefix(quoted)
	if subject, malformed := strconv.Unquote(quoted); malformed == nil {
		if d.subjects == nil {
			d.subjects = map[string]error{}
		}
		d.subjects[subject] = err
	}
}

// take returns the denials since it was last called, once the handler has caught up with last, which
// is the connection's latest error.
func (d *denials) take(ctx context.Context, last error) (map[string]error, error) {
	for ctx.Err() == nil {
		d.mu.Lock()
		if subjects := d.subjects; !errors.Is(last, nats.ErrPermissionViolation) || errors.Is(d.latest, last) {
			d.subjects = nil
			d.mu.Unlock()
			return subjects, nil
		}
		d.mu.Unlock()
		time.Sleep(time.Millisecond)
	}
	return nil, ctx.Err()
}
