package web

import (
	"crypto/sha256"
	_ "embed" // for the page
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"
)

// refusalPage holds its own style, since a visitor who is refused can load nothing else.
//
//go:embed refusal.html
var refusalPage string

// Refuse answers with an error: under /api/ as JSON, to a browser as a page, and otherwise as plain text.
func Refuse(w http.ResponseWriter, r *http.Request, status int, reason string) {
	switch {
	case isAPI(r):
		JSON(w, status, map[string]string{"error": reason})
	case wantsPage(r):
		writePage(w, status, http.StatusText(status), "<p>"+html.EscapeString(reason)+"</p>")
	default:
		http.Error(w, reason, status)
	}
}

// refuseStranger answers a request that has no good credential, and says how to get one.
func refuseStranger(w http.ResponseWriter, r *http.Request) {
	const how = `<p>For a cluster, run this command and open the link that it prints:</p><pre>gale ui</pre>` +
		`<p>A local run with <code>--ui</code> prints its link when it starts.</p>`
	w.Header().Set("WWW-Authenticate", "Bearer")
	switch {
	case !wantsPage(r):
		Refuse(w, r, http.StatusUnauthorized, "not signed in, or the session has expired: open the link that 'gale ui' or a run with --ui prints, "+
			"or send the credential of a cluster file as 'Authorization: Bearer CREDENTIAL'")
	case r.URL.Path == SignInPath:
		writePage(w, http.StatusUnauthorized, "This link does not sign in",
			`<p>It has expired, is incomplete, or belongs to another cluster or run.</p>`+how+
				`<p>If this browser is signed in already, <a href="/">open the dashboard</a>.</p>`)
	default:
		writePage(w, http.StatusUnauthorized, "Sign in to the dashboard",
			`<p>This browser is not signed in, or its session has expired.</p>`+how+`<p>Then reload this page.</p>`)
	}
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func wantsPage(r *http.Request) bool {
	return !isAPI(r) && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// writePage takes markup, in which the caller has escaped all that came from elsewhere.
func writePage(w http.ResponseWriter, status int, title, body string) {
	_, style, _ := strings.Cut(refusalPage, "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	digest := sha256.Sum256([]byte(strings.ReplaceAll(style, "\r\n", "\n"))) // as a browser reads it
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'", base64.StdEncoding.EncodeToString(digest[:])))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = strings.NewReplacer("{{title}}", title, "{{body}}", body).WriteString(w, refusalPage) // the client may have gone
}
