package access

import (
	"bytes"
	"context"
	"crypto/x509"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
)

const (
	// reloadPeriod is the time between two looks at an identity's folder, and remindPeriod between two
	// warnings of the same thing.
	reloadPeriod = 5 * time.Second
	remindPeriod = 6 * time.Hour
	// A certificate is warned of for so long before it expires, or for the last quarter of its life if that is
	// less. A new CA has to reach every client, so it gets longer.
	ownNotice = 60 * 24 * time.Hour
	caNotice  = year
)

// Watch takes up each new certificate in the identity's folder, and warns of those that will soon expire, until ctx
// ends. Connections that are open stay so.
func (id *Identity) Watch(ctx context.Context, log *slog.Logger) {
	if id == nil {
		return
	}
	w := watcher{id: id, log: log.With("folder", id.dir), warned: map[string]time.Time{}}
	for w.remind(); wait.For(ctx, reloadPeriod); w.remind() {
		w.reload()
	}
}

type watcher struct {
	id  *Identity
	log *slog.Logger
	// warned holds when each warning was last given, since the certificate last changed.
	warned map[string]time.Time
}

func (w *watcher) warn(text string, args ...any) {
	if time.Since(w.warned[text]) >= remindPeriod {
		w.warned[text] = time.Now()
		w.log.Warn(text, args...)
	}
}

func (w *watcher) reload() {
	id := w.id
	if ca, err := os.ReadFile(filepath.Join(id.dir, caFile)); err == nil && id.CA != "" && string(ca) != id.CA {
		w.warn("ca.crt has changed, which takes effect when the node is restarted")
	}
	next, err := id.read()
	const unusable = "the certificate in the folder cannot be used, so the one from before stays in use"
	switch now := time.Now(); {
	case err != nil:
		w.warn(unusable, "why", err)
	case slices.EqualFunc(next.Certificate.Certificate, id.shown.Load().Certificate.Certificate, bytes.Equal):
		delete(w.warned, unusable)
	case now.Before(next.Leaf.NotBefore) || now.After(next.Leaf.NotAfter):
		w.warn(unusable, "why", "it has expired, or is not yet valid")
	default:
		id.shown.Store(next)
		clear(w.warned)
		w.log.Info("a new certificate is in use", "expires", next.Leaf.NotAfter)
	}
}

func (w *watcher) remind() {
	shown := w.id.shown.Load()
	if due(shown.Leaf, ownNotice) {
		w.warn("the certificate expires soon, or has; put a new one in its folder ('gale certs --renew' makes one)", "expires", shown.Leaf.NotAfter)
	}
	if shown.issuer != nil && due(shown.issuer, caNotice) {
		w.warn("the CA expires soon, or has; every node and client needs a new one by then", "expires", shown.issuer.NotAfter)
	}
}

func due(cert *x509.Certificate, notice time.Duration) bool {
	return time.Until(cert.NotAfter) < min(notice, cert.NotAfter.Sub(cert.NotBefore)/4)
}

// Expiries returns when the certificate in use expires, under "own", and for a node when its CA does, under "ca".
func (id *Identity) Expiries() map[string]time.Time {
	if id == nil {
		return nil
	}
	shown := id.shown.Load()
	expiries := map[string]time.Time{"own": shown.Leaf.NotAfter}
	if shown.issuer != nil {
		expiries["ca"] = shown.issuer.NotAfter
	}
	return expiries
}
