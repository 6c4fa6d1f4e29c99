package runner

import (
	"maps"
	"sync"
	"time"
)

// retention is how long a blob or a log is kept after its last use, for a restart or a rollback.
const retention = 10 * time.Minute

// uses knows which blobs and submissions workers use, or have used lately.
type uses struct {
	mu     sync.Mutex
	byName map[string]use
}

type use struct {
	holders int
	ended   time.Time
}

// hold marks names as in use, until release is called.
func (u *uses) hold(names []string) (release func()) {
	u.add(names, 1)
	return func() { u.add(names, -1) }
}

func (u *uses) add(names []string, holders int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byName == nil {
		u.byName = map[string]use{}
	}
	for _, name := range names {
		u.byName[name] = use{holders: u.byName[name].holders + holders, ended: time.Now()}
	}
}

// whileStill calls f, and lets no use begin until it returns.
func (u *uses) whileStill(f func(recent func(name string) bool) error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byName, func(_ string, u use) bool { return u.holders == 0 && time.Since(u.ended) > retention })
	return f(func(name string) bool {
		_, recent := u.byName[name]
		return recent
	})
}
