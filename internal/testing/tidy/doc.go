// Package tidy has no code. Its tests hold the repository to its rules: which package may import
// which, which are pure, and that the code in the docs works.
package tidy
