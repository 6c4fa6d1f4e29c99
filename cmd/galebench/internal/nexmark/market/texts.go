package market

import (
	"strconv"
	"sync"
)

const channels, cities, listSize = 10_000, 10, 4096

type list [listSize]string

var states = [...]string{"AZ", "CA", "ID", "OR", "WA", "WY"}

// vocabulary holds the strings that events choose from, so that making an event builds none.
type vocabulary struct {
	names, emails, cards, personExtras            *list
	items, descriptions, auctionExtras, bidExtras *list
	cities                                        [cities]string
	channels, urls                                [channels]string
}

var texts = sync.OnceValue(func() *vocabulary {
	listOf := func(seed, shortest, longest int64) *list { return (*list)(words(seed, listSize, shortest, longest)) }
	v := &vocabulary{
		names: listOf(1, 9, 14), emails: listOf(2, 12, 17), cards: listOf(3, 19, 19),
		cities: [cities]string(words(4, cities, 4, 13)), personExtras: listOf(5, 110, 165),
		items: listOf(6, 3, 20), descriptions: listOf(7, 3, 100), auctionExtras: listOf(8, 310, 465),
		bidExtras: listOf(9, 54, 82),
	}
	for i, path := range words(10, channels, 30, 52) {
		v.channels[i], v.urls[i] = "channel-"+strconv.Itoa(i), "https://www.example.com/"+path
	}
	return v
})

// words returns n strings of random letters. Their dice have negative seeds, which no event has.
func words(seed, n, shortest, longest int64) []string {
	all := make([]string, n)
	for i := range n {
		d := dice(-1000 * (100_000*seed + i))
		letters := make([]byte, shortest+d.roll(0, longest-shortest+1))
		for j := range letters {
			d--
			letters[j] = 'a' + byte(d.roll(0, 26))
		}
		all[i] = string(letters)
	}
	return all
}
