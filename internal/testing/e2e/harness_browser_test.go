//go:build unix

package e2e

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
)

const markup = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`

// browser is a tab of headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
}

// needBrowser returns the path of Chromium. Without one, it skips the test.
func needBrowser(t testing.TB) string {
	path, err := exec.LookPath("chromium")
	if err != nil {
		require.Empty(t, os.Getenv("GALE_NEED_CHROMIUM"), "GALE_NEED_CHROMIUM is set: %v", err)
		t.Skip("the dashboard is not tested in a browser, because chromium is not installed")
	}
	return path
}

func startBrowser(t testing.TB, more ...chromedp.ExecAllocatorOption) browser {
	path := needBrowser(t)
	ctx, cancel := context.WithTimeout(context.Background(), 5*program.Patience)
	t.Cleanup(cancel)
	// The sandbox does not start as root or in most containers. The only page is the test's own.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(program.Patience))
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(cancel)
	return browser{t, ctx}.newTab()
}

// trusting makes the browser accept the one certificate in a file.
func trusting(t testing.TB, path ...string) chromedp.ExecAllocatorOption {
	block, _ := pem.Decode([]byte(textOf(t, path...)))
	require.NotNil(t, block)
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	digest := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
}

// newTab opens a tab in a window of its own, so that none is hidden. It closes when the test ends.
func (b browser) newTab() browser {
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(cancel)
	tab := browser{b.t, ctx}
	tab.do(chromedp.EmulateViewport(1280, 900))
	return tab
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns the value of an expression, as text.
func (b browser) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return text
}

// text returns that of all the elements that a selector finds, a line for each.
func (b browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector))
}

func (b browser) await(selector, part string) {
	b.t.Helper()
	b.awaitThat(selector+" has "+part, func() bool { return strings.Contains(b.text(selector), part) })
}

// awaitMatch waits until the text of what a selector finds matches a pattern.
func (b browser) awaitMatch(selector, pattern string) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	b.awaitThat(selector+" matches "+pattern, func() bool { return want.MatchString(b.text(selector)) })
}

// until waits until an expression is true.
func (b browser) until(expression string) {
	b.t.Helper()
	b.awaitThat(expression, func() bool { return b.eval(expression) == "true" })
}

// awaitThat logs the page if the wait fails.
func (b browser) awaitThat(what string, done func() bool) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Logf("the page says:\n%s", text)
		}
	}()
	program.Await(b.t, what, done)
	met = true
}

// awaitUpdates waits until the page has drawn new figures n times.
func (b browser) awaitUpdates(n int) {
	b.t.Helper()
	for range n {
		b.until(fmt.Sprintf(`!document.body.matches(".stale") && document.querySelector("#updated").textContent !== %q`, b.text("#updated")))
	}
}

// visit goes to an address within the page, as a link does.
func (b browser) visit(hash string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("location.hash = %q", hash))
}

// fill sets the value of an input.
func (b browser) fill(selector, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("document.querySelector(%q).value = %q", selector, value))
}

// assertNoMarkupRan checks that [markup] has stayed text.
func (b browser) assertNoMarkupRan() {
	b.t.Helper()
	assert.Equal(b.t, "undefined 0", b.eval(`window.ran + " " + document.querySelectorAll("main script, main img").length`))
}

// assertFits checks, at each width, that the page does not scroll sideways and that what a selector finds is in view.
func (b browser) assertFits(selector string, widths ...int64) {
	b.t.Helper()
	for _, width := range widths {
		b.do(chromedp.EmulateViewport(width, 900))
		b.awaitUpdates(1)
		require.NotEmpty(b.t, b.text(selector))
		assert.Equal(b.t, "true", b.eval(`document.documentElement.scrollWidth <= innerWidth`), "at %d px", width)
		assert.Empty(b.t, b.eval(fmt.Sprintf(
			`[...document.querySelectorAll(%q)].filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.textContent)`, selector)), "at %d px", width)
	}
	b.do(chromedp.EmulateViewport(1280, 900))
}

func (b browser) click(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		b.do(chromedp.Click(chromedp.CSS(selector)))
	}
}
