package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/spec"
)

// query returns the topology that a request names in its path, and the run that it may name besides.
func (d *dashboard) query(r *http.Request) (control.Query, error) {
	q := control.Query{Name: r.PathValue("name"), Run: r.URL.Query().Get("run")}
	switch {
	case !spec.ValidName(q.Name):
		return q, badRequest(fmt.Errorf("%.80q is not the name of a topology; %s", q.Name, spec.NameRule))
	case q.Run != "" && !spec.ValidName(q.Run):
		return q, badRequest(fmt.Errorf("%.80q is not the id of a run", q.Run))
	}
	_, err := d.nodes()
	return q, err
}

// notFound gives nimbus's answer that there is no such topology or run its HTTP status.
func notFound(err error) error {
	if refusal, ok := errors.AsType[*control.Refusal](err); ok && refusal.NotFound {
		return fault{err, http.StatusNotFound}
	}
	return err
}

func since(r *http.Request) (at time.Time, err error) {
	if text := r.URL.Query().Get("since"); text != "" && at.UnmarshalText([]byte(text)) != nil {
		return at, badRequest(fmt.Errorf("since is %.40q; give a time such as 2026-01-02T15:04:05Z", text))
	}
	return at, nil
}

func (d *dashboard) history(r *http.Request) (history.History, error) {
	q, err := d.query(r)
	if err == nil {
		q.Since, err = since(r)
	}
	if err != nil {
		return history.History{}, err
	}
	h, err := d.client.History(r.Context(), q)
	return h, notFound(err)
}

type events struct {
	Events []history.Event `json:"events"`
}

func (d *dashboard) topologyEvents(r *http.Request) (events, error) {
	q, err := d.query(r)
	if err != nil {
		return events{}, err
	}
	return d.events(r, history.Filter{Topology: q.Name, Run: q.Run})
}

func (d *dashboard) clusterEvents(r *http.Request) (events, error) {
	if _, err := d.nodes(); err != nil {
		return events{}, err
	}
	return d.events(r, history.Filter{})
}

func (d *dashboard) events(r *http.Request, f history.Filter) (e events, err error) {
	if text := r.URL.Query().Get("after"); text != "" {
		if f.After, err = strconv.ParseUint(text, 10, 64); err != nil {
			return e, badRequest(fmt.Errorf("after is %.40q; give the seq of an event", text))
		}
	}
	if f.Since, err = since(r); err != nil {
		return e, err
	}
	e.Events, err = d.client.Events(r.Context(), f)
	return e, notFound(err)
}
