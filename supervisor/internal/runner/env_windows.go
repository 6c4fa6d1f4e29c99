package runner

const programSuffix = ".exe"

// baseEnv returns the variables that a worker has unless it is given others.
func baseEnv(own string) []string { return []string{"USERPROFILE=" + own, "TMP=" + own} }
