package deadline

import (
	"cmp"
	"slices"
)

// Claim is what one application of a pool asks for.
type Claim struct {
	// Demand is the number of slots that the application would keep busy. Weight must be above zero.
	Demand, Weight float64
}

// FairShares divides slots by weighted max-min fairness, and returns how many slots each claim may use. Slots
// that one claim leaves unused go to the others, so a share can exceed its demand, and the shares can add up to
// more than slots. Whatever the others demand, a claim gets at least slots times its fraction of the total
// weight.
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
