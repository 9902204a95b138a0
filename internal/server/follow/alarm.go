package follow

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/observer"
)

// noteStop needs mu. It keeps what a probe that has just ended says of a stop, whoever has made it.
// A stop from before the take-over counts, unless the server has been part of Apache again since:
// a service manager can start it sooner than the next probe comes.
func (f *Follower) noteStop(at *sighting, found observer.Condition) {
	switch {
	case found == observer.Stopped:
		at.lastStopped = time.Now()
	case found == observer.Serving && !f.over.Load():
		at.lastStopped = time.Time{}
	}
}

// awaitsStop needs mu. It reports whether a voter may be about to be stopped, just after the
// take-over. Slow probes could miss that, and take its return for its having been left running.
func (s *survey) awaitsStop() bool {
	return time.Since(s.tookOverAt) < hurriedTime &&
		slices.ContainsFunc(s.sightings, func(at *sighting) bool { return at.server.Voter && at.lastStopped.IsZero() })
}

// watchForReturn needs mu. A voter that was never stopped is no cause for alarm until it serves,
// and a leader that has lost its followers may take LagTimeout to notice.
func (f *Follower) watchForReturn(at *sighting) {
	s := &f.survey
	wasStopped := !at.lastStopped.IsZero() && !at.began.Before(at.lastStopped)
	if at.Condition != observer.Unreachable {
		at.returned = wasStopped && at.Condition != observer.Stopped ||
			at.Condition == observer.Serving && time.Since(s.tookOverAt) > f.cfg.LagTimeout
	}
	was := s.alarm
	if s.alarm = s.describe(func(at *sighting) bool { return at.returned }); s.alarm != "" {
		remedy := "stop it and keep it from starting: "
		// On its old files it cannot have come so far.
		if slices.ContainsFunc(s.sightings, func(at *sighting) bool { return at.returned && at.Zxid > f.applied.First }) {
			remedy = "it runs on an export of Paddock's data, so if you have gone back to it, stop Paddock, whose data is out of date: "
		}
		s.alarm = "Apache ZooKeeper is running again after the take-over, and a client that reaches it sees another history; " + remedy + s.alarm
	}
	switch {
	case s.alarm == was:
	case s.alarm != "":
		f.log.Error("ALARM: " + s.alarm)
	default:
		f.log.Info("Apache ZooKeeper has stopped again")
	}
}
