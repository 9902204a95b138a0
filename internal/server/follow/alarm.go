package follow

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/observer"
)

// watchForReturn needs mu. before is what the previous probe found, which may be from before the
// take-over: a service manager can start a server again sooner than the next probe comes.
//
// A voter that was never stopped is no cause for alarm until it serves, and a leader that has
// lost its followers may take LagTimeout to notice.
func (f *Follower) watchForReturn(at *sighting, before observer.Condition) {
	s := &f.survey
	at.wasStopped = at.wasStopped || before == observer.Stopped
	if at.Condition != observer.Unreachable {
		at.returned = at.wasStopped && at.Condition != observer.Stopped ||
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
