package dashboard

import (
	"errors"
	"net/http"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/explain"
)

// story answers with what became of the roots with an id.
func (d *dashboard) story(r *http.Request) (explain.Story, error) {
	query := r.URL.Query()
	if err := control.CheckRootID(query.Get("id")); err != nil {
		return explain.Story{}, badRequest(err)
	}
	status, err := d.status(r)
	if err != nil {
		return explain.Story{}, err
	}
	s, err := d.client.Story(r.Context(), status.Name, query.Get("run"), query.Get("id"))
	if unknown, ok := errors.AsType[control.NoStory](err); ok {
		err = fault{unknown, http.StatusNotFound}
	}
	return s, err
}
