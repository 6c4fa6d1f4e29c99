package milan

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// Synthetic returns a made-up file in the Kaggle form: three days of a small town, busiest at its
// centre and in the afternoon. The same seed gives the same file.
func Synthetic(seed uint64) []byte {
	const side, hours = 20, 72
	random := rand.New(rand.NewPCG(seed, 0))
	text := []byte("datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n")
	for hour := range hours {
		stamp := time.Date(2013, time.November, 1, hour, 0, 0, 0, time.UTC).Format(time.DateTime)
		awake := 1.1 - math.Cos(float64(hour-4)*math.Pi/12)
		for cell := range side * side {
			busy := awake * 10 / (2 + math.Hypot(float64(cell%side-side/2), float64(cell/side-side/2)))
			for _, country := range []string{"39", "0", "33", "44", "49"}[:1+random.IntN(5)] {
				text = strconv.AppendInt(append(append(text, stamp...), ','), int64(cell+1), 10)
				text = append(append(text, ','), country...)
				for _, mean := range [...]float64{3, 2, 2, 2.5, 40} {
					if text = append(text, ','); random.IntN(5) < 2 {
						text = strconv.AppendFloat(text, random.ExpFloat64()*mean*busy, 'f', 4, 64)
					}
				}
				text = append(text, '\n')
			}
		}
	}
	return text
}
