// Package boundstest has the tests which show that the engine holds a bounded number of bytes, wherever large tuples wait.
package boundstest
