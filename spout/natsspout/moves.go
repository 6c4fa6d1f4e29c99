package natsspout

// CheckMove allows any move, since a subscription has no position.
func (*coreSpout[T]) CheckMove() error { return nil }
