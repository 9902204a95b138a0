// Package zkprom exposes a ZooKeeper client's activity to Prometheus.
//
//	metrics := zkprom.New()
//	registry.MustRegister(metrics)
//	c, err := zk.Connect(ctx, hosts, zk.WithHook(metrics))
//
// No path or host becomes a label, so the number of series is bounded.
package zkprom

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/internal/label"
)

// Metrics is a [zk.Hook] and a [prometheus.Collector] for one client. To register
// several, tell them apart with [prometheus.WrapRegistererWith].
type Metrics struct {
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
	attempts *prometheus.CounterVec
	changes  *prometheus.CounterVec
	state    *prometheus.GaugeVec
	events   *prometheus.CounterVec
}

// New returns metrics whose names start with zookeeper_client_.
func New() *Metrics {
	const prefix = "zookeeper_client_"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	return &Metrics{
		calls: counter("calls_total", "Calls that have ended.", "op", "result"),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "call_duration_seconds", Help: "Time from a call to its end.", Buckets: label.Buckets(),
		}, []string{"op"}),
		attempts: counter("connection_attempts_total", "Tries at connecting to one address.", "result"),
		changes:  counter("state_changes_total", "Times that each state was entered.", "state"),
		state:    prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "state", Help: "1 for the present state."}, []string{"state"}),
		events:   counter("watch_events_total", "Node events that a watch heard.", "type"),
	}
}

func (m *Metrics) parts() []prometheus.Collector {
	return []prometheus.Collector{m.calls, m.duration, m.attempts, m.changes, m.state, m.events}
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(ch chan<- *prometheus.Desc) {
	for _, part := range m.parts() {
		part.Describe(ch)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(ch chan<- prometheus.Metric) {
	for _, part := range m.parts() {
		part.Collect(ch)
	}
}

// Call implements [zk.Hook].
func (m *Metrics) Call(_ context.Context, call zk.CallInfo) {
	m.calls.WithLabelValues(call.Op, label.Result(call.Err)).Inc()
	m.duration.WithLabelValues(call.Op).Observe(call.Duration.Seconds())
}

// Attempt implements [zk.Hook].
func (m *Metrics) Attempt(a zk.Attempt) { m.attempts.WithLabelValues(label.Attempt(a)).Inc() }

// Status implements [zk.Hook].
func (m *Metrics) Status(st zk.Status) {
	m.changes.WithLabelValues(st.State.String()).Inc()
	for state := range zk.StateClosed + 1 {
		value := 0.0
		if state == st.State {
			value = 1
		}
		m.state.WithLabelValues(state.String()).Set(value)
	}
}

// Event implements [zk.Hook].
func (m *Metrics) Event(ev zk.Event) { m.events.WithLabelValues(ev.Type.String()).Inc() }
