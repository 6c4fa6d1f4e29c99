package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/profile"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/observe/web"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// The limits of a request.
const (
	maxBody         = 128 << 10
	maxDrain        = web.Patience - time.Minute
	defaultLogLines = 200
	maxLogLines     = 2000
)

// serve answers with the document that f returns.
func serve[T any](f func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), web.Patience)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		if document, err := f(r.WithContext(ctx)); err != nil {
			refuse(w, r, err)
		} else {
			web.JSON(w, http.StatusOK, document)
		}
	}
}

// decode reads a request's body, which may be empty.
func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil && decoder.More() {
		err = errors.New("there is more than one document")
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, fault{fmt.Errorf("the request's body is above %d KiB", maxBody>>10), http.StatusRequestEntityTooLarge}
	} else if err != nil && !errors.Is(err, io.EOF) {
		return body, badRequest(fmt.Errorf("the request's body: %w", err))
	}
	return body, nil
}

// number reads a whole number from least to most. An empty text stands for usual.
func number(name, text string, usual, least, most int) (int, error) {
	if text == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, badRequest(fmt.Errorf("%s is %.40q; choose from %d to %d", name, text, least, most))
	}
	return n, nil
}

type session struct {
	Role  access.Role `json:"role"`
	Local bool        `json:"local"`
}

func (d *dashboard) session(r *http.Request) (session, error) {
	return session{Role: web.VisitorOf(r).Role, Local: d.Nodes == nil}, nil
}

// nodes returns the nodes of nimbus, and an error if they have no leader.
func (d *dashboard) nodes() ([]roster.Node, error) {
	if d.Nodes == nil {
		return []roster.Node{}, nil
	}
	v := d.Nodes()
	return v.Nodes, v.Err()
}

// cluster answers with the cluster. With an error, the answer still has the nodes.
type cluster struct {
	Leader      string                     `json:"leader"`
	Nodes       []roster.Node              `json:"nodes"`
	Supervisors []control.SupervisorStatus `json:"supervisors"`
	Down        []control.SupervisorStatus `json:"supervisors_down"`
	Topologies  []view.Topology            `json:"topologies"`
	Error       string                     `json:"error,omitempty"`
}

func (d *dashboard) serveCluster(w http.ResponseWriter, r *http.Request) {
	nodes, _ := d.nodes() // the list has its error
	listed, err := d.list(r.Context())
	if err == nil {
		err = view.AddFigures(r.Context(), d.client, listed.Topologies)
	}
	c := cluster{Leader: listed.Leader, Nodes: nodes, Supervisors: append([]control.SupervisorStatus{}, listed.Supervisors...), Topologies: []view.Topology{}}
	c.Down = append([]control.SupervisorStatus{}, listed.Down...)
	for i := range listed.Topologies {
		hideOutput(r, &listed.Topologies[i])
		c.Topologies = append(c.Topologies, view.Of(&listed.Topologies[i]))
	}
	status := http.StatusOK
	if err != nil {
		status, c.Error = statusOf(err), err.Error()
	}
	web.JSON(w, status, c)
}

// status returns the status of the run that the request names.
func (d *dashboard) status(r *http.Request) (control.Status, error) {
	q, err := d.query(r)
	if err != nil {
		return control.Status{}, err
	}
	status, err := d.client.Find(r.Context(), q)
	hideOutput(r, &status)
	if refusal, ok := errors.AsType[*control.Refusal](err); ok && refusal.NotFound || err == nil || isTransient(err) {
		return status, notFound(err)
	}
	return status, fault{err, http.StatusInternalServerError}
}

// hideOutput keeps what workers have printed from a visitor who may not read their logs.
func hideOutput(r *http.Request, s *control.Status) {
	if web.VisitorOf(r).Role != access.Full {
		s.HideOutput()
	}
}

// list returns all supervisors and topologies. Without a leader, it fails at once.
func (d *dashboard) list(ctx context.Context) (control.Cluster, error) {
	if _, err := d.nodes(); err != nil {
		return control.Cluster{}, err
	}
	listed, err := d.client.List(ctx)
	if err != nil && !isTransient(err) {
		err = fault{err, http.StatusInternalServerError}
	}
	return listed, err
}

