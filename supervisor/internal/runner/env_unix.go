//go:build unix

package runner

const programSuffix = ""

// baseEnv returns the variables that a worker has unless it is given others.
func baseEnv(own string) []string {
	return []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + own, "TMPDIR=" + own}
}
