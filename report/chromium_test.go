package report

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gpufit/gpufit/models"
)

// browser is a headless Chromium, driven by the DevTools protocol over pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	calls    int
	// events are those since the page was opened, as "method parameters".
	events []string
}

func startBrowser(t *testing.T) *browser {
	program := ""
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			program = path
		}
	}
	if program == "" || runtime.GOOS == "windows" {
		t.Skip("the page is not tested in a browser: that needs chromium on PATH, on Unix")
	}
	profile, err := os.MkdirTemp("", "gpufit-chromium")
	must(t, err)
	cmd := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--window-size=1440,1000", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium will not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	must(t, cmd.Start())
	must(t, theirCommands.Close())
	must(t, theirReplies.Close())
	must(t, replies.SetReadDeadline(time.Now().Add(5*time.Minute)))
	t.Cleanup(func() {
		_ = commands.Close() // which ends the browser
		kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		_ = replies.Close()
		_ = os.RemoveAll(profile)
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", params{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", params{}, nil)
	}
	return b
}

type params map[string]any

type protocolMessage struct {
	ID        int             `json:"id"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method"`
	Params    json.RawMessage `json:"params"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     json.RawMessage `json:"error,omitempty"`
}

func (b *browser) receive() (m protocolMessage) {
	b.t.Helper()
	text, err := b.replies.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	if m.Method == "Page.javascriptDialogOpening" {
		b.t.Fatalf("a dialog opened: %s", m.Params)
	}
	if m.Method != "" {
		b.events = append(b.events, m.Method+" "+string(m.Params))
	}
	return m
}

func (b *browser) call(method string, p params, result any) {
	b.t.Helper()
	b.calls++
	encoded, err := json.Marshal(p)
	must(b.t, err)
	encoded, err = json.Marshal(protocolMessage{ID: b.calls, SessionID: b.session, Method: method, Params: encoded})
	must(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	must(b.t, err)
	m := b.receive()
	for m.ID != b.calls {
		m = b.receive()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error)
	}
	if result != nil {
		must(b.t, json.Unmarshal(m.Result, result))
	}
}

// run shows a model's page in a subtest. That fails if the page logs or throws
// anything, asks for another file, or shows a number that is not one.
func (b *browser) run(name string, model models.Model, opts Options, test func(t *testing.T)) {
	parent := b.t
	defer func() { b.t = parent }()
	parent.Run(name, func(t *testing.T) {
		b.t, b.events = t, nil
		path := filepath.Join(t.TempDir(), "page.html")
		must(t, Save(context.Background(), path, model, opts))
		b.call("Page.navigate", params{"url": (&url.URL{Scheme: "file", Path: path}).String()}, nil)
		for b.count("Page.loadEventFired") == 0 {
			b.receive()
		}
		test(t)
		b.expect(`document.querySelector("#columns").outerHTML.match(/.{0,60}(NaN|undefined|Infinity|null).{0,20}/)?.[0] ?? ""`, "")
		for _, event := range b.events {
			if method, _, _ := strings.Cut(event, " "); method == "Runtime.exceptionThrown" || method == "Log.entryAdded" || method == "Runtime.consoleAPICalled" {
				t.Error(event)
			}
		}
		if n := b.count("Network.requestWillBeSent"); n != 1 {
			t.Errorf("the page made %d requests besides its own", n-1)
		}
	})
}

func (b *browser) count(method string) (n int) {
	for _, event := range b.events {
		if strings.HasPrefix(event, method+" ") {
			n++
		}
	}
	return n
}

// eval returns an expression's value as text, once the page has been drawn.
// Within it, texts(selector) lists elements' text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	const wrapper = `new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => {
		const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
		return String(%s) })`
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{"expression": fmt.Sprintf(wrapper, expression), "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value)
}

func (b *browser) expect(expression string, want any) {
	b.t.Helper()
	if got := b.eval(expression); got != fmt.Sprint(want) {
		b.t.Errorf("%s\n is %s\nwant %v", expression, got, want)
	}
}

// selected returns the heading's start, such as "Topic 3".
func (b *browser) selected() string {
	return b.eval(`document.querySelector("#heading").firstChild.data`)
}

// click presses the mouse in the middle of an element.
func (b *browser) click(selector string) {
	b.t.Helper()
	var x, y float64
	_, err := fmt.Sscanf(b.eval(fmt.Sprintf(`((node) => {
		node.scrollIntoView({block: "nearest"});
		const box = node.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2] })(document.querySelector(%q))`, selector)), "%f,%f", &x, &y)
	must(b.t, err)
	for _, kind := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": kind, "x": x, "y": y, "button": map[bool]string{true: "none", false: "left"}[kind == "mouseMoved"], "clickCount": 1}, nil)
	}
}

// press focuses an element and presses keys.
func (b *browser) press(selector string, keys ...string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`document.querySelector(%q).focus()`, selector))
	codes := map[string]int{"Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
	for _, key := range keys {
		for _, kind := range []string{"rawKeyDown", "keyUp"} {
			b.call("Input.dispatchKeyEvent", params{"type": kind, "key": key, "windowsVirtualKeyCode": codes[key]}, nil)
		}
	}
}

func (b *browser) search(text string) {
	b.press("#list", "Escape", "/")
	b.call("Input.insertText", params{"text": text}, nil)
}
