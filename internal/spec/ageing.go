package spec

import (
	"cmp"
	"time"
)

// DefaultAgeing is how long a tuple may be passed over, unless its topology says otherwise.
const DefaultAgeing = time.Second

// AgeingAfter returns how long a tuple of the topology may be passed over in a queue.
func (s *Spec) AgeingAfter() time.Duration { return cmp.Or(s.Ageing, DefaultAgeing) }
