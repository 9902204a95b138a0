package follow

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

// A member asks all the members a question through the log, and they answer the same way.
// That needs no leader to relay it, and an operator's commands ask seldom.

// maxQuestions is how many questions wait to be answered. Any more get no answer.
const maxQuestions = 16

// A message is the content of a state.Notice. It has one of its fields.
type message struct {
	Question *question `json:"question,omitempty"`
	Answer   *answer   `json:"answer,omitempty"`
	Mark     int64     `json:"mark,omitempty"`
}

type question struct {
	ID int64 `json:"id"`
	// TailAfter, if not 0, asks for the end of Apache's log from there, and not for the member's status.
	TailAfter int64 `json:"tailAfter,omitempty"`
}

type answer struct {
	ID     int64  `json:"id"`
	Member uint64 `json:"member"`
	// Reads is the server whose files the member can read, or 0.
	Reads uint64 `json:"reads,omitempty"`

	Problem  string  `json:"problem,omitempty"`
	Sessions []int64 `json:"sessions,omitempty"`
	Tail     *tail   `json:"tail,omitempty"`
}

// answers are those to one of this member's questions.
type answers struct{ list []answer }

func (f *Follower) tell(m message) {
	text, _ := json.Marshal(m) // it has only numbers, texts and bytes
	f.propose((&state.Notice{Message: text}).Append(nil))
}

// A mark is a place among this member's commands, which the state may ignore without a word.
type mark struct{ number, jumps int64 }

// mark proposes one.
func (f *Follower) mark() (m mark) {
	f.view(func() {
		f.marks++
		m = mark{number: f.marks, jumps: f.applied.jumps}
		f.tell(message{Mark: m.number})
	})
	return m
}

// awaitMark waits until the state is past every command that was proposed before m.
func (f *Follower) awaitMark(ctx context.Context, m mark) error {
	for number, reached := m.number, false; ; m = f.mark() {
		err := f.await(ctx, func() bool { reached = f.applied.mark >= number; return reached || f.applied.jumps != m.jumps })
		if err != nil || reached {
			return err
		}
	}
}

// noticed needs mu. A question in a log that is being replayed has nobody waiting for it.
func (f *Follower) noticed(text []byte, local bool) {
	var m message
	if json.Unmarshal(text, &m) != nil {
		return
	}
	if local {
		f.applied.mark = max(f.applied.mark, m.Mark)
	}
	if m.Question != nil && f.current.Load() {
		select {
		case f.questions <- *m.Question:
		default:
		}
	}
	if m.Answer != nil && f.answers[m.Answer.ID] != nil {
		waiting := f.answers[m.Answer.ID]
		waiting.list = append(waiting.list, *m.Answer)
	}
}

func (f *Follower) runAnswers(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case q := <-f.questions:
			a := answer{ID: q.ID, Member: f.member.ID, Reads: f.cfg.Local.Voter}
			switch {
			case q.TailAfter == 0:
				f.flushProof()
				a.Problem, a.Sessions = f.Problem(), f.member.Frontend.Sessions()
			case a.Reads != 0:
				a.Tail = f.readLocalTail(ctx, q.TailAfter)
			}
			f.tell(message{Answer: &a})
		}
	}
}

// ask returns the answers that have come when all members have answered, or enough is true of them, or ctx ends.
func (f *Follower) ask(ctx context.Context, q question, enough func([]answer) bool) (list []answer) {
	members, waiting := f.members(), new(answers)
	q.ID = rand.Int64()
	f.view(func() { f.answers[q.ID] = waiting })
	f.tell(message{Question: &q})
	_ = f.await(ctx, func() bool {
		return enough(waiting.list) || len(silentAmong(members, waiting.list)) == 0
	})
	f.view(func() {
		delete(f.answers, q.ID)
		list = waiting.list
	})
	return list
}

func answerOf(list []answer, member uint64) *answer {
	if i := slices.IndexFunc(list, func(a answer) bool { return a.Member == member }); i >= 0 {
		return &list[i]
	}
	return nil
}

func silentAmong(members []uint64, list []answer) []uint64 {
	return slices.DeleteFunc(slices.Clone(members), func(id uint64) bool { return answerOf(list, id) != nil })
}

// members returns the ids of Paddock's members.
func (f *Follower) members() (ids []uint64) {
	f.store.ViewUnless(store.Unconcerned, func(s *state.State) {
		if agreed := s.Members(); agreed != nil {
			for _, m := range agreed.Members {
				ids = append(ids, m.ID)
			}
		}
	})
	if !slices.Contains(ids, f.member.ID) {
		ids = append(ids, f.member.ID)
	}
	return ids
}
