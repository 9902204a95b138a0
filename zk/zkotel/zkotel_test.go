package zkotel_test

import (
	"maps"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/zkotel"
	"github.com/paddock-zk/paddock/zktest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestSpansAndMetrics(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	traces := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	hook := must(zkotel.New(traces, metric.NewMeterProvider(metric.WithReader(reader))))

	ctx, parent := traces.Tracer("test").Start(t.Context(), "parent")
	c := zktest.StartServers(t).Connect(zk.WithHook(hook))
	must(c.Watch(ctx, "/"))
	must(c.Set(ctx, "/", nil, 0))
	if _, err := c.GetAsync(ctx, "/missing", nil).Wait(); err == nil || c.Close() != nil {
		t.Fatal("want a missing node and a clean close")
	}

	ended := spans.Ended()
	if len(ended) != 3 {
		t.Fatalf("got %d spans, want 3", len(ended))
	}
	get := ended[2]
	attrs := attribute.NewSet(get.Attributes()...)
	const wantAttrs = "db.operation.name=get,db.system.name=zookeeper,error.type=no_node,zookeeper.path=/missing"
	if got := attrs.Encoded(attribute.DefaultEncoder()); got != wantAttrs || get.Name() != "zk.get" ||
		get.Status().Code != codes.Error || !get.Parent().Equal(parent.SpanContext()) {
		t.Errorf("got span %s with %s, %v, under %v", get.Name(), got, get.Status(), get.Parent())
	}

	var data metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &data); err != nil {
		t.Fatal(err)
	}
	series := map[string]int{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch d := m.Data.(type) {
		case metricdata.Sum[int64]:
			series[m.Name] = len(d.DataPoints)
		case metricdata.Histogram[float64]:
			series[m.Name] = len(d.DataPoints)
		}
	}
	want := map[string]int{
		"db.client.operation.duration": 3, "zookeeper.client.connection.attempts": 1,
		"zookeeper.client.state.changes": 3, "zookeeper.client.watch.events": 1,
	}
	if !maps.Equal(series, want) {
		t.Errorf("got series %v, want %v", series, want)
	}
}
