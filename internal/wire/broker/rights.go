package broker

import (
	"crypto/subtle"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// gate admits clients by their tokens.
type gate struct {
	server *Server
	rights func(token string) (client.Rights, bool)
}

func (g gate) Check(c server.ClientAuthentication) bool {
	token := c.GetOpts().Token
	if subtle.ConstantTimeCompare([]byte(token), []byte(g.server.admin)) == 1 {
		c.RegisterUser(&server.User{Account: g.server.nats.Load().SystemAccount()})
		return true
	}
	r, ok := g.rights(token)
	if ok {
		c.RegisterUser(&server.User{Permissions: &server.Permissions{Publish: only(r.Publish), Subscribe: only(r.Subscribe)}})
	}
	return ok
}

func only(subjects []string) *server.SubjectPermission {
	if len(subjects) == 0 { // which to NATS means all
		return &server.SubjectPermission{Deny: []string{">"}}
	}
	return &server.SubjectPermission{Allow: subjects}
}
