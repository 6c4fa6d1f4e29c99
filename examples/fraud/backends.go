package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// backEnds is a client of the services that the bolts ask.
type backEnds struct {
	url    string
	client *http.Client
}

// pageQuery asks for one page of the earlier payments of a payment's card. Page 0 is the newest.
type pageQuery struct {
	Payment payment
	Page    int
}

type page struct {
	Cents []uint32
	// Pages is how many the card has.
	Pages int
}

// post sends a request in JSON, and decodes the answer.
func post[Answer any](ctx context.Context, to backEnds, path string, request any) (answer Answer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := to.client.Do(r)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s answered %s", path, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
