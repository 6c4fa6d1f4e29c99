package milan

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
)

const (
	// places is how many decimal places an Amount keeps.
	places = 26
	// wholeDigits is how many digits a value may have before its decimal mark. Two such values
	// still fit an Amount.
	wholeDigits = 12
)

// Amount is one row's traffic, as a 128-bit count of units of 1e-26. Unlike floats, amounts add
// exactly, so no sum or tie depends on the order in which rows arrive.
type Amount struct{ Hi, Lo uint64 }

// powers[i] is 10^i units.
var powers = func() (p [places + wholeDigits]Amount) {
	p[0].Lo = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1].times(10)
	}
	return p
}()

// IsZero reports whether there was no traffic.
func (a Amount) IsZero() bool { return a.Hi|a.Lo == 0 }

func (a Amount) plus(b Amount) Amount {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	return Amount{Hi: a.Hi + b.Hi + carry, Lo: lo}
}

// Add returns the total of both amounts, and whether that fits an Amount.
func (a Amount) Add(b Amount) (total Amount, fits bool) {
	sum := a.Sum().Plus(b.Sum())
	return Amount{Hi: sum.Mid, Lo: sum.Lo}, sum.Hi == 0
}

func (a Amount) times(n uint64) Amount {
	hi, lo := bits.Mul64(a.Lo, n)
	return Amount{Hi: hi + a.Hi*n, Lo: lo}
}

// Sum is a total of amounts. It has 192 bits, so fewer than 2^64 of them cannot overflow it.
type Sum struct{ Hi, Mid, Lo uint64 }

// Sum returns the total of a alone.
func (a Amount) Sum() Sum { return Sum{Mid: a.Hi, Lo: a.Lo} }

// Plus returns the total of both.
func (s Sum) Plus(t Sum) Sum {
	lo, carry := bits.Add64(s.Lo, t.Lo, 0)
	mid, carry := bits.Add64(s.Mid, t.Mid, carry)
	return Sum{Hi: s.Hi + t.Hi + carry, Mid: mid, Lo: lo}
}

// Compare is [cmp.Compare] for sums.
func (s Sum) Compare(t Sum) int {
	return cmp.Or(cmp.Compare(s.Hi, t.Hi), cmp.Compare(s.Mid, t.Mid), cmp.Compare(s.Lo, t.Lo))
}

// Float returns the float64 that is nearest to s.
func (s Sum) Float() float64 {
	f, _ := new(big.Float).SetPrec(53).Quo(new(big.Float).SetInt(s.units()), unitsInOne).Float64()
	return f
}

var unitsInOne = new(big.Float).SetInt(powers[places].Sum().units())

func (s Sum) units() *big.Int {
	be := binary.BigEndian
	return new(big.Int).SetBytes(be.AppendUint64(be.AppendUint64(be.AppendUint64(make([]byte, 0, 24), s.Hi), s.Mid), s.Lo))
}
