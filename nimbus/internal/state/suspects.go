package state

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// A topology avoids a supervisor that has avoidAt strikes. A crash is one strike, and a failure to start is two.
// Each topology keeps its own count, so a program that crashes everywhere costs other topologies no supervisor.
const (
	avoidAt = 2
	// The first avoidance lasts for avoidFor after the latest failure, and each further one twice as long, up to
	// maxDoublings times.
	avoidFor, maxDoublings = time.Minute, 4
	// forgetAfter is how long the strikes outlast that time.
	forgetAfter = 10 * time.Minute
)

// Suspect is one run of a supervisor, on which workers of a topology have failed.
type Suspect struct {
	Host    control.Host `json:"host"`
	Strikes int          `json:"strikes"`
	// Worker is the latest that has failed there, At is when, and Text is how.
	Worker control.WorkerID `json:"worker"`
	At     time.Time        `json:"at"`
	Text   string           `json:"text"`
	// Avoided is set while the topology uses it only if it has no other. Pardons counts the earlier such times.
	Avoided bool `json:"avoided,omitempty"`
	Pardons int  `json:"pardons,omitempty"`
	// Doubted is set if the topology has also failed on another supervisor, with no stable run between. The program
	// is then the likelier cause, and the strikes only decide which supervisor is tried next.
	Doubted bool `json:"doubted,omitempty"`
}

// Until returns when an avoided supervisor is to be tried again.
func (s Suspect) Until() time.Time { return s.At.Add(avoidFor << min(s.Pardons, maxDoublings)) }

// Hopeless reports whether workers have gone on failing there since it was first avoided.
func (s Suspect) Hopeless() bool { return s.Strikes >= 2*avoidAt }

// AvoidedBy returns the supervisors that t avoids, in the order of their latest failures. t may be nil.
func (s *Cluster) AvoidedBy(t *Topology) []Suspect {
	if !t.Live() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Movement.Suspects), func(suspect Suspect) bool { return !suspect.Avoided || !s.Joined(suspect.Host) })
}

// Blame counts the failure of a worker against its supervisor.
type Blame struct {
	Worker control.WorkerID `json:"worker"`
	Host   control.Host     `json:"host"`
	At     time.Time        `json:"at"`
	Text   string           `json:"text"`
	// Started is set if the worker had got as far as to run.
	Started bool `json:"started,omitempty"`
	// Again is set if there has been no stable run since the failure before, and Elsewhere if a worker on another
	// supervisor has crashed at the same time.
	Again     bool `json:"again,omitempty"`
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// Target returns the submission that the failure concerns.
func (c Blame) Target() control.ID { return c.Worker.Submission }

// IsNews reports whether the failure has yet to be counted, and still matters.
func (c Blame) IsNews(s *Cluster) bool {
	t := s.Topologies[c.Target()]
	return t.Live() && s.Joined(c.Host) && !slices.ContainsFunc(t.Movement.Suspects, func(old Suspect) bool { return old.Worker == c.Worker })
}

func (c Blame) apply(s *Cluster) bool {
	if !c.IsNews(s) {
		return false
	}
	m := &s.Topologies[c.Target()].Movement
	var others []Suspect
	suspect := Suspect{Host: c.Host}
	for _, old := range m.Suspects {
		switch {
		case !s.Joined(old.Host), c.At.Sub(old.Until()) > forgetAfter:
		case old.Host == c.Host:
			suspect = old
		default:
			others = append(others, old)
		}
	}
	if suspect.Doubted && !c.Again { // those strikes were the program's
		suspect.Strikes = 0
	}
	suspect.Doubted = c.Again && c.spreadsDoubt(m.Suspects, others) || c.Elsewhere
	suspect.Strikes++
	if !c.Started {
		suspect.Strikes++
	}
	suspect.Worker, suspect.At, suspect.Text, suspect.Avoided = c.Worker, c.At, c.Text, suspect.Strikes >= avoidAt
	m.Suspects = slices.Concat(others, []Suspect{suspect})
	return true
}

// spreadsDoubt reports whether the failures in a row that lead up to c include a recent one on another supervisor.
// If so, it marks that supervisor as doubted. others is all without c's own supervisor.
func (c Blame) spreadsDoubt(all, others []Suspect) bool {
	if len(others) == 0 {
		return false
	}
	latest, other := all[len(all)-1], &others[len(others)-1]
	if latest.Host == c.Host && (!latest.Doubted || c.At.Sub(other.At) > avoidFor) {
		return false
	}
	other.Doubted = true
	return true
}

// Pardon lets a topology use a supervisor again. Its strikes stay, so one more failure has it avoided anew.
type Pardon struct {
	Step
	Host control.Host `json:"host"`
}

func (c Pardon) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil {
		return false
	}
	i := slices.IndexFunc(t.Movement.Suspects, func(suspect Suspect) bool { return suspect.Host == c.Host && suspect.Avoided })
	if i < 0 {
		return false
	}
	t.Movement.Suspects[i].Avoided = false
	t.Movement.Suspects[i].Pardons++
	return true
}
