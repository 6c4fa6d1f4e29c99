package deadline

import (
	"cmp"
	"slices"
)

// Claim is what one application of a pool asks for.
type Claim struct {
	// Demand is the number of slots that it would keep busy, and Weight is above zero.
	Demand, Weight float64
}

// FairShares divides slots by weighted max-min fairness, and returns how many each claim may use.
// What one leaves unused goes to the others, so a share exceeds its demand if there is room to
// spare. Whatever the others demand, a share is at least its weight's part of all the slots.
func FairShares(slots float64, claims []Claim) []float64 {
	order := make([]int, len(claims))
	weights := 0.0
	for i, c := range claims {
		order[i] = i
		weights += c.Weight
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Compare(claims[a].Demand/claims[a].Weight, claims[b].Demand/claims[b].Weight)
	})
	shares := make([]float64, len(claims))
	for _, i := range order {
		c := claims[i]
		shares[i] = slots * c.Weight / max(weights, c.Weight)
		slots -= min(c.Demand, shares[i])
		weights -= c.Weight
	}
	return shares
}
