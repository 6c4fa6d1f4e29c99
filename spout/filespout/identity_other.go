//go:build !unix

package filespout

import "io/fs"

// identity returns a file's path. On Windows, a file cannot be renamed while the spout has it open.
func identity(path string, _ fs.FileInfo) string { return path }
