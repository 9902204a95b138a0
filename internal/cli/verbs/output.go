package verbs

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/paddock-zk/paddock/internal/display"
	"github.com/paddock-zk/paddock/zk"
)

// emit prints one result: value with --json, and otherwise the lines. A failed
// write is reported when the output is flushed.
func (a *App) emit(value any, lines ...string) {
	if a.json {
		enc := json.NewEncoder(a.out)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(value)
		return
	}
	for _, line := range lines {
		fmt.Fprintln(a.out, display.Line(line))
	}
}

// note tells the user something that is no part of the output.
func (a *App) note(format string, args ...any) {
	_ = a.out.Flush() // keeps the order on a terminal; the error stays for the last flush
	fmt.Fprintln(a.notes, display.Line(fmt.Sprintf(format, args...)))
}

// hex is a zxid or a session id. As a JSON number, most readers would round it.
type hex int64

func (h hex) String() string               { return "0x" + strconv.FormatUint(uint64(h), 16) }
func (h hex) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// nodeStat is a Stat under zkCli's names.
type nodeStat struct {
	Czxid          hex    `json:"cZxid"`
	Ctime          string `json:"ctime"`
	Mzxid          hex    `json:"mZxid"`
	Mtime          string `json:"mtime"`
	Pzxid          hex    `json:"pZxid"`
	Cversion       int32  `json:"cversion"`
	Version        int32  `json:"dataVersion"`
	Aversion       int32  `json:"aclVersion"`
	EphemeralOwner hex    `json:"ephemeralOwner"`
	DataLength     int32  `json:"dataLength"`
	NumChildren    int32  `json:"numChildren"`
}

// statIf returns nil unless the Stat is wanted.
func statIf(wanted bool, s zk.Stat) *nodeStat {
	if !wanted {
		return nil
	}
	return &nodeStat{
		hex(s.Czxid), timestamp(s.Created()), hex(s.Mzxid), timestamp(s.Modified()), hex(s.Pzxid),
		s.Cversion, s.Version, s.Aversion, hex(s.EphemeralOwner), s.DataLength, s.NumChildren,
	}
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func (s *nodeStat) lines() []string {
	if s == nil {
		return nil
	}
	return []string{
		fmt.Sprint("cZxid = ", s.Czxid), "ctime = " + s.Ctime,
		fmt.Sprint("mZxid = ", s.Mzxid), "mtime = " + s.Mtime,
		fmt.Sprint("pZxid = ", s.Pzxid),
		fmt.Sprint("cversion = ", s.Cversion),
		fmt.Sprint("dataVersion = ", s.Version),
		fmt.Sprint("aclVersion = ", s.Aversion),
		fmt.Sprint("ephemeralOwner = ", s.EphemeralOwner),
		fmt.Sprint("dataLength = ", s.DataLength),
		fmt.Sprint("numChildren = ", s.NumChildren),
	}
}

// A node is the JSON for a path, perhaps with its Stat.
type node struct {
	Path string    `json:"path"`
	Stat *nodeStat `json:"stat,omitempty"`
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// A progress is a bar on stderr. It appears only on a terminal, and only once
// the work has proved long.
type progress struct {
	done  int64
	start func() *progressbar.ProgressBar // nil if there is to be no bar
	due   time.Time
	bar   *progressbar.ProgressBar
}

// progress prepares a bar. total is asked at most once; below 1 means unknown.
func (a *App) progress(label string, shown bool, total func() int64) *progress {
	p := &progress{due: time.Now().Add(300 * time.Millisecond)}
	if shown && isTerminal(a.stderr) {
		p.start = func() *progressbar.ProgressBar {
			n := total()
			if n < 1 {
				n = -1
			}
			return progressbar.NewOptions64(n,
				progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(label),
				progressbar.OptionShowCount(), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish(),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
		}
	}
	return p
}

func (p *progress) add(n int) {
	if p.done += int64(n); p.start == nil || time.Now().Before(p.due) {
		return
	}
	if p.due = time.Now().Add(100 * time.Millisecond); p.bar == nil {
		p.bar = p.start()
	}
	_ = p.bar.Set64(p.done) // it only complains of work beyond the estimate
}

// clear takes the bar off the screen, until the next add.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // nothing depends on the bar
	}
}
