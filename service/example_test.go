package service_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// startParser runs a topology that parses numbers, until stop is called.
func startParser() (port *service.Port[string, int], stop func()) {
	built, err := topology.Build("parser", func(b *topology.Builder) {
		port = service.AddPort(b, "numbers", func(in topology.Stream[string]) topology.Stream[int] {
			return topology.AddBolt(b, "parse", in.Shuffle(), bolt.Map(strconv.Atoi))
		})
	}, topology.Workers(1))
	if err != nil {
		log.Fatal(err)
	}
	run, err := gale.Start(context.Background(), built)
	if err != nil {
		log.Fatal(err)
	}
	return port, func() { run.Drain(); <-run.Done() }
}

func ExamplePort_Ask() {
	port, stop := startParser()
	defer stop()

	answer, err := port.Ask(context.Background(), "42")
	fmt.Println(answer.Value, answer.Outcome, answer.Level, err)

	_, err = port.Ask(context.Background(), "many")
	if miss, ok := errors.AsType[*service.MissError](err); ok {
		fmt.Println(miss.Outcome, miss.Component)
	}
	// Output:
	// 42 complete 1 <nil>
	// failed parse
}

func ExamplePort_Fallback() {
	port, stop := startParser()
	defer stop()
	port.Fallback(func(missed spout.Root[string]) int { return len(missed.Value) })

	answer, err := port.Ask(context.Background(), "many")
	fmt.Println(answer.Value, answer.Fallback, answer.Outcome, answer.Level, err)
	// Output: 4 true failed 0 <nil>
}

func ExamplePort_Handler() {
	port, stop := startParser()
	defer stop()

	for _, body := range []string{`"42"`, `"many"`} {
		response := httptest.NewRecorder()
		port.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		fmt.Print(response.Code, " ", response.Body)
	}
	// Output:
	// 200 {"value":42,"outcome":"complete","level":1}
	// 502 {"outcome":"failed","level":0,"component":"parse","error":"request failed at parse"}
}
