package queueing

import "math"

// expandFrom is the size of the arguments from which Debye's expansion is right to twelve digits.
const expandFrom = 200

// logScaledBessel returns the logarithm of e^-x I_n(x), where I is the modified Bessel function of
// the first kind, n ≥ 0 and x > 0. I_n(x) itself overflows from about x = 700.
func logScaledBessel(n, x float64) float64 {
	s := math.Hypot(n, x)
	if s < expandFrom {
		sum := 1.0
		for k, term := 1.0, 1.0; term > sum*1e-17; k++ {
			term *= x * x / (4 * k * (n + k))
			sum += term
		}
		logFactorial, _ := math.Lgamma(n + 1)
		return n*math.Log(x/2) - logFactorial + math.Log(sum) - x
	}
	// The expansion is written in powers of 1/s and not of 1/n, so that it also holds for n = 0.
	p := n * n / (s * s)
	u1 := (3 - 5*p) / 24
	u2 := (81 + p*(-462+p*385)) / 1152
	u3 := (30375 + p*(-369603+p*(765765-p*425425))) / 414720
	u4 := (4465125 + p*(-94121676+p*(349922430+p*(-446185740+p*185910725)))) / 39813120
	return n*n/(s+x) - n*math.Asinh(n/x) - math.Log(2*math.Pi*s)/2 + math.Log1p((u1+(u2+(u3+u4/s)/s)/s)/s)
}
