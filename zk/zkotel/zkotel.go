// Package zkotel reports a ZooKeeper client's activity to OpenTelemetry.
//
//	hook, err := zkotel.New(otel.GetTracerProvider(), otel.GetMeterProvider())
//	c, err := zk.Connect(ctx, hosts, zk.WithHook(hook))
//
// Each call is a client span, under the span of its context. Paths appear in
// spans but not in metrics; data and credentials appear in neither.
package zkotel

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/internal/label"
)

const scope = "github.com/paddock-zk/paddock/zk/zkotel"

type hook struct {
	tracer                    trace.Tracer
	duration                  metric.Float64Histogram
	attempts, changes, events metric.Int64Counter
}

// New returns a hook that any number of clients may share. To do without traces
// or without metrics, pass a provider from OpenTelemetry's noop packages.
func New(traces trace.TracerProvider, metrics metric.MeterProvider) (zk.Hook, error) {
	if traces == nil || metrics == nil {
		return nil, errors.New("zkotel: a provider is nil")
	}
	meter := metrics.Meter(scope)
	duration, err := meter.Float64Histogram("db.client.operation.duration", metric.WithUnit("s"),
		metric.WithDescription("Time from a call to its end."), metric.WithExplicitBucketBoundaries(label.Buckets()...))
	counter := func(name, description string) metric.Int64Counter {
		c, cerr := meter.Int64Counter("zookeeper.client."+name, metric.WithDescription(description))
		err = errors.Join(err, cerr)
		return c
	}
	h := &hook{
		tracer:   traces.Tracer(scope),
		duration: duration,
		attempts: counter("connection.attempts", "Tries at connecting to one address."),
		changes:  counter("state.changes", "Times that each state was entered."),
		events:   counter("watch.events", "Node events that a watch heard."),
	}
	if err != nil {
		return nil, fmt.Errorf("zkotel: %w", err)
	}
	return h, nil
}

func (h *hook) Call(ctx context.Context, call zk.CallInfo) {
	attrs := []attribute.KeyValue{attribute.String("db.system.name", "zookeeper"), attribute.String("db.operation.name", call.Op)}
	if call.Err != nil {
		attrs = append(attrs, attribute.String("error.type", label.Result(call.Err)))
	}
	ctx, span := h.tracer.Start(ctx, "zk."+call.Op,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(call.Start), trace.WithAttributes(attrs...))
	// A refused path may be any bytes, and exporters want UTF-8.
	span.SetAttributes(attribute.String("zookeeper.path", strings.ToValidUTF8(call.Path, "\uFFFD")))
	if call.Err != nil {
		span.SetStatus(codes.Error, call.Err.Error())
	}
	span.End(trace.WithTimestamp(call.Start.Add(call.Duration)))
	h.duration.Record(ctx, call.Duration.Seconds(), metric.WithAttributes(attrs...))
}

func count(c metric.Int64Counter, key, value string) {
	c.Add(context.Background(), 1, metric.WithAttributes(attribute.String(key, value)))
}

func (h *hook) Attempt(a zk.Attempt) { count(h.attempts, "result", label.Attempt(a)) }

func (h *hook) Status(st zk.Status) { count(h.changes, "state", st.State.String()) }

func (h *hook) Event(ev zk.Event) { count(h.events, "type", ev.Type.String()) }
