package zkprom_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/zkprom"
	"github.com/paddock-zk/paddock/zktest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMetrics(t *testing.T) {
	ctx := t.Context()
	metrics, registry := zkprom.New(), prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics)

	c := zktest.StartServers(t).Connect(zk.WithHook(metrics))
	must(c.Watch(ctx, "/"))
	must(c.Set(ctx, "/", nil, 0))
	if _, err := c.Set(ctx, "/", nil, 0); err == nil || c.Close() != nil {
		t.Fatal("want a version conflict and a clean close")
	}

	got := map[string]float64{}
	for _, family := range must(registry.Gather()) {
		for _, m := range family.GetMetric() {
			name := family.GetName()[len("zookeeper_client_"):]
			for _, l := range m.GetLabel() {
				name += fmt.Sprintf(" %s=%s", l.GetName(), l.GetValue())
			}
			if v := m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount()); v != 0 {
				got[name] = v
			}
		}
	}
	want := map[string]float64{
		"calls_total op=watch result=ok": 1, "calls_total op=set result=ok": 1, "calls_total op=set result=bad_version": 1,
		"call_duration_seconds op=watch": 1, "call_duration_seconds op=set": 2,
		"connection_attempts_total result=ok": 1, "watch_events_total type=NodeDataChanged": 1, "state state=closed": 1,
		"state_changes_total state=connecting": 1, "state_changes_total state=connected": 1, "state_changes_total state=closed": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
