//go:build !unix

package main

import "os"

// No process can be frozen here.
var freeze, thaw os.Signal
