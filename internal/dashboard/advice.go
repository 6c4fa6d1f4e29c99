package dashboard

import (
	"net/http"
	"slices"

	"github.com/gale-stream/gale/internal/view"
	"github.com/gale-stream/gale/nimbus/advisor"
	"github.com/gale-stream/gale/topology/spec"
)

type advice struct {
	advisor.Advice
	Text string `json:"text"`
}

func (d *dashboard) advise(r *http.Request) (advice, error) {
	status, err := d.status(r)
	if err != nil {
		return advice{}, err
	}
	_, survey, err := d.client.AwaitSurvey(r.Context(), status.Name)
	if err != nil {
		return advice{}, err
	}
	a := advisor.Advise(survey, 0)
	// A key is part of a tuple, and could derive from any spout.
	if slices.ContainsFunc(status.Spec.Components, func(c spec.Component) bool { return c.Kind == spec.Spout && !c.Source.Shown }) {
		for i := range a.HotKeys {
			a.HotKeys[i].Text = "(hidden)"
		}
	}
	return advice{Advice: a, Text: view.Advice(survey, &a)}, nil
}
