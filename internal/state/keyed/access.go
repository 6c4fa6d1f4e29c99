package keyed

// Access is what a bolt can do with keyed state that is kept elsewhere than in a [Table]. The methods are
// those of bolt.State, and a misuse panics.
type Access[K comparable, V any] interface {
	Lookup(key K) (V, bool)
	Peek(key K) (V, bool)
	Set(key K, v V)
	Delete(key K)
	Len() int
	All(yield func(K, V) bool)
}

// HandleFor returns a handle that passes all calls on to a. It needs no Bind.
func HandleFor[K comparable, V any](a Access[K, V]) *Handle[K, V] { return &Handle[K, V]{other: a} }
