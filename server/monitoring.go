package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/frontend"
	"github.com/paddock-zk/paddock/internal/replica"
	"github.com/paddock-zk/paddock/internal/state"
	"github.com/paddock-zk/paddock/internal/version"
)

// monitor returns the answerer of four-letter words.
func (s *Server) monitor(ctx context.Context, cfg *Config) (word func(string) ([]byte, bool)) {
	s.serving.Go(func() {
		<-ctx.Done()
		(&ports{admin: s.ports.admin, metrics: s.ports.metrics}).close()
	})
	front, listed := s.member.Frontend, cfg.Monitoring.Words
	return func(word string) ([]byte, bool) {
		switch {
		case !slices.Contains([]string{"ruok", "srvr", "isro", "envi"}, word):
			return nil, false
		case word != "srvr" && (word != "isro" || !cfg.Ensemble.ReadOnly) && !slices.Contains(listed, word) && !slices.Contains(listed, "*"):
			return []byte(word + " is not executed because it is not in the whitelist.\n"), true
		case word == "ruok":
			return []byte("imok"), true
		case word == "isro":
			return []byte([...]string{"null", "rw", "ro"}[front.Mode()]), true
		case word == "envi":
			return []byte("Environment:\nzookeeper.version=" + version.Server() + "\n"), true
		case front.Mode() == frontend.Unavailable:
			return []byte("This ZooKeeper instance is not currently serving requests\n"), true
		}
		mode := "follower"
		switch {
		case front.Mode() == frontend.ReadOnly:
			mode = "read-only"
		case len(cfg.Ensemble.Members) == 0:
			mode = "standalone"
		case s.member.Replica.Status().Role == replica.Leader:
			mode = "leader"
		}
		var zxid int64
		front.View(func(s *state.State) { zxid = s.Zxid() })
		return fmt.Appendf(nil, "Zookeeper version: %s\nZxid: %#x\nMode: %s\n", version.Server(), zxid, mode), true
	}
}