// namesIn returns the name of each topology once, in order.
func namesIn(c *control.Cluster) (names []string) {
	for i := range c.Topologies {
		names = append(names, c.Topologies[i].Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *dashboard) topology(r *http.Request) (view.Detail, error) {
	status, err := d.status(r)
	if err != nil {
		return view.Detail{}, err
	}
	return view.DetailOf(&status, time.Now()), nil
}

func (d *dashboard) explain(r *http.Request) (explain.Explanation, error) {
	status, err := d.status(r)
	if err != nil {
		return explain.Explanation{}, err
	}
	return explain.Of(status.Spec, &status.Stats), nil
}

type action = func(c control.Client, ctx context.Context, name string) (control.Status, error)

func (d *dashboard) change(act action) func(*http.Request) (view.Topology, error) {
	return func(r *http.Request) (view.Topology, error) {
		status, err := d.status(r)
		if err == nil {
			client := d.client
			if r.URL.Query().Get("run") != "" {
				client.Only = status.ID
			}
			status, err = act(client, r.Context(), status.Name)
		}
		return view.Of(&status), err
	}
}

func (d *dashboard) kill(r *http.Request) (view.Topology, error) {
	body, err := decode[struct {
		Within time.Duration `json:"within_ns"`
	}](r)
	if err == nil && (body.Within < 0 || body.Within > maxDrain) {
		err = badRequest(fmt.Errorf("within_ns is %v; choose up to %v", body.Within, maxDrain))
	}
	if err != nil {
		return view.Topology{}, err
	}
	return d.change(func(c control.Client, ctx context.Context, name string) (control.Status, error) {
		return c.Kill(ctx, name, body.Within)
	})(r)
}

func (d *dashboard) rebalance(r *http.Request) (view.Topology, error) {
	to, err := decode[control.Resize](r)
	if err != nil {
		return view.Topology{}, err
	}
	return d.change(func(c control.Client, ctx context.Context, name string) (control.Status, error) {
		return c.Rebalance(ctx, name, to)
	})(r)
}

// logs answers with the lines that could be read, even if there is also an error.
type logs struct {
	Lines []worklog.Line `json:"lines"`
	Error string         `json:"error,omitempty"`
}

func (d *dashboard) logs(r *http.Request) (logs, error) {
	tail, err := number("tail", r.URL.Query().Get("tail"), defaultLogLines, 1, maxLogLines)
	if err != nil {
		return logs{}, err
	}
	status, err := d.status(r)
	if err != nil {
		return logs{}, err
	}
	if d.Nodes == nil {
		return logs{}, errors.New("a local run keeps no log: its workers write to its standard error")
	}
	listed, err := d.list(r.Context())
	if err != nil {
		return logs{}, err
	}
	var supervisors []string // any may have had one of its workers
	for _, s := range listed.Supervisors {
		supervisors = append(supervisors, s.Name)
	}
	reader := worklog.Reader{Conn: d.Conn, Submission: status.ID}
	lines, err := reader.Tail(r.Context(), tail, supervisors...)
	l := logs{Lines: append([]worklog.Line{}, lines...)}
	if err != nil {
		l.Error = err.Error()
	}
	return l, nil
}

func (d *dashboard) serveProfile(w http.ResponseWriter, r *http.Request) {
	data, err := d.profile(r)
	if err != nil {
		refuse(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(data) // the client may have gone
}

func (d *dashboard) profile(r *http.Request) ([]byte, error) {
	seconds, err := number("seconds", r.URL.Query().Get("seconds"), profile.UsualSeconds, 1, profile.MaxSeconds)
	if err != nil {
		return nil, err
	}
	request := profile.Request{Kind: r.PathValue("kind"), Seconds: seconds}
	if err := request.Validate(); err != nil {
		return nil, badRequest(err)
	}
	status, err := d.status(r)
	if err != nil {
		return nil, err
	}
	worker, err := number("the worker", r.PathValue("worker"), 0, 0, max(len(status.Workers), 1)-1)
	if err != nil {
		return nil, err
	}
	return profile.Take(r.Context(), d.Conn, &status, worker, request)
}
