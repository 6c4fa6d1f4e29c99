package market

import (
	"iter"
	"time"

	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
)

const (
	// Step is the event time from one event to the next in the benchmark: there are 100,000 a second.
	Step = 10 * time.Microsecond
	// LongestAuction is the most that an auction's Expires is after its At.
	LongestAuction = 33 * time.Millisecond

	// start is midnight of 15 November 2023, in UTC.
	start   = 1_700_006_400_000
	firstID = 1000
	// A round of events is one person, then the auctions, then bids.
	roundEvents, roundAuctions = 50, 3
)

// Feed is a finite stream of events, in order of time. Each is a pure function of its number.
type Feed struct {
	Events int64
	Step   time.Duration
}

// Generator makes the events of a feed. It is safe for concurrent use.
type Generator struct {
	step time.Duration
	*vocabulary
}

// Generator returns the feed's generator. The first call in a process takes some milliseconds.
func (f Feed) Generator() Generator { return Generator{f.Step, texts()} }

// Event allocates event i, counted from 0.
func (g Generator) Event(i int64) Event {
	d, at := dice(i), start+(time.Duration(i)*g.step).Milliseconds()
	switch round, slot := i/roundEvents, i%roundEvents; {
	case slot == 0:
		return Event{Person: g.person(d, round, at)}
	case slot <= roundAuctions:
		return Event{Auction: g.auction(d, round, slot, at)}
	default:
		return Event{Bid: g.bid(d, round, at)}
	}
}

// People yields the feed's people in order.
func (f Feed) People() iter.Seq[Person] { return only(f, func(e Event) *Person { return e.Person }) }

// Auctions yields the feed's auctions in order.
func (f Feed) Auctions() iter.Seq[Auction] {
	return only(f, func(e Event) *Auction { return e.Auction })
}

// Bids yields the feed's bids in order.
func (f Feed) Bids() iter.Seq[Bid] { return only(f, func(e Event) *Bid { return e.Bid }) }

func only[T any](f Feed, field func(Event) *T) iter.Seq[T] {
	return func(yield func(T) bool) {
		g := f.Generator()
		for i := range f.Events {
			if v := field(g.Event(i)); v != nil && !yield(*v) {
				return
			}
		}
	}
}

func (t *vocabulary) person(d dice, round int64, at Millis) *Person {
	return &Person{
		ID: firstID + round, Name: d.pick(0, t.names), Email: d.pick(1, t.emails), Card: d.pick(2, t.cards),
		City: t.cities[d.roll(3, cities)], State: states[d.roll(4, int64(len(states)))], Extra: d.pick(5, t.personExtras), At: at,
	}
}

// auction gives three auctions in four to a hot seller, who changes every hundred rounds.
func (t *vocabulary) auction(d dice, round, slot int64, at Millis) *Auction {
	seller := round / 100 * 100
	if d.roll(0, 4) == 0 {
		seller = d.person(1, round)
	}
	initial := d.price(3)
	return &Auction{
		ID: firstID + round*roundAuctions + slot - 1, Seller: firstID + seller, Category: 10 + d.roll(2, 5),
		Initial: initial, Reserve: initial + d.price(5),
		Item: d.pick(7, t.items), Description: d.pick(8, t.descriptions), Extra: d.pick(9, t.auctionExtras),
		At: at, Expires: at + 1 + d.roll(10, LongestAuction.Milliseconds()),
	}
}

// bid gives half of the bids to a hot auction, three in four to a hot bidder, and half to four hot channels.
func (t *vocabulary) bid(d dice, round int64, at Millis) *Bid {
	newest := (round+1)*roundAuctions - 1
	auction, bidder, channel := newest/100*100, round/100*100+1, d.roll(7, 4)
	if d.roll(0, 2) == 0 {
		auction = d.recent(1, newest, 101)
	}
	if d.roll(2, 4) == 0 {
		bidder = d.person(3, round)
	}
	if d.roll(6, 2) == 0 {
		channel = d.roll(7, channels)
	}
	return &Bid{
		Number: int64(d), Auction: firstID + auction, Bidder: firstID + bidder, Price: d.price(4),
		Channel: t.channels[channel], URL: t.urls[channel], Extra: d.pick(8, t.bidExtras), At: at,
	}
}

// dice are sixteen random numbers, which follow from one seed. An event's seed is its number.
type dice int64

// roll returns the value of one die, from 0 to sides-1.
func (d dice) roll(die, sides int64) int64 {
	return int64((digest.Mix(uint64(int64(d)*16+die)) >> 32) * uint64(sides) >> 32)
}

func (d dice) pick(die int64, from *list) string { return from[d.roll(die, listSize)] }

// recent returns one of the n numbers that end with newest, or one of the next ten.
func (d dice) recent(die, newest, n int64) int64 {
	oldest := max(newest+1-n, 0)
	return oldest + d.roll(die, newest+1-oldest+10)
}

func (d dice) person(die, newest int64) int64 { return d.recent(die, newest, 1000) }

var decades = [...]int64{1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// price uses two dice: one for the number of digits, and the next for the digits.
func (d dice) price(die int64) int64 {
	least := decades[d.roll(die, int64(len(decades)))]
	return least + d.roll(die+1, 9*least)
}
