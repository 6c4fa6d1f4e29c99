package dashboard

import (
	"fmt"
	"net/http"

	"github.com/gale-stream/gale/internal/observe/view"
)

type advice struct {
	view.Advice
	Text string `json:"text"`
}

func (d *dashboard) advise(r *http.Request) (advice, error) {
	status, err := d.status(r)
	if err != nil {
		return advice{}, err
	}
	if status.State.Ended() && r.URL.Query().Get("run") != "" { // the name may stand for another run
		return advice{}, fmt.Errorf("that run of %s has %s, and advice needs it to run", status.Name, status.State)
	}
	_, survey, err := d.client.AwaitSurvey(r.Context(), status.Name)
	if err != nil {
		return advice{}, err
	}
	a := view.Advise(&status, survey, 0)
	return advice{Advice: a, Text: a.Text()}, nil
}
