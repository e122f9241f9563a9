//go:build interop && unix

package page

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"
	"time"

	"holdfast/internal/report/status"
	"holdfast/internal/test/testenv/assert"
)

const patience = 2 * time.Minute

type object = map[string]any

// browser is one tab of the shared Chromium, in a profile of its own.
type browser struct {
	*chromium
	t       *testing.T
	session string
	loaded  bool
	// requests are the URLs that the tab has asked for, and complaints all that reached its console.
	requests, complaints []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	b := &browser{chromium: sharedChromium(t), t: t}
	assert.NoError(t, b.pipe.SetReadDeadline(time.Now().Add(3*patience)))

	var tab struct{ BrowserContextID, TargetID, SessionID string }
	assert.NoError(t, json.Unmarshal(b.call("Target.createBrowserContext", object{}), &tab))
	profile := object{"browserContextId": tab.BrowserContextID}
	t.Cleanup(func() {
		for _, complaint := range b.complaints {
			t.Errorf("the console has: %s", complaint)
		}
		b.session = ""
		b.call("Target.disposeBrowserContext", profile)
	})
	blank := object{"url": "about:blank", "browserContextId": tab.BrowserContextID}
	assert.NoError(t, json.Unmarshal(b.call("Target.createTarget", blank), &tab))
	assert.NoError(t, json.Unmarshal(b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}), &tab))
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{})
	}
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	b.screen(1280, 900, "light")
	return b
}

type devtoolsMessage struct {
	ID                    int
	Method, SessionID     string
	Params, Result, Error json.RawMessage
}

func (b *browser) call(method string, params object) json.RawMessage {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, err := json.Marshal(command)
	assert.NoError(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	assert.NoError(b.t, err)
	for {
		if m := b.receive(); m.Error != nil {
			b.t.Fatalf("%s: %s", method, m.Error)
		} else if m.ID == b.lastID {
			return m.Result
		}
	}
}

func (b *browser) receive() (m devtoolsMessage) {
	b.t.Helper()
	line, err := b.replies.ReadBytes(0)
	assert.NoError(b.t, err)
	assert.NoError(b.t, json.Unmarshal(line[:len(line)-1], &m))
	if m.SessionID != b.session {
		return m
	}
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		var event struct{ Request struct{ URL string } }
		assert.NoError(b.t, json.Unmarshal(m.Params, &event))
		b.requests = append(b.requests, event.Request.URL)
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
		b.complaints = append(b.complaints, string(m.Params))
	}
	return m
}

// open serves a report's page on loopback, under its policy, and loads it.
func (b *browser) open(report status.Report) (url string) {
	b.t.Helper()
	return b.serve(render(b.t, report))
}

func (b *browser) serve(html string) (url string) {
	b.t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", Policy())
		_, _ = w.Write([]byte(html))
	}))
	b.t.Cleanup(func() { _ = server.Config.Close() })
	url = server.URL + "/api/status?code=key"
	b.load("Page.navigate", object{"url": url})
	return url
}

func (b *browser) load(method string, params object) {
	b.t.Helper()
	b.loaded = false
	for b.call(method, params); !b.loaded; {
		b.receive()
	}
	b.expect(`document.querySelector("main")?.hidden`, "false")
}

// follow loads an address afresh, as a link from elsewhere does.
func (b *browser) follow(url string) {
	b.t.Helper()
	b.loaded = false
	for b.call("Page.navigate", object{"url": "about:blank"}); !b.loaded; {
		b.receive()
	}
	b.load("Page.navigate", object{"url": url})
}

// click gives an element the focus, and presses Enter.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.expect(`one(`+strconv.Quote(selector)+`)?.checkVisibility()`, "true")
	b.eval(`one(` + strconv.Quote(selector) + `).focus()`)
	b.press("Enter")
}

// choose picks a value from a menu.
func (b *browser) choose(id, value string) {
	b.t.Helper()
	b.eval(`Object.assign(one("#` + id + `"), {value: ` + strconv.Quote(value) + `}).dispatchEvent(new Event("change"))`)
}

// back is the browser's own button. It waits for the fragment that it should lead to.
func (b *browser) back(fragment string) {
	b.t.Helper()
	b.eval(`history.back()`)
	b.expect(`location.hash`, fragment)
}

func (b *browser) screen(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
}

// eval returns a JavaScript expression's value as text. In it, one(selector) and all(selector) find elements.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	wrapped := `((one, all) => String(` + expression + `))(s => document.querySelector(s), s => [...document.querySelectorAll(s)])`
	assert.NoError(b.t, json.Unmarshal(b.call("Runtime.evaluate", object{"expression": wrapped}), &reply))
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// expect waits for an expression to have a value.
func (b *browser) expect(expression, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience / 4); ; time.Sleep(20 * time.Millisecond) {
		if got := b.eval(expression); got == want {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("%s is %q, want %q; the console has %q", expression, got, want, b.complaints)
		}
	}
}

// press sends keys, by name or as single characters, the way a keyboard does.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	codes := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowUp": 38, "ArrowDown": 40}
	for _, key := range keys {
		typed := map[string]string{"Enter": "\r"}[key]
		if len(key) == 1 {
			typed = key
		}
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "text": typed, "windowsVirtualKeyCode": codes[key]})
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": codes[key]})
	}
}

func (b *browser) screenshot(path string) {
	b.t.Helper()
	var shot struct{ Data []byte }
	assert.NoError(b.t, json.Unmarshal(b.call("Page.captureScreenshot", object{}), &shot))
	assert.NoError(b.t, os.WriteFile(path, shot.Data, 0o644))
}
