package connector

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/closure"
)

// CheckFunc returns an error that names a function of the user's, if that has captured variables and so might
// lose data in a move. A connector calls it from [bolt.MoveChecker], for each function in its settings. f may be nil.
// It panics if F is not a function type.
func CheckFunc[F any](name string, f F) error { return closure.Check(name, f) }

// CheckMove goes by the target and the dead letters' handler. The sink itself has written all that it holds by the end
// of a drain.
func (s *sink[T, M]) CheckMove() error {
	if target, ok := s.Target.(bolt.MoveChecker); ok {
		return cmp.Or(target.CheckMove(), CheckFunc("DeadLetter", s.deadLetter))
	}
	return errors.New("its target may be on its supervisor's machine")
}

// TargetType tells the engine whose Open and Close the sink calls.
func (s *sink[T, M]) TargetType() reflect.Type { return reflect.TypeOf(s.Target) }
