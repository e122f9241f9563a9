// Package page builds the status page and the evidence report, each one HTML
// file that needs nothing else.
//
// The status page holds a block of JSON, which the script turns into elements
// and text nodes. No outside text is ever joined into markup.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"sync"

	"holdfast/internal/report/status"
)

//go:embed assets
var assets embed.FS

// scripts run as one module, in this order.
var scripts = []string{
	"dom", "address", "filters", "plots", "target", "rollouts", "inventory", "changes", "lists", "keys", "fleet",
}

// frame is all of the page but its data.
type frame struct{ before, after, policy string }

// The template packages are not used: they call methods by name, which makes
// the linker keep every method of the Azure SDK.
var loadFrame = sync.OnceValue(func() frame {
	style := statusStyle()
	var script string
	for _, name := range scripts {
		script += asset(name + ".js")
	}
	policy := "default-src 'none'; style-src " + hash(style) + "; script-src " + hash(script) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	html := strings.NewReplacer("{{policy}}", policy, "{{style}}", style, "{{script}}", script).Replace(asset(
		"page.html"))
	before, after, _ := strings.Cut(html, "{{data}}")
	return frame{before, after, policy}
})

func statusStyle() string { return asset("page.css") + asset("lists.css") }

func asset(name string) string {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic("page: " + name + " is not embedded")
	}
	// A browser hashes the text after it has dropped carriage returns, which a Windows checkout may add.
	return strings.ReplaceAll(string(content), "\r", "")
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Policy returns the Content-Security-Policy header to serve the page with.
// The page has the same itself, but for the part that only a header can set.
func Policy() string { return loadFrame().policy + "; frame-ancestors 'none'" }

// Write writes the page of a report from status.ReadWithHistory, whose archive has been read as far back as Reach.
func Write(w io.Writer, report status.Report) error {
	f := loadFrame()
	if _, err := io.WriteString(w, f.before); err != nil {
		return err
	}
	// The encoder escapes <, > and &, so nothing in the data can end its script element.
	if err := json.NewEncoder(w).Encode(gather(report)); err != nil {
		return err
	}
	_, err := io.WriteString(w, f.after)
	return err
}
