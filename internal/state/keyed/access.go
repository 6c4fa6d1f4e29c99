package keyed

// Access is what a bolt can do with its keyed state, wherever that is kept. The methods are those of
// bolt.State, and a misuse panics. A [Handle] is the access to a [Table].
type Access[K comparable, V any] interface {
	Lookup(key K) (V, bool)
	Peek(key K) (V, bool)
	Set(key K, v V)
	Delete(key K)
	Len() int
	All(yield func(K, V) bool)
}

// Ref hides an [Access] from users. bolt.State has the same underlying type.
type Ref[K comparable, V any] struct{ access Access[K, V] }

// NewRef returns a reference to an access.
func NewRef[K comparable, V any](a Access[K, V]) *Ref[K, V] { return &Ref[K, V]{a} }

// Access returns what r refers to.
func (r *Ref[K, V]) Access() Access[K, V] { return r.access }
