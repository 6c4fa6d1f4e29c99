package nexmark

import (
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/queries"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/reference"
)

// Suite has the queries in order, each with its reference, whether it reads event time, its kind of sink and the
// columns of its rows.
var Suite = []Query{
	{"q0", reference.Q0, untimed, appendsRow(queries.Q0, market.Bid.Row)},
	{"q1", reference.Q1, untimed, appendsRow(queries.Q1, euroRow)},
	{"q2", reference.Q2, untimed, appendsRow(queries.Q2, priceRow)},
	{"q3", reference.Q3, untimed, appendsRow(queries.Q3, offerRow)},
	{"q4", reference.Q4, timed, updates(queries.Q4, changeKey, one(meanRow))},
	{"q5", reference.Q5, timed, appendsRows(queries.Q5, hotRows)},
	{"q6", reference.Q6, timed, updates(queries.Q6, changeKey, one(meanRow))},
	{"q7", reference.Q7, timed, appendsRows(queries.Q7, highestRows)},
	{"q8", reference.Q8, timed, appendsRow(queries.Q8, newSellerRow)},
	{"q9", reference.Q9, timed, appendsRow(queries.Q9, saleRow)},
	{"q10", reference.Q10, untimed, logs},
	{"q11", reference.Q11, timed, appendsRow(queries.Q11, sessionRow)},
	{"q12", reference.Q12, timed, appendsRows(queries.Q12, countedBids)},
	{"q13", reference.Q13, untimed, appendsRow(queries.Q13, enrichedRow)},
	{"q14", reference.Q14, untimed, appendsRow(queries.Q14, classifiedRow)},
	{"q15", reference.Q15, timed, updates(queries.Q15, activityKey, one(dayRow))},
	{"q16", reference.Q16, timed, updates(queries.Q16, activityKey, one(channelDayRow))},
	{"q17", reference.Q17, timed, updates(queries.Q17, changeKey, one(auctionDayRow))},
	{"q18", reference.Q18, timed, updates(queries.Q18, changeKey, one(lastBidRow))},
	{"q19", reference.Q19, timed, updates(queries.Q19, changeKey, rankedRows)},
	{"q20", reference.Q20, untimed, appendsRow(queries.Q20, placedRow)},
	{"q21", reference.Q21, untimed, appendsRow(queries.Q21, identifiedRow)},
	{"q22", reference.Q22, untimed, appendsRow(queries.Q22, locatedRow)},
}
