package steady

import (
	"context"

	"github.com/paddock-zk/paddock/zk"
)

// A Removal is the deletion of an ephemeral node. It goes on in the background
// until the node is gone, the server refuses, or the session ends.
type Removal struct {
	s    *zk.Session
	over context.Context
	err  error // set before over ends
}

// Remove starts to delete a node of s whose name nobody else will use. The
// first try is queued before it returns, and so precedes the caller's next call.
func Remove(s *zk.Session, path string) *Removal {
	ctx := s.Context()
	first := s.DeleteAsync(ctx, path, zk.AnyVersion, nil)
	return Background(s, func() error {
		if f := first; f != nil {
			first = nil
			_, err := f.Wait()
			return err
		}
		return s.Delete(ctx, path, zk.AnyVersion)
	})
}

// Background starts a Removal that consists of step, which must be safe to repeat.
func Background(s *zk.Session, step func() error) *Removal {
	over, finish := context.WithCancel(context.Background())
	r := &Removal{s: s, over: over}
	go func() {
		defer finish()
		if err := Retry(s.Context(), step); s.Context().Err() == nil {
			r.err = Ignore(err, zk.ErrNoNode, zk.ErrSessionExpired, zk.ErrClosed)
		}
	}()
	return r
}

// Wait waits for the removal for as long as the client is connected and ctx
// lasts. Its only error is a server's refusal: otherwise the node is sure to go.
func (r *Removal) Wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.over, cancel)()
	for status := range r.s.Statuses(ctx) {
		if status.State != zk.StateConnected {
			break
		}
	}
	if r.over.Err() == nil {
		return nil
	}
	return r.err
}
