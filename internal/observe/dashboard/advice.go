package dashboard

import (
	"net/http"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/view"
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
	return advice{Advice: a, Text: view.Advice(survey, &a)}, nil
}
