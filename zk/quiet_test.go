package zk_test

import (
	"log"
	"strings"
	"testing"
)

// slog's default logger writes through package log.
func TestWithoutALoggerNothingIsLogged(t *testing.T) {
	var out strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&out)
	script(t, func(w *world) {
		_, p := w.connected()
		p.hangUp()
		w.accept().expire()
		w.accept().grant(2).expectNothing()
	})
	equal(t, out.String(), "")
}
