package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/gale-stream/gale/connector"
)

// replica is a [model] that is reached over HTTP, with the server that it talks to. Each is started
// by the task that asks it, so it runs wherever that task does, and only then.
type replica struct {
	url    string
	client *http.Client
	server *http.Server
}

func openReplica(seed uint64, name string) (model, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serving the model: %w", err)
	}
	// Half of all requests lose their race. Under HTTP/1, each of those would cost a connection.
	var http2 http.Protocols
	http2.SetUnencryptedHTTP2(true)
	routes := http.NewServeMux()
	routes.Handle("POST /risk", service{seed: seed, name: name})
	r := &replica{
		url:    "http://" + listener.Addr().String() + "/risk",
		client: &http.Client{Transport: &http.Transport{Protocols: &http2}},
		server: &http.Server{Handler: routes, Protocols: &http2, ReadHeaderTimeout: time.Minute},
	}
	go func() { _ = r.server.Serve(listener) }() // if it stops, the requests say so
	return r, nil
}

func (r *replica) Risk(ctx context.Context, p payment) (risk, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the model answered %s", response.Status)
	}
	var answer risk
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

func (r *replica) Close() error {
	r.client.CloseIdleConnections()
	return r.server.Close()
}

// service is the server's side of a replica. All replicas give the same risk, in their own time.
type service struct {
	seed uint64
	name string
}

func (s service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const maxBody = 1 << 10
	var p payment
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&p); err != nil || p.Cents <= 0 {
		http.Error(w, "the body must be a payment of a cent or more, in JSON", http.StatusBadRequest)
		return
	}
	if connector.Sleep(r.Context(), s.delay(p.ID)) {
		const evenOdds = 50_00
		fmt.Fprintln(w, float64(p.Cents)/(float64(p.Cents)+evenOdds))
	}
}

// hang is a delay that no client waits out.
const hang = time.Hour

// delay returns how long the replica takes over a payment. One in 20 hangs this replica, and one in
// 50 hangs them all.
func (s service) delay(id uint64) time.Duration {
	shared := rand.New(rand.NewPCG(s.seed, id))
	own := rand.New(rand.NewPCG(shared.Uint64(), uint64(crc32.ChecksumIEEE([]byte(s.name)))))
	if shared.IntN(50) == 0 || own.IntN(20) == 0 {
		return hang
	}
	return time.Duration((2 + 5*own.ExpFloat64()) * float64(time.Millisecond))
}
