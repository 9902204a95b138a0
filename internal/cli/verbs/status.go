package verbs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/display"
	"github.com/paddock-zk/paddock/zk"
)

// The roles of a server that does not serve.
const (
	roleDown     = "down"
	roleNoQuorum = "no-quorum"
)

// A memberStatus is one row of the status table.
type memberStatus struct {
	Server string `json:"server"`
	ID     int64  `json:"id,omitempty"`
	Role   string `json:"role"`
	*serving
	Error string `json:"error,omitempty"`

	addr string // what answered, which tells two names for one server
}

// serving is what a server says of itself in answer to srvr.
type serving struct {
	Zxid        hex     `json:"zxid"`
	Lag         *int64  `json:"lag"` // nil without a leader to compare with
	Sessions    int     `json:"sessions"`
	Nodes       int     `json:"nodes"`
	Outstanding int     `json:"outstanding"`
	AvgLatency  float64 `json:"avgLatencyMs"`
	MaxLatency  float64 `json:"maxLatencyMs"`
	Version     string  `json:"version"`
}

func (a *App) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each server's role, zxid, lag, sessions and latency",
		Long: `Show each server's role, zxid, lag, sessions and latency. It asks the servers that
are named, and the members that their configuration lists. The exit status is 0 if
all have a quorum, 7 if none answers, and otherwise 1.`,
		Example: "  paddock --server zk1:2181 status",
		Args:    arguments(0, 0),
	}
	named := cmd.Flags().Bool("named", false, "ask only the servers that are named, and open no session")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		hosts, _, err := zk.ParseConnectString(a.dialer.server)
		if err != nil {
			return Usage(err)
		}
		if err := a.prepare(ctx); err != nil {
			return err
		}
		var rows []*memberStatus
		// The configuration has no TLS ports.
		if !*named && a.dialer.tls == nil {
			rows = a.members(ctx)
		}
		for _, host := range hosts {
			if !slices.ContainsFunc(rows, func(m *memberStatus) bool { return m.Server == host }) {
				rows = append(rows, &memberStatus{Server: host})
			}
		}
		if rows = a.probeAll(ctx, rows); ctx.Err() != nil {
			return ctx.Err()
		}
		a.printStatus(rows)
		return verdict(rows)
	})
	return cmd
}

// members returns a row for each member of the configuration. Without a quorum
// that cannot be read, and the table has to do without.
func (a *App) members(ctx context.Context) (rows []*memberStatus) {
	c, err := a.Client(ctx)
	if err != nil {
		return nil
	}
	if a.shell == nil {
		defer a.Close() // or it would be counted
	}
	cfg, _ := c.Config(ctx)
	for _, m := range cfg.Members {
		if m.Host != "" {
			rows = append(rows, &memberStatus{Server: m.Host, ID: m.ID})
		}
	}
	return rows
}

func (a *App) probeAll(ctx context.Context, rows []*memberStatus) []*memberStatus {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(a.dialer.connect))
	defer cancel()
	var probes sync.WaitGroup
	for _, m := range rows {
		probes.Go(func() {
			answer, err := m.ask(ctx, a.dialer.tls)
			if m.Role = roleDown; err == nil {
				err = m.parse(answer)
			}
			if err != nil {
				m.Error = err.Error()
			}
		})
	}
	probes.Wait()
	seen := map[string]bool{}
	rows = slices.DeleteFunc(rows, func(m *memberStatus) bool {
		again := seen[m.addr]
		seen[m.addr] = m.addr != ""
		return again
	})
	measureLag(rows)
	return rows
}

// ask sends srvr, the one word that every server answers.
func (m *memberStatus) ask(ctx context.Context, secure *tls.Config) (string, error) {
	dial := new(net.Dialer).DialContext
	if secure != nil {
		dial = (&tls.Dialer{Config: secure}).DialContext
	}
	conn, err := dial(ctx, "tcp", m.Server)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	m.addr = conn.RemoteAddr().String()
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, 64<<10))
	if len(answer) > 0 {
		return string(answer), nil // some servers reset the connection to end it
	}
	return "", cmp.Or(err, errors.New("it hung up without an answer"))
}

func (m *memberStatus) parse(answer string) error {
	if strings.Contains(answer, "not currently serving") {
		m.Role = roleNoQuorum
		return nil
	}
	fields := map[string]string{}
	for line := range strings.Lines(answer) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	zxid, err := strconv.ParseUint(fields["Zxid"], 0, 64)
	if err != nil || fields["Mode"] == "" {
		return fmt.Errorf("not a ZooKeeper server's answer: %.60q", answer)
	}
	// A figure that some server leaves out is shown as 0.
	number := func(text string) float64 { n, _ := strconv.ParseFloat(text, 64); return max(0, n) }
	latency := append(strings.Split(fields["Latency min/avg/max"], "/"), "", "")
	version, _, _ := strings.Cut(fields["Zookeeper version"], ",")
	m.Role, m.serving = fields["Mode"], &serving{
		Zxid: hex(zxid), Sessions: max(0, int(number(fields["Connections"]))-1), // less the one that asks
		Nodes: int(number(fields["Node count"])), Outstanding: int(number(fields["Outstanding"])),
		AvgLatency: number(latency[1]), MaxLatency: number(latency[2]), Version: version,
	}
	return nil
}

// measureLag counts the transactions by which each server trails the leader.
func measureLag(rows []*memberStatus) {
	leader := slices.IndexFunc(rows, func(m *memberStatus) bool { return m.Role == "leader" })
	for _, m := range rows {
		switch {
		case m.Role == "standalone":
			m.Lag = new(int64)
		case leader >= 0 && m.serving != nil:
			// Apache's count starts again in each epoch, the upper half of a zxid.
			lead := rows[leader].Zxid
			m.Lag = new(int64(max(0, lead-max(m.Zxid, lead&^0xffffffff))))
		}
	}
}

func (a *App) printStatus(rows []*memberStatus) {
	if a.json {
		for _, m := range rows {
			a.emit(m)
		}
		return
	}
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSERVER\tROLE\tZXID\tLAG\tSESSIONS\tNODES\tAVG/MAX MS\tVERSION")
	for _, m := range rows {
		id, lag, figures := "-", "-", "-\t-\t-\t-\t-\t-"
		if m.ID != 0 {
			id = fmt.Sprint(m.ID)
		}
		if m.serving != nil {
			if m.Lag != nil {
				lag = fmt.Sprint(*m.Lag)
			}
			figures = fmt.Sprintf("%v\t%s\t%d\t%d\t%.1f/%.0f\t%.24s", m.Zxid, lag, m.Sessions, m.Nodes, m.AvgLatency, m.MaxLatency, display.Line(m.Version))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", id, display.Line(m.Server), display.Line(m.Role), figures)
	}
	_ = table.Flush() // into memory
	a.printData(text.Bytes(), false)
	for _, m := range rows {
		if m.Error != "" {
			a.note("%s: %s", m.Server, m.Error)
		}
	}
}

func verdict(rows []*memberStatus) error {
	down, unwell := 0, 0
	for _, m := range rows {
		if m.Role == roleDown {
			down++
		}
		if m.serving == nil || m.Role == "read-only" {
			unwell++
		}
	}
	switch {
	case down == len(rows):
		return zk.ErrNoServer
	case unwell > 0:
		return fmt.Errorf("down or without a quorum: %d of %s", unwell, count(len(rows), "server"))
	}
	return nil
}
