package broker

import "github.com/nats-io/nats-server/v2/server"

// Rights are the subjects that a client may use. They may hold wildcards.
type Rights struct{ Publish, Subscribe []string }

// gate admits clients by their tokens.
type gate struct {
	rights func(token string) (Rights, bool)
}

func (g gate) Check(c server.ClientAuthentication) bool {
	r, ok := g.rights(c.GetOpts().Token)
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
