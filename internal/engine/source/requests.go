package source

import (
	"maps"
	"sync"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// requests holds the callers that wait for a port's task.
type requests struct {
	// admitted is by sequence number. The task's lock guards it.
	admitted map[uint64]admitted

	mu sync.Mutex
	// arriving holds the requests that have been neither admitted nor shed, by ordinal.
	arriving map[uint64]*call.Request
	// lost is set once the worker has stopped, and is the result of all further requests.
	lost *call.Result
}

// admitted is a request in flight, with the answers that have come for it.
type admitted struct {
	request *call.Request
	answer  wire.Reply
	answers int
}

func newRequests() *requests {
	return &requests{admitted: map[uint64]admitted{}, arriving: map[uint64]*call.Request{}}
}

// arrive records the requests of the tuples from an ordinal on. It is called without the task's lock.
func (rs *requests) arrive(first uint64, requests []*call.Request) {
	rs.mu.Lock()
	lost := rs.lost
	for i := 0; lost == nil && i < len(requests); i++ {
		rs.arriving[first+uint64(i)] = requests[i]
	}
	rs.mu.Unlock()
	for i := 0; lost != nil && i < len(requests); i++ {
		requests[i].End(*lost, wire.Reply{})
	}
}

// take removes the request of a tuple that leaves the backlog.
func (rs *requests) take(ordinal uint64) *call.Request {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.arriving[ordinal]
	delete(rs.arriving, ordinal)
	return r
}

// collect keeps answers until their roots end. Each comes ahead of its tuple's ack.
func (rs *requests) collect(answers []wire.Reply) {
	for _, answer := range answers {
		if a, waits := rs.admitted[answer.Seq]; waits {
			rs.admitted[answer.Seq] = admitted{request: a.request, answer: answer, answers: a.answers + 1}
		}
	}
}

// judge fails a root that has finished without exactly one answer, and charges the port.
func (rs *requests) judge(seq uint64, v lineage.Verdict, port uint16) lineage.Verdict {
	failed := func(reason string) lineage.Verdict {
		return lineage.Verdict{Cause: wire.Cause{Outcome: outcome.Failed, Component: port, Error: reason}}
	}
	switch answers := rs.admitted[seq].answers; {
	case !v.Outcome.Finished() || answers == 1:
		return v
	case answers == 0:
		return failed("the request was finished with no answer")
	}
	return failed("the request was given more than one answer")
}

// loseAll ends all requests, and any that come later. The task's lock must be held.
func (rs *requests) loseAll(lost call.Result) {
	rs.mu.Lock()
	arriving := maps.Clone(rs.arriving)
	rs.lost = &lost
	rs.mu.Unlock()
	for _, r := range arriving {
		r.End(lost, wire.Reply{})
	}
	for _, a := range rs.admitted {
		a.request.End(lost, wire.Reply{})
	}
}
