package broker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// Mesh is a server's place in a NATS cluster.
type Mesh struct {
	// Cluster is the same on all servers. Name is this one's, and must never be given to another store.
	Cluster, Name string
	// Listen, Advertise and TLS are as in [Options], but for the routes from other servers.
	Listen, Advertise string
	TLS               *tls.Config
	Password          string
	// Routes holds the advertised addresses of servers, which tell of the rest. JetStream, when it
	// first starts, waits for most of them.
	Routes []string
	// Local holds subjects whose subscribers on this server hear only from this server's own clients.
	Local []string
}

const routeUser = "route"

func (m *Mesh) apply(settings *server.Options) error {
	host, port, err := listener(m.Listen, m.Password, m.TLS)
	settings.ServerName, settings.ReconnectErrorReports = m.Name, 600 // a route is tried every second
	settings.Cluster = server.ClusterOpts{
		Name: m.Cluster, Host: host, Port: port, Advertise: m.Advertise,
		Username: routeUser, Password: m.Password, AuthTimeout: client.ConnectTimeout.Seconds(),
		TLSConfig: m.TLS, TLSTimeout: client.ConnectTimeout.Seconds(),
		PingInterval: client.PingInterval, MaxPingsOut: client.MaxPingsOut,
	}
	if len(m.Local) > 0 {
		settings.Cluster.Permissions = &server.RoutePermissions{Import: &server.SubjectPermission{Deny: m.Local}}
	}
	for _, route := range m.Routes {
		settings.Routes = append(settings.Routes, &url.URL{Scheme: "nats", User: url.UserPassword(routeUser, m.Password), Host: route})
	}
	return err
}

// Evict takes out of JetStream's own raft group a server that is not among the members, if there is
// one, and moves its replicas to the others. It calls members after it has listed the servers, so
// one that becomes a member before it starts is never taken out. It returns nil only if there was
// none to take out.
func (s *Server) Evict(ctx context.Context, members func() ([]string, error)) error {
	conn, err := client.Connect("", s.admin, "admin", s.log, nats.InProcessServer(s))
	if err != nil {
		return err
	}
	defer conn.Close()
	info, err := ask[server.ServerAPIJszResponse](ctx, conn, "$SYS.REQ.SERVER.PING.JSZ", server.JSzOptions{LeaderOnly: true})
	if err != nil {
		return err
	}
	if info.Data == nil || info.Data.Meta == nil {
		return errors.New("JetStream has no leader")
	}
	meta := info.Data.Meta
	if peerID(meta.Leader) != meta.Peer {
		return errors.New("JetStream names its peers in an unknown way")
	}
	names, err := members()
	if err != nil {
		return err
	}
	for _, peer := range append(meta.Replicas, &server.PeerInfo{Peer: meta.Peer}) {
		if slices.ContainsFunc(names, func(name string) bool { return peerID(name) == peer.Peer }) {
			continue
		}
		done, err := ask[server.JSApiMetaServerRemoveResponse](ctx, conn, server.JSApiRemoveServer, server.JSApiMetaServerRemoveRequest{Peer: peer.Peer})
		return cmp.Or(err, done.ToError(), errors.New("JetStream has had a server that is no member"))
	}
	return nil
}

// Yield has another server lead a stream, if this one does.
func (s *Server) Yield(stream string) error {
	ns := s.nats.Load()
	if !ns.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream) {
		return nil
	}
	return ns.JetStreamStepdownStream(server.DEFAULT_GLOBAL_ACCOUNT, stream)
}

// peerID returns JetStream's id of a server. Of one that has been down since the others started,
// JetStream knows nothing else.
func peerID(name string) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(name))
	id := sum[:8]
	for i, b := range id {
		id[i] = digits[int(b)%len(digits)]
	}
	return string(id)
}

func ask[Answer, Request any](ctx context.Context, conn *nats.Conn, subject string, request Request) (answer Answer, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	msg, err := conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return answer, fmt.Errorf("asking %s: %w", subject, err)
	}
	err = json.Unmarshal(msg.Data, &answer)
	return answer, err
}
