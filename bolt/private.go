package bolt

import "github.com/gale-stream/gale/internal/base/private"

// Private marks what err quotes as the data of a tuple: all from the first double quote of its text to the last.
// On a cluster, a status shows "(hidden)" in its place unless every spout shows its tuples, and the worker's
// log has the whole text. Spouts may use it too. It returns nil if err is nil.
//
//	return bolt.Private(fmt.Errorf("there is no account %q", id))
func Private(err error) error {
	if err == nil {
		return nil
	}
	return privateError{err}
}

type privateError struct{ cause error }

func (e privateError) Error() string { return private.MarkQuoted(e.cause.Error()) }

func (e privateError) Unwrap() error { return e.cause }
