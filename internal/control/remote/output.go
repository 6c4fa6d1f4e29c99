package remote

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/observe/worklog"
)

// Output reads what a submission's workers print. One goroutine may read while another locates.
type Output struct {
	reader worklog.Reader

	mu          sync.Mutex
	supervisors []string
}

// Output returns a reader that has nothing to read until [Output.Locate] has been called.
func (s Session) Output(id control.ID) *Output {
	return &Output{reader: worklog.Reader{Conn: s.Conn, Submission: id}}
}

// Locate learns from a status where the workers are. Supervisors that they have left are read no further.
func (o *Output) Locate(status *control.Status) {
	if names := view.Supervisors(status); len(names) > 0 {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.supervisors = names
	}
}

// Read returns the new lines. The lines of a supervisor that does not answer stay in its log.
func (o *Output) Read(ctx context.Context) []worklog.Line {
	o.mu.Lock()
	supervisors := o.supervisors
	o.mu.Unlock()
	lines, _ := o.reader.Read(ctx, supervisors...)
	return slices.DeleteFunc(lines, worklog.Line.IsNote)
}

func (o *Output) tail(ctx context.Context) string {
	const most = 20
	lines := o.Read(ctx)
	var texts []string
	for _, l := range lines[max(0, len(lines)-most):] {
		texts = append(texts, l.Text)
	}
	return strings.Join(texts, "\n")
}
