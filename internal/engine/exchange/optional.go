package exchange

// NeverBlock lets the task go on taking input while the relay's channels are overdrawn. The task must then send
// nothing to the relay while that is [Relay.Congested].
func (r *relay) NeverBlock() {
	for _, router := range r.out.routers {
		router.blocks = false
	}
}
