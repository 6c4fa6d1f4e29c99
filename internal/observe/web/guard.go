package web

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/control/access"
)

// SignInPath signs a browser in. Its parameter "token" is the pass from a [Link].
const SignInPath = "/signin"

// sessionLife is how long a browser stays signed in.
const sessionLife = 12 * time.Hour

// policy lets a page load only from its own origin, and make no markup of a string.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Link returns the address that signs a browser in, with the role of a credential, until it expires.
func Link(base string, credential access.Secret, expires time.Time) string {
	pass := access.Pass{Link: true, Role: access.File{Credential: credential}.Role(), Expires: expires}
	return strings.TrimRight(base, "/") + SignInPath + "?token=" + string(credential.Sign(pass))
}

// Visitor is who has made a request.
type Visitor struct {
	Role access.Role
	// Session is set at [SignInPath]. It is the pass for the page to keep, and send as a bearer.
	Session access.Secret
}

type visitorKey struct{}

// VisitorOf returns who made a request that has passed the guard.
func VisitorOf(r *http.Request) Visitor {
	v, _ := r.Context().Value(visitorKey{}).(Visitor)
	return v
}

// Restricted wraps a handler so that only the full role reaches it.
func Restricted(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if role := VisitorOf(r).Role; role != access.Full {
			forbid(w, r, role)
			return
		}
		next(w, r)
	}
}

func forbid(w http.ResponseWriter, r *http.Request, role access.Role) {
	Refuse(w, r, http.StatusForbidden, fmt.Sprintf("a %s's credential may not do this", role))
}

type guard struct {
	Config
	origins http.CrossOriginProtection
	next    http.Handler
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	if !g.answersTo(r) {
		Refuse(w, r, http.StatusForbidden, fmt.Sprintf("%.80q is not a name of this server; use its address, or a name in its certificate", r.Host))
		return
	}
	if g.origins.Check(r) != nil {
		Refuse(w, r, http.StatusForbidden, "this cross-origin request is not allowed")
		return
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch v := g.identify(w, r); {
	case v.Role == "":
		refuseStranger(w, r)
	case v.Role == access.Full, v.Role == access.Monitor && reads:
		g.next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitorKey{}, v)))
	default:
		forbid(w, r, v.Role)
	}
}

// answersTo reports whether a request's Host names this server, which guards against DNS rebinding. Any port is
// accepted, to allow tunnels.
func (g *guard) answersTo(r *http.Request) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return access.IsLoopback(host) || (host != "" && host == g.Name) || local.IP.Equal(net.ParseIP(host)) || g.TLS.Names(host)
}

// identify returns a visitor with no role if the request has no good credential.
func (g *guard) identify(w http.ResponseWriter, r *http.Request) Visitor {
	if r.URL.Path == SignInPath {
		return g.signIn(w, access.Secret(r.URL.Query().Get("token")))
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return Visitor{Role: g.roleOf(access.Secret(token))}
	}
	if cookie, err := r.Cookie(g.cookieName()); err == nil && g.pass(access.Secret(cookie.Value)).Role != "" {
		return Visitor{Role: access.Monitor}
	}
	return Visitor{}
}

func (g *guard) roleOf(token access.Secret) access.Role {
	if grant, ok := g.Credential.Check(token); ok {
		return grant.Role
	}
	if g.Reader != "" && subtle.ConstantTimeCompare([]byte(token), []byte(g.Reader)) == 1 {
		return access.Monitor
	}
	return g.pass(token).Role
}

// pass returns the zero pass unless the token is valid now.
func (g *guard) pass(token access.Secret) access.Pass {
	if p, ok := g.Credential.CheckPass(token); ok && time.Now().Before(p.Expires) {
		return p
	}
	return access.Pass{}
}

// signIn exchanges a link's pass for two passes: one for the page and one in a cookie. A browser sends a cookie to
// every port of the host, and with requests that other pages make, so the cookie's pass can only read.
func (g *guard) signIn(w http.ResponseWriter, token access.Secret) Visitor {
	link := g.pass(token)
	if !link.Link {
		return Visitor{}
	}
	expires := time.Now().Add(sessionLife)
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(), Value: string(g.Credential.Sign(access.Pass{Role: access.Monitor, Expires: expires})),
		Path: "/", MaxAge: int(sessionLife.Seconds()), HttpOnly: true, Secure: g.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
	return Visitor{Role: link.Role, Session: g.Credential.Sign(access.Pass{Role: link.Role, Expires: expires})}
}

// cookieName differs between the clusters on one host.
func (g *guard) cookieName() string { return "gale-" + string(g.Credential.Derive("cookie")[:8]) }
